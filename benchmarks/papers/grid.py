"""The named sets of runs. A row is one system in one setting, and has a run for each order and seed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from incremental_ner.experiment.protocols.presets import preset_named

from .settings import Setting

Flags = Mapping[str, object]
Systems = Mapping[str, Flags]


@dataclass(frozen=True)
class Run:
    setting: Setting
    system: str
    flags: Flags
    order: int | None
    seed: int

    @property
    def name(self) -> str:
        """Its folder, among the outputs and among the results."""
        order = f"order-{self.order}-" if self.order else ""
        return f"{self.setting.name}/{self.system}/{order}seed-{self.seed}"

    def all_flags(self, corpora: Path) -> Flags:
        return {**self.setting.flags(corpora), "order": self.order and str(self.order), **self.flags, "seed": self.seed}

    def command_line(self, corpora: Path) -> list[str]:
        return [f"--{name}={value}" for name, value in self.all_flags(corpora).items() if value is not None]


def _runs(setting: Setting, systems: Systems, *, seeds: int = 1, orders: int = 1) -> list[Run]:
    """Every system gets its first run before any gets a second."""
    return [
        Run(setting, system, flags, None if setting.is_greedy else order, seed)
        for seed in range(1, seeds + 1)
        for order in range(1, orders + 1)
        for system, flags in systems.items()
    ]


def _variants(systems: Systems, changes: Systems) -> Systems:
    return {f"{name}-{kind}": {**flags, **more} for name, flags in systems.items() for kind, more in changes.items()}


def _system(name: str, method: str, backbone: str, **flags: object) -> Systems:
    return {name: {"method": method, "model_name_or_path": backbone, **flags}}


DETECTOR = _system("detector", "detector", "google-bert/bert-base-cased")
POINTER = _system("pointer", "pointer", "facebook/bart-base")
PREFIX = _system("prefix", "prefix", "google-t5/t5-base")
ONE_EPOCH, TWO_EPOCHS = {"one-epoch": {"num_train_epochs": 1}}, {"two-epochs": {"num_train_epochs": 2}}

DPI = _system("dpi", "prefix", "google-t5/t5-base", recipe="paper")
# Batches of like length have less padding, which a CPU needs.
GROUPED_DPI = _variants(DPI, {"grouped": {"train_sampling_strategy": "group_by_length"}})
GENCNER = _system("gencner", "pointer", "facebook/bart-large", recipe="paper")
BASE_GENCNER = _system("base-gencner", "pointer", "facebook/bart-base", recipe="paper", num_train_epochs=3)
SMALL_DPI = _system("small-dpi", "prefix", "google/flan-t5-small", recipe="paper")
GENCNER_AND_BASELINES = {
    **GENCNER,
    **_system("addner", "tagger", "google-bert/bert-large-cased", recipe="paper", heads="separate"),
    **_system("extendner", "tagger", "google-bert/bert-large-cased", recipe="paper", heads="shared"),
}

NAIVE, JOINT = {"naive": {"baseline": "naive"}}, {"joint": {"baseline": "joint"}}
DPI_ABLATIONS = {
    "no-dynamic-prefix": {"dynamic_prefix": False},
    "no-self-entropy": {"self_entropy": False},
    "no-label-augmentation": {"label_augmentation": False, "distillation": False},
}
GENCNER_ABLATIONS = {"no-filtering": {"confidence_filtering": False}, "cross-entropy": {"distillation": False}}
TRIPLETS = {"ste": {"triplet_order": "STE"}, "tse": {"triplet_order": "TSE"}}
VARIATIONS = (*NAIVE, *DPI_ABLATIONS, *GENCNER_ABLATIONS, *TRIPLETS)
AT_ONCE = "at-once"

CONLL, CONLL_10 = Setting("conll2003", "fg-1-pg-1"), Setting("conll2003", "fg-1-pg-1", 10)
CONLL_FG2 = Setting("conll2003", "fg-2-pg-1")
SPLIT, FILTER = Setting("ontonotes5", "split-all"), Setting("ontonotes5", "filter-filter")
SPLIT_10 = Setting("ontonotes5", "split-all", 10)
ONTONOTES = [Setting("ontonotes5", "fg-8-pg-2", 10), *(Setting("ontonotes5", f) for f in ("fg-8-pg-2", "fg-1-pg-1"))]
FEWNERD_CUT = Setting("fewnerd-66", "split-all")


def _and_at_once(setting: Setting) -> list[Run]:
    """`detector`, and one that learns all types in one step, from all steps' sentences."""
    types = preset_named(setting.corpus.partition("-")[0]).orders[0].replace(",", "+")
    return _runs(setting, {**DETECTOR, **_variants(DETECTOR, {AT_ONCE: {"order": types}})})


def _dpi_grid() -> list[Run]:
    whole = (CONLL, CONLL_FG2, Setting("i2b2", "fg-2-pg-2"), Setting("i2b2", "fg-8-pg-2"))
    protocols = {"conll2003": "fg-1-pg-1", "ontonotes5": "fg-8-pg-2", "i2b2": "fg-8-pg-2"}
    parts = [Setting(corpus, protocol, percent) for corpus, protocol in protocols.items() for percent in (10, 5)]
    return [
        *(run for setting in (*whole, *parts) for run in _runs(setting, DPI)),
        *_runs(CONLL, _variants(DPI, {**NAIVE, **JOINT})),
        *(run for setting in whole for run in _runs(setting, _variants(DPI, DPI_ABLATIONS))),
    ]


def _gencner_grid() -> list[Run]:
    systems = {**GENCNER_AND_BASELINES, **_variants(GENCNER_AND_BASELINES, JOINT)}
    return [
        *_runs(SPLIT, {**systems, **_variants(GENCNER, {**GENCNER_ABLATIONS, **TRIPLETS})}, orders=6),
        *_runs(FILTER, {**systems, **_variants(GENCNER, GENCNER_ABLATIONS)}, orders=6),
        *_runs(Setting("fewnerd", "split-all"), systems, orders=4),
    ]


SETS: dict[str, Sequence[Run]] = {
    "conll-detector": [run for setting in (CONLL_10, CONLL, CONLL_FG2) for run in _runs(setting, DETECTOR, seeds=3)],
    "ontonotes-detector": [run for setting in ONTONOTES for run in _runs(setting, DETECTOR)],
    "split-detector": [run for setting in (SPLIT, FILTER, FEWNERD_CUT) for run in _and_at_once(setting)],
    "dpi-ablations": _runs(CONLL_10, {**SMALL_DPI, **_variants(SMALL_DPI, {**DPI_ABLATIONS, **NAIVE})}, seeds=3),
    "dpi-10pct": _runs(CONLL_10, GROUPED_DPI),
    "gencner-ablations": _runs(SPLIT_10, {**BASE_GENCNER, **_variants(BASE_GENCNER, GENCNER_ABLATIONS | TRIPLETS)}),
    "ontonotes": _runs(SPLIT, _variants(POINTER, ONE_EPOCH)),
    "conll-generators": _runs(CONLL, {**_variants(POINTER, TWO_EPOCHS), **_variants(PREFIX, ONE_EPOCH)}),
    "dpi": _dpi_grid(),
    "gencner": _gencner_grid(),
}


def runs_of(sets: Iterable[str]) -> list[Run]:
    """In the order of the sets. A run that two of them share comes once."""
    return list({run.name: run for name in sets for run in SETS[name]}.values())
