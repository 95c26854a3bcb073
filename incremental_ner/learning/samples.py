"""Documents as samples."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise

from incremental_ner.core import Document, Entity
from incremental_ner.methods.base import Method
from incremental_ner.methods.capabilities import Joining, Nesting, is_nested
from incremental_ner.methods.targets import Sample
from incremental_ner.text import Span, Window


def samples_of(documents: Sequence[Document], student: Method, annotated: Collection[str]) -> list[Sample]:
    """A sample for each window. Beside a document's own `annotated_labels`, the types in `annotated` count as such."""
    samples, joins = [], isinstance(student, Joining)
    for window in student.reader.windows([document.text for document in documents]):
        document = documents[window.document]
        first = bisect_left(document.entities, window.offsets[0][0], key=lambda entity: entity.start)
        stop = bisect_left(document.entities, window.offsets[-1][1], key=lambda entity: entity.start)
        spans = dict.fromkeys(window.span_of(e) for e in document.entities[first:stop] if joins or not e.fragments)
        rejected = [span for span in map(window.span_of, document.rejected) if span and not span.fragments]
        known = {*annotated, *(document.annotated_labels or ())}
        samples.append(Sample(window, [span for span in spans if span], annotated=known, rejected=rejected))
    return samples


def lost_entities(documents: Sequence[Document], learned: Iterable[tuple[Window, Span]]) -> list[Entity]:
    """The documents' entities that are not among the spans."""
    keys = {(window.document, window.entity_of(span).key) for window, span in learned}
    return [e for number, document in enumerate(documents) for e in document.entities if (number, e.key) not in keys]


def by_label(items: Iterable[Span | Entity]) -> dict[str, int]:
    return dict(sorted(Counter(item.label for item in items).items()))


def allow_overlaps(
    student: Method, teacher: Method | None, documents: Sequence[Document], data: Sequence[Sample]
) -> None:
    """A model writes nested or discontinuous entities only once its data has had some."""
    if isinstance(student, Joining) and any(span.fragments for sample in data for span in sample.gold):
        student.allow_fragments()
    whole = ([entity for entity in document.entities if not entity.fragments] for document in documents)
    overlapping = any(a.end > b.start for entities in whole for a, b in pairwise(entities))
    if isinstance(student, Nesting) and (overlapping or is_nested(teacher)):
        student.allow_nesting()
