"""Which of the teacher's entities a step learns from."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import median

from incremental_ner.methods.targets import Sample
from incremental_ner.text import Span


def pseudo_labelled(
    samples: Sequence[Sample],
    predicted: Sequence[Sequence[Span]],
    old_labels: Sequence[str],
    thresholds: Mapping[str, float],
    nested: bool,
) -> Iterator[Sample]:
    """The samples, with the teacher's spans for the old types that their annotation leaves unknown."""
    for sample, found in zip(samples, predicted, strict=True):
        pseudo = fill_in(prune(found, thresholds), sample.gold, annotated=sample.annotated, nested=nested)
        unfiltered = fill_in(found, sample.gold, annotated=sample.annotated, nested=nested) if thresholds else ()
        taught = [label for label in old_labels if label not in sample.annotated]
        yield replace(sample, pseudo=pseudo, taught=taught, pruned=[span for span in unfiltered if span not in pseudo])


def confidence_thresholds(spans: Iterable[Span], *, deltas: Mapping[str, float], default: float) -> dict[str, float]:
    """For each predicted type, the lower of its delta and its median confidence (GenCNER, eq. 8)."""
    scores: dict[str, list[float]] = {}
    for span in spans:
        scores.setdefault(span.label, []).append(span.score)
    return {label: min(deltas.get(label, default), median(scores[label])) for label in sorted(scores)}


def prune(spans: Sequence[Span], thresholds: Mapping[str, float]) -> list[Span]:
    """The spans that reach their type's threshold (GenCNER, eq. 9)."""
    return [span for span in spans if span.score >= thresholds.get(span.label, 0.0)]


def fill_in(predicted: Sequence[Span], gold: Sequence[Span], *, annotated: Collection[str], nested: bool) -> list[Span]:
    """The predicted spans, in their order, that say what the annotation leaves unknown (DPI, eq. 7).

    Gold wins over a prediction that overlaps it, and so does a surer prediction. With `nested`, two spans both
    stand if one lies inside the other.
    """
    chosen: list[Span] = []
    for span in sorted(predicted, key=lambda span: -span.score):
        beaten = any(span.overlaps(other) and not (nested and span.nests_with(other)) for other in gold)
        if not (span.label in annotated or beaten or any(span.clashes_with(s, nested=nested) for s in chosen)):
            chosen.append(span)
    kept = {id(span) for span in chosen}
    return [span for span in predicted if id(span) in kept]
