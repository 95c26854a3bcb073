"""What a call of `learn` asks for, checked and split up without a model."""

import hashlib
import json
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from incremental_ner.core import DataError, Document, SettingsError, check_answered, labels_in, option
from incremental_ner.core.settings import STATE_MEMORY, check_max_forgetting, check_seed, plain_numbers, process_count
from incremental_ner.evaluation.evidence import MIN_EVIDENCE
from incremental_ner.formats.rows import as_documents
from incremental_ner.text.words import on_word_boundaries

from .annotation import choose_labels, for_step, spoken_of
from .unlabelled import Unlabelled, as_texts, untrained

MAX_HELD_OUT = 300


class Request:
    """The arguments of `IncrementalNER.learn`."""

    def __init__(
        self,
        documents: Iterable[Document],
        *,
        dev: Iterable[Document] | None,
        rehearse: Iterable[str | Document] | None = None,
        check: Iterable[str | Document] | None = None,
        **settings: Any,
    ) -> None:
        if process_count() > 1:
            raise SettingsError(
                "learn runs in one process, on one device. Start it without accelerate launch, or train on several "
                "with IncrementalSeq2SeqTrainer or run_cner.py."
            )
        self.training = plain_numbers(settings)
        self.labels, self.epochs, self.seed = (self.training.pop(name) for name in ("labels", "epochs", "seed"))
        self.max_forgetting = self.training.pop("max_forgetting", None)
        self.negatives = self.training.pop("negatives", True)
        if not isinstance(self.negatives, bool):
            raise SettingsError(f"negatives is {self.negatives!r}, but must be True or False. Give texts to rehearse.")
        self.refines = self.training.pop("refines", None) or {}
        if not isinstance(self.refines, Mapping):
            raise SettingsError(f"refines is {self.refines!r}, but must be a dict, as in {{'COUNTRY': 'LOC'}}.")
        check_max_forgetting(self.max_forgetting)
        check_seed(self.seed)
        self.documents, self.dev = as_documents(documents), None if dev is None else as_documents(dev)
        check_answered([*self.documents, *(self.dev or ())])
        self.rehearse = None if rehearse is None else as_texts(rehearse, name="rehearse")
        self.check = None if check is None else as_texts(check, name="check")

    @property
    def state_memory(self) -> float:
        given = self.training.get("state_memory")
        return given if isinstance(given, int | float) else STATE_MEMORY

    @property
    def asks_for_a_check(self) -> bool:
        return self.check is not None or self.max_forgetting is not None

    @cached_property
    def id(self) -> str:
        """One hash of all that shapes the model, by which the same call is known again. The check and gate do not."""
        training = {name: value for name, value in self.training.items() if name != "disable_tqdm"}
        training |= {"refines": self.refines} if self.refines else {}
        training |= {} if self.negatives else {"negatives": False}
        settings = [self.labels, self.epochs, self.seed, training, len(self.documents)]
        digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=repr).encode())
        for document in [*self.documents, *(self.dev or [])]:
            digest.update(json.dumps({**document.to_dict(), "id": None}, default=repr).encode())
        for text in self.rehearse or ():
            digest.update(json.dumps(text).encode())
        return digest.hexdigest()[:16]


