"""How many of a new type's finds in unlabelled text are true, judged by a half-trained model's own logits.

True mentions get logits like those of the labelled entities, and false finds mostly lower ones. So the share of sure
finds is small for a rare type, and large for a common one. The constants were chosen on dev.
"""

from collections.abc import Sequence
from statistics import median

LABELLED = 200
"""So many labelled examples show what a sure find's logit is."""
FEW_FINDS = 20


def taken_and_spared(labelled: Sequence[float], found: Sequence[float], *, sure_from: float) -> tuple[int, int]:
    """Of the finds, surest first: how many can be learned as true, and how many must not be learned as false.

    labelled: the logits of the labelled entities. found: those of the finds and near misses in unlabelled text.
    sure_from: a sure find has this share of the labelled entities' median logit.
    """
    bar = max(sure_from * median(labelled or [0.0]), 1.0)
    sure, finds = (sum(logit > least for logit in found) for least in (bar, 0))
    share = sure / (finds + FEW_FINDS)
    return round(sure * min(max(5 * share - 0.75, 0), 1)), round(finds * (5 * share**2 + 0.03))
