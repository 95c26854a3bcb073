"""One self-contained HTML page about models, or about experiments' results."""
