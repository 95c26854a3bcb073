"""The papers' corpora: their types, orders and thresholds. The data itself is the user's own copy."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from incremental_ner.core import SettingsError


@dataclass(frozen=True)
class Preset:
    """types: in the order of the FG-a-PG-b protocols. aliases: other copies' names for them, in lower case.

    groups: each type's coarse group. orders: GenCNER's Table II, by type or group. deltas: its Table III, likewise.
    """

    types: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)
    groups: Mapping[str, str] = field(default_factory=dict)
    orders: tuple[str, ...] = ()
    deltas: Mapping[str, float] = field(default_factory=dict)

    def name_of(self, label: str) -> str:
        """This preset's spelling of a type, or the label as it is."""
        names = {**self.aliases, **{name.casefold(): name for name in self.types}}
        return names.get(label.casefold(), label)

    @property
    def thresholds(self) -> dict[str, float]:
        keys = {label: self.groups.get(label, label) for label in self.types}
        return {label: self.deltas[key] for label, key in keys.items() if key in self.deltas}


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_FEW_NERD = {
    "art": "broadcastprogram film music other painting writtenart",
    "building": "airport hospital hotel library other restaurant sportsfacility theater",
    "event": "attack/battle/war/militaryconflict disaster election other protest sportsevent",
    "location": "GPE bodiesofwater island mountain other park road/railway/highway/transit",
    "organization": "company education government/governmentagency media/newspaper other politicalparty religion "
    "showorganization sportsleague sportsteam",
    "other": "astronomything award biologything chemicalthing currency disease educationaldegree god language law "
    "livingthing medical",
    "person": "actor artist/author athlete director other politician scholar soldier",
    "product": "airplane car food game other ship software train weapon",
}
_FEW_NERD_GROUPS = {f"{group}-{name}": group for group, names in _FEW_NERD.items() for name in names.split()}

PRESETS = {
    "conll2003": Preset(
        types=("location", "misc", "organisation", "person"),
        aliases={"loc": "location", "org": "organisation", "organization": "organisation", "per": "person"},
    ),
    "ontonotes5": Preset(
        types=_names(
            "CARDINAL DATE EVENT FAC GPE LANGUAGE LAW LOC MONEY NORP ORDINAL ORG PERCENT PERSON PRODUCT QUANTITY TIME "
            "WORK_OF_ART"
        ),
        aliases={"per": "PERSON", "card": "CARDINAL"},
        orders=(
            "ORG,PERSON,GPE,DATE,CARDINAL,NORP",
            "DATE,NORP,PERSON,CARDINAL,ORG,GPE",
            "GPE,CARDINAL,ORG,NORP,DATE,PERSON",
            "NORP,ORG,DATE,PERSON,GPE,CARDINAL",
            "CARDINAL,GPE,NORP,ORG,PERSON,DATE",
            "PERSON,DATE,CARDINAL,GPE,NORP,ORG",
        ),
        deltas={"ORG": 0.78, "PERSON": 0.84, "GPE": 0.74, "DATE": 0.71, "CARDINAL": 0.63, "NORP": 0.77},
    ),
    "fewnerd": Preset(
        types=tuple(_FEW_NERD_GROUPS),
        groups=_FEW_NERD_GROUPS,
        orders=(
            "location,person,organization,other,product,building,art,event",
            "organization,product,art,event,other,person,location,building",
            "product,event,other,person,art,location,building,organization",
            "building,other,product,person,organization,location,art,event",
        ),
        deltas=dict(zip(_FEW_NERD, (0.46, 0.45, 0.51, 0.60, 0.54, 0.54, 0.58, 0.49), strict=True)),
    ),
    "i2b2": Preset(
        types=_names(
            "AGE CITY COUNTRY DATE DOCTOR HOSPITAL IDNUM MEDICALRECORD ORGANIZATION PATIENT PHONE PROFESSION STATE "
            "STREET USERNAME ZIP"
        )
    ),
}


def preset_named(name: str) -> Preset:
    """Letter case and hyphens do not matter, and `ontonotes` will do for `ontonotes5`."""
    key = name.casefold().replace("-", "").replace("_", "")
    for known, preset in PRESETS.items():
        if key in (known, known.rstrip("0123456789")):
            return preset
    raise SettingsError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}, or use the data's own types.")
