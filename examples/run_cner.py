"""Continual NER: learn a corpus's entity types step by step, and score every step.

    accelerate launch examples/run_cner.py --method pointer --model_name_or_path facebook/bart-base \
        --dataset conll2003 --data_dir DIR --protocol fg-1-pg-1 --train_fraction 0.1 --seed 1 --output_dir OUT

The flags can also come from a YAML or JSON file, as in examples/configs. The same command again goes on where it
stopped. See docs/experiments.md.
"""

import logging
import sys

from incremental_ner import IncrementalNERError
from incremental_ner.experiment import format_results, parse_settings, run_experiment


def main() -> int:
    logging.basicConfig(format="%(message)s")
    try:
        settings = parse_settings(sys.argv[1:])
        is_main = settings.training.process_index == 0
        logging.getLogger("incremental_ner").setLevel(logging.INFO if is_main else logging.WARNING)
        results = run_experiment(settings)
    except IncrementalNERError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    if is_main:
        print(format_results(results))
    return 0


if __name__ == "__main__":
    sys.exit(main())
