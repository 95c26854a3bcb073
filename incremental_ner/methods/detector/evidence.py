"""What a step's data says of its types beside where they are: whether they nest, and which types give way to them."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

from accelerate.utils import gather_object

from incremental_ner.core import DataError

from ..targets import Sample
from .catalogue import Catalogue, lineage
from .finding import Finder

OVERRULED_SHARE = 0.9


def nested_in(samples: Sequence[Sample], parents: Mapping[str, str]) -> set[str]:
    """The types that have an entity inside or around another."""
    pairs = (pair for sample in samples for pair in combinations(sample.gold, 2) if pair[0].nests_with(pair[1]))
    return {label for pair in pairs for span in pair for label in lineage(span.label, parents)}


class Evidence:
    """Compares the `known` types' finds with the gold entities of `labels`."""

    def __init__(self, known: Catalogue, labels: Collection[str], parents: Mapping[str, str]) -> None:
        self._known, self._labels, self._parents = known, labels, parents
        self._overruled: list[tuple[str, str, float]] = []
        self._not_finer: list[str] = []

    def see(self, samples: Sequence[Sample], finder: Finder) -> None:
        for sample, found in zip(samples, finder.by_window(self._known), strict=True):
            if sample.rehearsed:
                continue
            true = {(s.first, s.last, label) for s in sample.gold for label in lineage(s.label, self._parents)}
            wrong = [s for s in found if (s.first, s.last, s.label) not in true and s.label not in self._parents]
            for gold in (span for span in sample.gold if span.label in self._labels):
                others = (s for s in wrong if gold.covers(s) and s.label not in lineage(gold.label, self._parents))
                self._overruled += [(gold.label, span.label, span.score) for span in others]
            for finer in self._parents.keys() & set(self._labels):
                coarse = [s for s in (*found, *sample.gold) if self._parents[finer] in lineage(s.label, self._parents)]
                own = [span for span in sample.gold if finer in lineage(span.label, self._parents)]
                self._not_finer += [finer] * any(not any(map(span.overlaps, own)) for span in coarse)

    def gather(self) -> None:
        """From all processes."""
        self._overruled, self._not_finer = gather_object(self._overruled), gather_object(self._not_finer)

    def takes(self, label: str) -> dict[str, float]:
        """For `EntityType.takes`: by type, a score above most of those at which the data has overruled it."""
        scores = defaultdict(list)
        for gold, other, score in self._overruled:
            if gold == label:
                scores[self._known[other].id].append(score)
        return {other: sorted(own)[int(OVERRULED_SHARE * len(own))] for other, own in sorted(scores.items())}

    def check_counterexamples(self, finer: str) -> None:
        if finer not in self._not_finer:
            parent = self._parents[finer]
            raise DataError(
                f"The data has no {parent} that is not a {finer}, so every {parent} would become one. "
                f"Add some sentences with other kinds of {parent}. Those need no label."
            )
