"""Reading, cutting and splitting labelled text. Nothing here needs torch."""