@dataclass(frozen=True)
class Plan:
    """labels: the types that the step is about.
    held_out: scores them. They are the dev documents if `has_dev`, and else a part of the step's own.
    checked: the texts on which the step is compared with the previous one, and `checked_on` where they come from.
    surveyed: the unlabelled texts in which the new types' finds are counted, and `surveyed_on` likewise.
    """

    request: Request
    labels: list[str]
    new_labels: list[str]
    train: list[Document]
    held_out: list[Document]
    has_dev: bool
    unlabelled: Unlabelled
    checked: list[Document]
    checked_on: str
    surveyed: list[Document]
    surveyed_on: str

    @classmethod
    def of(cls, request: Request, *, known: Sequence[str]) -> "Plan":
        annotated = choose_labels(request.documents, request.labels, known=known)
        new_labels = [label for label in annotated if label not in known]
        _check_refines(request.refines, new=new_labels, known=known)
        check_max_forgetting(request.max_forgetting, known)
        train = for_step(request.documents, annotated, known=known)
        if labels_in(train) and not any(any(on_word_boundaries(d.text, d.entities)) for d in train):
            raise nothing_to_learn(train)
        labels, in_dev = annotated or spoken_of(train), labels_in(request.dev or [])
        if has_dev := bool(set(labels) & set(in_dev)):
            held_out = for_step(request.dev or [], labels, known=known)
        elif request.dev is not None and not set(known) & set(in_dev):
            raise DataError(f"The dev data has no entity of {[*labels, *known]}. Its types are {in_dev}.")
        else:  # Dev data for the old types alone would choose the checkpoint that has learned least.
            held = _held_out(train, labels, request.seed)
            train, held_out = [d for n, d in enumerate(train) if n not in held], [train[n] for n in sorted(held)]
        if request.rehearse is not None and not (known or request.negatives):
            raise SettingsError("A first step has no old types to rehearse, and negatives is off. Leave rehearse out.")
        own, background = [d.text for d in train], request.negatives and bool({*labels} - {*request.refines})
        text = Unlabelled.of(request.rehearse or [], own, background=background, seed=request.seed)
        text = text if known else replace(text, rehearsed=[])
        sources = {
            "check": _to_check_on(request, [*own, *text.rehearsed, *text.background, *text.built_in]),
            "rehearsal": [*map(Document, text.spare)],
            "dev" if has_dev else "held-out": held_out,
            "built-in": [*map(Document, text.spare_built_in)],
        }
        checked = next((name for name, documents in sources.items() if documents), "held-out")
        surveyed = next((name for name in ("check", "rehearsal") if sources[name]), "built-in")
        measured = (sources.get(checked, []), checked, sources[surveyed], surveyed)
        return cls(request, labels, new_labels, train, held_out, has_dev, text, *measured)

    @property
    def known_labels(self) -> list[str]:
        """Those of `labels` that the model has already."""
        return [label for label in self.labels if label not in self.new_labels]


def _check_refines(refines: Mapping[str, str], *, new: Sequence[str], known: Sequence[str]) -> None:
    for finer, parent in refines.items():
        if finer not in new:
            remedy = "Write the finer type first, and only in the step that adds it."
            raise SettingsError(f"{option('refines')} names {finer!r}, but the step's new types are {new}. {remedy}")
        if parent not in known:
            raise SettingsError(f"{finer} cannot refine {parent!r}, because the model's types are {list(known)}.")


def _to_check_on(request: Request, trained: Sequence[str]) -> list[Document]:
    if request.check is None:
        return []
    if not (checked := untrained(request.check, trained)):
        raise DataError("Every text to check on is also trained on, and so proves nothing. Give other texts.")
    return [*map(Document, checked)]


def nothing_to_learn(documents: Sequence[Document]) -> DataError:
    number, document = next((number, d) for number, d in enumerate(documents) if d.entities)
    return DataError(
        f"None of the {sum(len(d.entities) for d in documents)} gold entities can be learned; the first is "
        f"{document.entities[0].text!r} in document {document.id or number}. An entity must be whole words. "
        "Is its end exclusive?"
    )


def _held_out(documents: Sequence[Document], labels: Sequence[str], seed: int) -> set[int]:
    """A tenth of the documents, if that can tell anything. None is an example of a type that has few, or incomplete."""
    counts = Counter(entity.label for document in documents for entity in document.entities if entity.label in labels)
    if counts.total() < 10 * MIN_EVIDENCE:
        return set()
    drawn = random.Random(seed).sample(range(len(documents)), min(len(documents) // 10, MAX_HELD_OUT))
    scarce = {label for label in labels if counts[label] < MIN_EVIDENCE}
    complete = (number for number in drawn if {*labels} <= {*(documents[number].annotated_labels or ())})
    held = {number for number in complete if not scarce & {*labels_in([documents[number]])}}
    missing = set(labels) - set(labels_in(d for number, d in enumerate(documents) if number not in held))
    return {number for number in held if not missing & set(labels_in([documents[number]]))}
