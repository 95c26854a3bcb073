"""A corpus under a protocol, and the figures that others have published for it."""

from dataclasses import dataclass
from pathlib import Path

CORPORA = {
    "conll2003": "CoNLL-2003",
    "ontonotes5": "OntoNotes 5",
    "i2b2": "I2B2",
    "fewnerd": "Few-NERD",
    "fewnerd-66": "A cut of Few-NERD, not comparable with the paper's",
}


@dataclass(frozen=True)
class Published:
    """score and macro are in percent, as `Setting.measure` and the mean macro-F1. gap is to the system's own bound."""

    system: str
    backbone: str
    score: float
    macro: float | None = None
    gap: float | None = None


@dataclass(frozen=True)
class Setting:
    """corpus: the name of its folder."""

    corpus: str
    protocol: str
    percent: int = 100

    @property
    def is_greedy(self) -> bool:
        return self.protocol.startswith("fg-")

    @property
    def _short_protocol(self) -> str:
        return self.protocol.replace("g-", "g")

    @property
    def name(self) -> str:
        return f"{self.corpus}-{self._short_protocol}" + (f"-{self.percent}pct" if self.percent < 100 else "")

    @property
    def title(self) -> str:
        share = f", {self.percent}% of the training data" if self.percent < 100 else ""
        return f"{CORPORA[self.corpus]}, {self.protocol}{share}"

    @property
    def measure(self) -> str:
        """Each paper's own: DPI's for its protocols, and GenCNER's for Split and Filter."""
        return "Mean micro-F1" if self.is_greedy else "Last step's macro-F1"

    def flags(self, corpora: Path) -> dict[str, object]:
        folder = corpora / self.corpus
        slices = {"slices": folder / f"slices-{self._short_protocol}.json"} if self.corpus == "conll2003" else {}
        data = {"dataset": self.corpus.partition("-")[0], "data_dir": folder, **slices}
        return {**data, "protocol": self.protocol, "train_fraction": self.percent / 100}


_BERT, _T5 = "BERT-base", "T5-base"


def _dpi(score: float, *ablations: float) -> list[Published]:
    """The ablations are in the order of DPI's Table 7."""
    parts = ("the dynamic prefix", "self-entropy", "label augmentation")[: len(ablations)]
    without = (Published(f"DPI without {part}", _T5, f1) for part, f1 in zip(parts, ablations, strict=True))
    return [Published("DPI", _T5, score), *without]


def _baselines(*scores: tuple[float, float]) -> list[Published]:
    systems = zip(("AddNER", "ExtendNER", "SpanKL"), scores, strict=True)
    return [Published(system, "BERT-large", score, gap=gap) for system, (score, gap) in systems]


def _gencner(score: float, gap: float, *ablations: float) -> list[Published]:
    """The ablations are in the order of GenCNER's Tables VI and VII."""
    kinds = ("without confidence filtering", "with cross-entropy for KL", "with TSE", "with STE")[: len(ablations)]
    others = (Published(f"GenCNER {kind}", "BART-large", f1) for kind, f1 in zip(kinds, ablations, strict=True))
    return [Published("GenCNER", "BART-large", score, gap=gap), *others]


# From DPI's Tables 1 to 7 and GenCNER's IV to VII, and from CFNER's and TBCL's papers. RDP is as TBCL quotes it.
PUBLISHED = {
    Setting("conll2003", "fg-1-pg-1"): [
        Published("ExtendNER", _BERT, 76.36),
        Published("CFNER", _BERT, 80.91, 79.11),
        Published("RDP", _BERT, 82.55, 80.64),
        Published("TBCL", _BERT, 84.27, 81.92),
        *_dpi(81.19, 76.48, 80.96, 59.45),
        Published("DPI, naive", _T5, 51.45),
        Published("DPI, Full Data", _T5, 88.02),
    ],
    Setting("conll2003", "fg-1-pg-1", 10): _dpi(58.36),
    Setting("conll2003", "fg-1-pg-1", 5): _dpi(55.95),
    Setting("conll2003", "fg-2-pg-1"): [
        Published("ExtendNER", _BERT, 76.66),
        Published("CFNER", _BERT, 80.83, 75.20),
        Published("RDP", _BERT, 85.32, 83.59),
        Published("TBCL", _BERT, 86.71, 84.94),
        *_dpi(82.70, 79.33, 81.23, 61.40),
    ],
    Setting("ontonotes5", "fg-8-pg-2"): [
        Published("ExtendNER", _BERT, 76.85),
        Published("CFNER", _BERT, 80.68, 60.52),
        Published("RDP", _BERT, 83.30, 66.92),
        Published("TBCL", _BERT, 83.80, 68.43),
    ],
    Setting("ontonotes5", "fg-1-pg-1"): [Published("RDP", _BERT, 68.28, 53.56), Published("TBCL", _BERT, 70.04, 55.63)],
    Setting("ontonotes5", "fg-8-pg-2", 10): _dpi(74.46),
    Setting("ontonotes5", "fg-8-pg-2", 5): _dpi(67.85),
    Setting("i2b2", "fg-2-pg-2"): _dpi(77.64, 71.28, 76.02, 54.26),
    Setting("i2b2", "fg-8-pg-2"): _dpi(76.98, 72.64, 74.80, 57.03),
    Setting("i2b2", "fg-8-pg-2", 10): _dpi(60.56),
    Setting("i2b2", "fg-8-pg-2", 5): _dpi(54.13),
    Setting("ontonotes5", "split-all"): [
        *_baselines((85.03, -4.24), (84.96, -4.23), (88.98, -0.76)),
        *_gencner(89.95, -0.62, 89.43, 89.58, 89.63, 89.79),
    ],
    Setting("ontonotes5", "filter-filter"): [
        *_baselines((85.82, -4.66), (81.37, -8.73), (88.07, -3.83)),
        *_gencner(88.76, -3.47, 87.41, 88.29),
    ],
    Setting("fewnerd", "split-all"): [
        *_baselines((59.32, -4.33), (56.16, -7.16), (62.15, -3.61)),
        *_gencner(62.96, -3.35),
    ],
}
