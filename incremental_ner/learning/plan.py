"""What a call of `learn` asks for, checked and split up without a model."""

import hashlib
import json
import random
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from incremental_ner.core import DataError, Document, SettingsError, labels_in, option
from incremental_ner.core.settings import check_max_forgetting, check_seed, plain_numbers, process_count
from incremental_ner.formats.rows import as_documents
from incremental_ner.text.words import on_word_boundaries

from .rehearsal import as_texts, split_rehearsal, untrained

MIN_DOCUMENTS_TO_HOLD_OUT = 10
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
        self.refines = self.training.pop("refines", None) or {}
        if not isinstance(self.refines, Mapping):
            raise SettingsError(f"refines is {self.refines!r}, but must be a dict, as in {{'COUNTRY': 'LOC'}}.")
        check_max_forgetting(self.max_forgetting)
        check_seed(self.seed)
        self.documents, self.dev = as_documents(documents), None if dev is None else as_documents(dev)
        self.rehearse = None if rehearse is None else as_texts(rehearse, name="rehearse")
        self.check = None if check is None else as_texts(check, name="check")

    @property
    def asks_for_a_check(self) -> bool:
        return self.check is not None or self.max_forgetting is not None

    @cached_property
    def id(self) -> str:
        """One hash of all that shapes the model, by which the same call is known again. The check and gate do not."""
        training = {name: value for name, value in self.training.items() if name != "disable_tqdm"}
        training |= {"refines": self.refines} if self.refines else {}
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
    """

    request: Request
    labels: list[str]
    new_labels: list[str]
    train: list[Document]
    held_out: list[Document]
    has_dev: bool
    rehearsed: list[str]
    checked: list[Document]
    checked_on: str

    @classmethod
    def of(cls, request: Request, *, known: Sequence[str]) -> "Plan":
        annotated = choose_labels(request.documents, request.labels, known=known)
        _check_refines(request.refines, new=[label for label in annotated if label not in known], known=known)
        train = for_step(request.documents, annotated, known=known)
        if not any(any(on_word_boundaries(document.text, document.entities)) for document in train):
            raise nothing_to_learn(train)
        labels, in_dev = annotated or labels_in(train), labels_in(request.dev or [])
        if has_dev := bool(set(labels) & set(in_dev)):
            held_out = for_step(request.dev or [], labels, known=known)
        elif request.dev is not None and not set(known) & set(in_dev):
            raise DataError(f"The dev data has no entity of {[*labels, *known]}. Its types are {in_dev}.")
        else:  # Dev data for the old types alone would choose the checkpoint that has learned least.
            held = _held_out(train, labels, request.seed)
            train, held_out = [d for n, d in enumerate(train) if n not in held], [train[n] for n in sorted(held)]
            if not annotated:
                held_out = [replace(document, annotated_labels=labels) for document in held_out]
        if request.rehearse is not None and not known:
            raise SettingsError("A first step has no old types to rehearse. Leave rehearse out until the second.")
        rehearsed, checked, checked_on = _unlabelled(request, train)
        if not checked:
            checked, checked_on = held_out, "dev" if has_dev else "held-out"
        new_labels = [label for label in annotated if label not in known]
        return cls(request, labels, new_labels, train, held_out, has_dev, rehearsed, checked, checked_on)


def _check_refines(refines: Mapping[str, str], *, new: Sequence[str], known: Sequence[str]) -> None:
    for finer, parent in refines.items():
        if finer not in new:
            remedy = "Write the finer type first, and only in the step that adds it."
            raise SettingsError(f"{option('refines')} names {finer!r}, but the step's new types are {new}. {remedy}")
        if parent not in known:
            raise SettingsError(f"{finer} cannot refine {parent!r}, because the model's types are {list(known)}.")


def _unlabelled(request: Request, train: Sequence[Document]) -> tuple[list[str], list[Document], str]:
    """The texts to rehearse, those to check on, and the latter's source. Nothing that is trained on is checked on."""
    own = [document.text for document in train]
    others = untrained(request.rehearse or [], own)
    rehearsed, spare = split_rehearsal(others, own_characters=sum(map(len, own)), seed=request.seed)
    if request.check is None:
        return rehearsed, [Document(text) for text in spare], "rehearsal"
    if not (checked := untrained(request.check, [*own, *rehearsed])):
        raise DataError("Every text to check on is also trained on, and so proves nothing. Give other texts.")
    return rehearsed, [Document(text) for text in checked], "check"


def nothing_to_learn(documents: Sequence[Document]) -> DataError:
    number, document = next((number, d) for number, d in enumerate(documents) if d.entities)
    return DataError(
        f"None of the {sum(len(d.entities) for d in documents)} gold entities can be learned; the first is "
        f"{document.entities[0].text!r} in document {document.id or number}. An entity must be whole words. "
        "Is its end exclusive?"
    )


def _held_out(documents: Sequence[Document], labels: Sequence[str], seed: int) -> set[int]:
    """A tenth of the documents, less those that have the only examples of a type."""
    count = min(len(documents) // 10, MAX_HELD_OUT) if len(documents) >= MIN_DOCUMENTS_TO_HOLD_OUT else 0
    held = set(random.Random(seed).sample(range(len(documents)), count))
    missing = set(labels) - set(labels_in(d for number, d in enumerate(documents) if number not in held))
    return {number for number in held if not missing & set(labels_in([documents[number]]))}


def choose_labels(documents: Sequence[Document], labels: Sequence[str] | None, *, known: Sequence[str]) -> list[str]:
    """The types that the step's data is fully annotated for: `labels`, or else the new types in it, if any."""
    if isinstance(labels, str):
        raise SettingsError(f"labels must be a list of types, such as [{labels!r}].")
    present = labels_in(documents)
    chosen = [label for label in present if label not in known] if labels is None else list(dict.fromkeys(labels))
    if not present:
        raise DataError("The training data has no entities. `incremental-ner inspect` shows how a file is read.")
    if not chosen and not set(present) & set(known):
        raise DataError(f"labels is empty, and the model knows none of the data's types, {present}.")
    if missing := [label for label in chosen if label not in present]:
        raise DataError(f"labels names {missing[0]!r}, but the data's types are {present}. Use the data's spelling.")
    spellings = {label.casefold(): label for label in known}
    for label in chosen:
        if label not in known and (other := spellings.setdefault(label.casefold(), label)) != label:
            raise DataError(
                f"The data has the type {label!r}, and {'the model knows' if other in known else 'also'} {other!r}. "
                "Spell them alike if they are one type, or rename one."
            )
    return chosen


def for_step(documents: Sequence[Document], labels: Sequence[str], *, known: Sequence[str]) -> list[Document]:
    """The documents as annotated for `labels`. Entities of known types stay as positives; those of others go."""
    new = set(labels) - set(known)
    kept = {*labels, *known}
    prepared = []
    for number, document in enumerate(documents):
        annotated = set(labels) if document.annotated_labels is None else kept & set(document.annotated_labels)
        if missing := sorted(new - annotated):
            raise DataError(
                f"Document {document.id or number} is not annotated for {missing[0]!r}, so it would teach that the "
                "type is absent. Leave it out, or learn its own types in a step of their own."
            )
        entities = [entity for entity in document.entities if entity.label in kept]
        prepared.append(replace(document, entities=entities, annotated_labels=annotated))
    return prepared
