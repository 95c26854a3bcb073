"""The model card. We write one marked section of it, and leave the rest to the model's owner."""

import html
import re
from collections.abc import Sequence
from pathlib import Path

import yaml

from incremental_ner.evaluation.evidence import SOURCES, TOO_FEW, entities_in, scored_on, told

from .history import History, Step, described

CARD = "README.md"
_BEGIN = "<!-- incremental-ner: rewritten at each step, down to the end mark -->"
_END = "<!-- incremental-ner: end -->"
_SECTION = re.compile(f"{re.escape(_BEGIN)}.*?{re.escape(_END)}", re.DOTALL)
_STEP_COLUMNS = ["Step", "Types", "Documents", "F1", "Entities scored", "Old types kept", "Id"]
_METHODS = {
    "detector": "a small span model for each step, on a frozen encoder",
    "pointer": "a BART that points at entities (GenCNER)",
    "prefix": "stacked prefixes on a frozen backbone (DPI)",
    "tagger": "an encoder that tags each word",
}


def card_text(history: History, *, name: str, around: str = "") -> str:
    """The card of the model that `name` opens. `around` is the card so far."""
    section = f"{_BEGIN}\n{_section(history, name)}\n{_END}"
    if _SECTION.search(around):
        return _SECTION.sub(lambda _: section, around, count=1)
    metadata = {"library_name": "incremental-ner", "pipeline_tag": "token-classification", "tags": ["incremental-ner"]}
    if not history.backbone.is_local:
        metadata["base_model"] = history.backbone.name
    top = "" if around.lstrip().startswith("---") else f"---\n{yaml.safe_dump(metadata)}---\n"
    return f"{top}{around.rstrip()}\n{section}\n"


def _section(history: History, name: str) -> str:
    backbone = history.backbone
    base = f"the local folder {Path(backbone.name).name}" if backbone.is_local else backbone.name
    return f"""# {_text(name)}

A named-entity model that learned its types step by step, with the `incremental-ner` package. It is
{_METHODS.get(history.method) or _text(history.method)}, and starts from {_text(base)}\
{f" at revision {_text(backbone.revision)}" if backbone.revision else ""}.

```python
from incremental_ner import IncrementalNER

ner = IncrementalNER.from_pretrained({name!r})  # step=1 opens the first step.
for entity in ner.predict("Your text goes here."):
    print(entity.label, entity.text, entity.start, entity.end, entity.score)
```

## Types

{_table(["Type", "Added in step", "F1", "Entities scored", "Scored on"], _types(history))}

A type's F1 was measured when it was last taught, if there was data to spare. Later steps may have changed it, and
where the type is rarer than in that text, its precision is lower.

## Steps

{_table(_STEP_COLUMNS, [_row(step) for step in history.steps])}

"Old types kept" is each old type's F1 against the previous step, on text that was not trained on, with its number of
mentions there.
The model's files hold no training text, but weights can memorise some."""


def _types(history: History) -> list[list[str]]:
    rows: dict[str, list[str]] = {}
    for step in history.steps:
        names, scores = history.names_after(step.step), (step.scores or {}).get("per_label", {})
        rows |= {names[label]: [names[label], str(step.step), "", "", ""] for label in step.labels if label in names}
        for label in scores.keys() & names.keys():
            f1, entities = scores[label]["f1"], scores[label]["support"]
            rows[names[label]][2:] = told(f1, entities), str(entities), scored_on(step.summary())
    return list(rows.values())


def _row(step: Step) -> list[str]:
    entities = entities_in(step.scores) if step.scores else 0
    scores = [told(step.scores["micro_f1"], entities), str(entities)] if step.scores else ["", ""]
    documents = str(step.training.get("train_documents", ""))
    return [str(step.step), described(step.summary()), documents, *scores, _kept(step), step.id]


def _kept(step: Step) -> str:
    check = step.check or {}
    mentions = {label: f" ({facts['mentions']})" for label, facts in check.get("old", {}).items()}
    kept = (f"{k} {TOO_FEW if f1 is None else _percent(f1)}{mentions.get(k, '')}" for k, f1 in step.retention.items())
    return ", ".join(kept) + (f"; on {check['texts']:,} {SOURCES[check['source']]}" if check.get("texts") else "")


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _percent(score: float) -> str:
    return f"{100 * score:.1f}"


def _text(value: str) -> str:
    """As Markdown that shows these very characters."""
    visible = "".join(character if character.isprintable() else ascii(character)[1:-1] for character in value)
    return html.escape(re.sub(r"[\\`*\[\]|~$@]|:(?=//)|(?<!\w)_|_(?![^\W_])", r"\\\g<0>", visible), quote=False)
