"""The options of a read, and what it has met."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

from incremental_ner.core import DataError, Document, SettingsError, option
from incremental_ner.core.errors import UncertainError

from .certainty import NO_LABELS, check_type


@dataclass
class Reading:
    """The keywords of `read_documents`, and what has been met so far."""

    format: str | None = None
    encoding: str = "utf-8-sig"
    text_field: str | None = None
    skip_bad: bool = False
    tag_names: Sequence[str] | None = None
    untyped_label: str | None = None
    tag_column: str | None = None
    map: Mapping[str, str] | str | None = None
    formats: set[str] = field(default_factory=set, init=False)
    skipped: Counter[str] = field(default_factory=Counter, init=False)
    first_fault: str | None = field(default=None, init=False)
    fitting_field: str | None = field(default=None, init=False)
    """The field that the quotes of Label Studio's last task fitted."""
    tokenized: bool = field(default=True, init=False)
    """Whether every text so far was given as its words."""

    def __post_init__(self) -> None:
        pairs = [pair.split("=") for pair in self.map.split(",") if pair.strip()] if isinstance(self.map, str) else None
        if any(len(pair) != 2 for pair in pairs or ()):
            raise SettingsError(f"map is {self.map!r}. Write it as location=LOC,person=PER.")
        given = dict(self.map or {}) if pairs is None else dict(pairs)  # type: ignore[arg-type]
        self._renamed = {old.strip(): (new or "").strip() for old, new in given.items()}
        self._unmet = set(self._renamed)

    @property
    def unlabelled(self) -> bool:
        return self.tag_column == NO_LABELS

    def finished(self, document: Document, *, tokenized: bool = False) -> Document:
        """What every reader gives: the document with its types checked and renamed."""
        self.tokenized &= tokenized
        if self.unlabelled:
            return document.restricted_to(())
        labels, names = {entity.label for entity in (*document.entities, *document.rejected)}, self._renamed
        for label in sorted(labels - names.keys()):
            check_type(label)
        if not names:
            return document
        self._unmet -= labels
        entities = [replace(e, label=new) for e in document.entities if (new := names.get(e.label, e.label))]
        rejected = [replace(e, label=new) for e in document.rejected if (new := names.get(e.label, e.label))]
        marked = {entity.key for entity in entities}
        rejected = [entity for entity in rejected if entity.key not in marked]  # Two types may have become one.
        known = document.annotated_labels and {names.get(label, label) for label in document.annotated_labels} - {""}
        return replace(document, entities=entities, rejected=rejected, annotated_labels=known)

    def tag_name(self, tag: Any) -> str:
        """A tag or a type that may be a number."""
        if isinstance(tag, str):
            return tag.strip()
        if str(tag) in self._renamed:
            self._unmet.discard(str(tag))
            return self._renamed[str(tag)]
        if self.tag_names is None:
            raise UncertainError(
                f"the labels are numbers, such as {tag!r}. Name them in order from 0, with "
                f"{option('tag_names', 'O,B-x,I-x')}, or one by one with --map {tag}=NAME."
            )
        if not isinstance(tag, Integral) or not 0 <= int(tag) < len(self.tag_names):
            raise DataError(f"the tag {tag!r} is not one of the {len(self.tag_names)} named tags.")
        return self.tag_names[int(tag)]

    def skip(self, reason: str, count: int = 1) -> None:
        if count:
            self.skipped[reason] += count

    def summary(self) -> str | None:
        """What was skipped, in a sentence."""
        counts = "; ".join(f"{reason}: {count:,}" for reason, count in self.skipped.items())
        first = f" The first fault is in {self.first_fault}" if self.first_fault else ""
        unmet = f" --map names types that are not here: {', '.join(sorted(self._unmet))}." if self._unmet else ""
        return f"{f'Skipped {counts}.{first}' if counts else ''}{unmet}".strip() or None
