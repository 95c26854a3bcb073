"""Two steps with the trainer and the PEFT config alone, as another project would use them.

python examples/own_trainer.py google/flan-t5-small people.conll drugs.jsonl adapter
"""

import argparse
import copy

from peft import get_peft_model
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from incremental_ner import (
    DynamicPrefixConfig,
    IncrementalSeq2SeqTrainer,
    IncrementalTrainingArguments,
    Method,
    read_documents,
)

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("backbone", help="a T5 or a BART")
parser.add_argument("files", nargs="+", help="a data file for each step")
parser.add_argument("output", help="the folder for the adapter")
parser.add_argument("--epochs", type=float, default=4)
flags = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(flags.backbone)
backbone = AutoModelForSeq2SeqLM.from_pretrained(flags.backbone, use_kernels=False)  # No GPU code from the Hub.
model = get_peft_model(backbone, DynamicPrefixConfig(task_type="SEQ_2_SEQ_LM"))
arguments = IncrementalTrainingArguments(
    output_dir=flags.output, learning_rate=5e-4, num_train_epochs=flags.epochs, save_strategy="no"
)
labels: list[str] = []
teacher = None
for file in flags.files:
    documents = read_documents(file)
    if teacher is not None:
        model = copy.deepcopy(model)
        model.add_prefix_block()  # Freezes the blocks so far.
    labels += sorted({entity.label for document in documents for entity in document.entities} - set(labels))
    student = Method.wrap(model, tokenizer, labels)
    trainer = IncrementalSeq2SeqTrainer(student, arguments, train_dataset=documents, teacher=teacher)
    trainer.train()
    teacher = student

model.save_pretrained(flags.output)
print(f"{flags.output} holds a PEFT adapter with the blocks {model.active_peft_config.block_lengths}, for {labels}.")
