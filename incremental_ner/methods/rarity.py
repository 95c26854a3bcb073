"""How many of a new type's finds in unlabelled text are true, judged by a partly trained model's own logits.

True mentions get logits like those of the labelled entities, and false finds mostly lower ones. So the share of sure
finds is small for a rare type, and large for a common one. The constants were chosen on dev.
"""

from collections.abc import Sequence
from statistics import median

LABELLED = 200
"""So many labelled examples show what a sure find's logit is."""
FEW_FINDS, SURE_FROM = 20, 0.5
RARE, COMMON = 0.23, 0.33
"""Shares of sure finds. Of a common type the model misses so many mentions that the text is of no use."""


def spared_among(found: Sequence[float], labelled: Sequence[float], *, sure_from: float = SURE_FROM) -> int:
    """How many of the finds, surest first, must not be learned as false.

    found: the logits of the finds and near misses in unlabelled text. labelled: those of the labelled entities.
    sure_from: a sure find has this share of the labelled entities' median logit.
    """
    bar = max(sure_from * median(labelled or [0.0]), 1.0)
    sure, finds = (sum(logit > least for logit in found) for least in (bar, 0))
    share = sure / (finds + FEW_FINDS)
    probably_true, commonness = finds * (5 * share**2 + 0.03), min(max((share - RARE) / (COMMON - RARE), 0), 1)
    return round(probably_true + commonness * (len(found) - probably_true))
