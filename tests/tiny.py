"""A toy language, and tiny real models that speak it."""

import json
import random

import torch
from tokenizers import pre_tokenizers
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForTokenClassification,
    BartConfig,
    BartForConditionalGeneration,
    BertTokenizer,
    RobertaTokenizer,
    T5Config,
    T5ForConditionalGeneration,
    T5Tokenizer,
    XLMRobertaTokenizer,
)

from incremental_ner import Document, Entity, IncrementalTrainingArguments
from incremental_ner.learning.step import train_step
from incremental_ner.methods.backbone import Backbone
from incremental_ner.methods.base import options_for
from incremental_ner.methods.registry import method_named

NAMES = {
    "person": ["Ida", "Omar", "Lena", "Hugo"],
    "city": ["Oslo", "Lima", "Rome", "Bern"],
    "drug": ["aspirin", "insulin", "codeine", "heparin"],
}
QUICK = {"learning_rate": 3e-3, "disable_tqdm": True}
UNTIL_IT_FINDS = {"epochs": 8, "learning_rate": 5e-3, "weight_averaging": 0, "negative_copies": 0, "list_copies": 0}
"""With these, every kind of model finds entities after 60 documents."""
FILLERS = ["we", "saw", "in", "with", "took", "and", "then", "left"]
WORDS = [*NAMES, *FILLERS, *(name for names in NAMES.values() for name in names), "Find", "entities", "Types", "Text"]


def toy_documents(count, seed=0, shuffled=True):
    """Sentences in which each type's word stands with probability 0.7, annotated for all three types."""
    draw = random.Random(seed)
    documents = []
    for number in range(count):
        words = [(word, None) for word in draw.sample(FILLERS, draw.randint(2, 4))]
        words += [(draw.choice(names), label) for label, names in NAMES.items() if draw.random() < 0.7]
        if shuffled:
            draw.shuffle(words)
        text, entities = "", []
        for word, label in words:
            if label:
                entities.append(Entity(len(text), len(text) + len(word), label))
            text += word + " "
        documents.append(Document(text.strip(), entities, id=str(number)))
    return documents


def labelled(label, count=24, seed=0):
    return [document.restricted_to([label]) for document in toy_documents(count, seed)]


def write_conll(path, documents):
    lines = []
    for document in documents:
        tags = {entity.text: f"B-{entity.label}" for entity in document.entities}
        lines += [*(f"{word}\t{tags.get(word, 'O')}" for word in document.text.split()), ""]
    path.write_text("\n".join(lines))


def write_jsonl(path, documents):
    path.write_text("".join(json.dumps(document.to_dict()) + "\n" for document in documents))
    return path


def bart_tokenizer():
    """Byte-level BPE with a token for each toy word, and one for `.),` as BART has."""
    tokens = ["<s>", "<pad>", "</s>", "<unk>", "<mask>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
    pieces = [*(f"Ġ{word}" for word in WORDS), "Ġ(", ".),"]
    merges = list(dict.fromkeys((piece[:n], piece[n]) for piece in pieces for n in range(1, len(piece))))
    tokens += [left + right for left, right in merges]
    return RobertaTokenizer(vocab={token: n for n, token in enumerate(tokens)}, merges=merges)


def t5_tokenizer():
    """Unigram, with ASCII letters only and no braces, as T5 nearly is."""
    letters = [chr(code) for code in range(33, 123)]
    pieces = ["<pad>", "</s>", "<unk>", "▁", "▁(", *letters, *(f"▁{word}" for word in WORDS)]
    return T5Tokenizer(vocab=[(piece, -1.0) for piece in pieces], extra_ids=2)


def bert_tokenizer():
    letters = [chr(code) for code in range(33, 127)]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters), *WORDS]
    return BertTokenizer(vocab={token: n for n, token in enumerate(tokens)}, do_lower_case=False)


def xlmr_tokenizer():
    pieces = [
        "<s>",
        "<pad>",
        "</s>",
        "<unk>",
        "▁",
        *map(chr, range(33, 127)),
        *(f"▁{word}" for word in WORDS),
        "<mask>",
    ]
    return XLMRobertaTokenizer(vocab=[(piece, -1.0) for piece in pieces])


ENCODERS = {
    "bert": bert_tokenizer,
    "distilbert": bert_tokenizer,
    "roberta": bart_tokenizer,
    "xlm-roberta": xlmr_tokenizer,
}


def encoder_config(family, tokenizer, width=32, **values):
    inner = {"hidden_dim" if family == "distilbert" else "intermediate_size": 2 * width}
    sizes = {"hidden_size": width, "num_hidden_layers": 1, "num_attention_heads": 2, "max_position_embeddings": 130}
    sizes.update(
        dict.fromkeys(["dropout", "attention_dropout", "hidden_dropout_prob", "attention_probs_dropout_prob"], 0.0)
    )
    return AutoConfig.for_model(
        family, vocab_size=len(tokenizer), pad_token_id=tokenizer.pad_token_id, **sizes, **inner, **values
    )


