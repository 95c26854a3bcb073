"""Which made-up texts to rehearse, for a method that cuts out the names that its teacher passes over.

Every odd name that is left is an entity, so such text keeps a type's recall at the price of its precision. That is
worth paying only for a type that real text hardly mentions.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from incremental_ner.methods.base import Target

ENOUGH_MENTIONS = 30
ENOUGH_SHARE = 0.25


def scarce_types(real: Sequence[Target], old_labels: Collection[str]) -> set[str]:
    """The old types with under `ENOUGH_MENTIONS`, or under `ENOUGH_SHARE` of the commonest gold type's mentions."""
    gold = Counter(span.label for target in real for span in target.gold)
    mentions = gold + Counter(span.label for target in real for span, _ in target.pseudo)
    enough = max(ENOUGH_MENTIONS, ENOUGH_SHARE * max(gold.values(), default=0))
    return {label for label in old_labels if mentions[label] < enough}


def mentioning(made_up: Sequence[Target], labels: Collection[str]) -> list[Target]:
    """The targets in which the teacher finds one of these types."""
    return [target for target in made_up if any(span.label in labels for span, _ in target.pseudo)]
