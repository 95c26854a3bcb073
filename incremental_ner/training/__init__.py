"""One step's training: pseudo labels, losses and the trainer."""