def random_encoder(loader, config):
    """With embeddings large enough to tell words apart wherever they stand, as pretraining would."""
    model = loader.from_config(config)
    model.get_input_embeddings().weight.data *= 20
    return model


def save_bert(folder, width=64):
    torch.manual_seed(0)
    tokenizer = bert_tokenizer()
    random_encoder(AutoModel, encoder_config("bert", tokenizer, width)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_classifier(folder, tags, tag_of, family="bert", names=None):
    """Somebody else's checkpoint, trained as most are: on words cut at spaces, with a tag for each one's first token.

    tag_of: the words that are not O. A key with spaces is an entity of several words, and has a tag for each.
    """
    torch.manual_seed(0)
    tokenizer, draw = ENCODERS[family](), random.Random(0)
    config = encoder_config(family, tokenizer, id2label=dict(enumerate(names or tags)), width=64)
    model = random_encoder(AutoModelForTokenClassification, config)
    optimizer, phrases = (
        torch.optim.AdamW(model.classifier.parameters(), lr=3e-2),
        [*FILLERS, *NAMES["drug"], ".", *tag_of],
    )
    for _ in range(60):
        rows = [draw.choices(phrases, k=draw.randint(2, 7)) for _ in range(16)]
        inputs = tokenizer([" " + " ".join(row) for row in rows], padding=True, return_tensors="pt")
        labels = torch.full_like(inputs.input_ids, -100)
        for number, row in enumerate(rows):
            offset = 1
            for word, tag in zip(" ".join(row).split(), " ".join(tag_of.get(p, "O") for p in row).split(), strict=True):
                labels[number, inputs.char_to_token(number, offset)] = tags.index(tag)
                offset += len(word) + 1
        optimizer.zero_grad()
        model(**inputs, labels=labels).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_bart(folder, width=64, layers=2, positions=256):
    torch.manual_seed(0)
    tokenizer = bart_tokenizer()
    sizes = {"layers": layers, "attention_heads": 4, "ffn_dim": 2 * width}
    config = BartConfig(
        vocab_size=len(tokenizer),
        d_model=width,
        max_position_embeddings=positions,
        dropout=0.0,
        init_std=0.1,
        **{f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()},
    )
    model = BartForConditionalGeneration(config)
    model.generation_config.update(num_beams=4, no_repeat_ngram_size=3, forced_bos_token_id=0)  # As bart-base has.
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_t5(folder, width=64, layers=2):
    torch.manual_seed(0)
    tokenizer = t5_tokenizer()
    config = T5Config(
        vocab_size=len(tokenizer),
        d_model=width,
        d_kv=width // 4,
        d_ff=2 * width,
        num_layers=layers,
        num_heads=4,
        dropout_rate=0.0,
        decoder_start_token_id=0,
    )
    T5ForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def pretrain_t5(folder, types=NAMES, documents=lambda count, seed: toy_documents(count, seed, shuffled=False)):
    """A frozen random T5 cannot be steered far. This one is instruction-tuned, and answers without brackets."""
    save_t5(folder)
    model, tokenizer = T5ForConditionalGeneration.from_pretrained(folder), t5_tokenizer()
    optimizer, draw = torch.optim.AdamW(model.parameters(), lr=3e-3), random.Random(0)
    for update in range(400):
        texts, answers = [], []
        for document in documents(24, seed=1000 + update):
            kinds = draw.sample(list(types), draw.randint(1, len(types)))
            texts.append(f"Find entities. Types: {', '.join(kinds)}. Text: {document.text}")
            answers.append(" ".join(f"{e.label}: {e.text}" for e in document.entities if e.label in kinds))
        labels = tokenizer(answers, padding=True, return_tensors="pt").input_ids
        optimizer.zero_grad()
        model(
            **tokenizer(texts, padding=True, return_tensors="pt"), labels=labels.where(labels > 0, -100)
        ).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)
    return folder


def start(name, backbone, **options):
    """A method before its first step."""
    method = method_named(name)
    if name == "prefix":
        options.setdefault("prefix_hidden_size", 32)
    torch.manual_seed(0)
    return method.from_backbone(Backbone(str(backbone)), options_for(method, options))


def fitted(method, labels, documents, arguments):
    return train_step(method, labels, train=documents, dev=None, arguments=arguments)[0]


def arguments(folder, **values):
    defaults = {"use_cpu": True, "save_strategy": "no", "disable_tqdm": True, "learning_rate": 2e-3, "max_steps": 3}
    return IncrementalTrainingArguments(output_dir=str(folder), dataloader_pin_memory=False, **{**defaults, **values})
