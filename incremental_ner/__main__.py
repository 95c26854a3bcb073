"""`python -m incremental_ner`, which `accelerate launch -m incremental_ner` needs."""

from .cli import run

if __name__ == "__main__":
    run()
