"""The pointer model's configuration, and the numbering of its outputs."""

from typing import Any

from transformers import BartConfig

from incremental_ner.core import SettingsError

# These three have the numbers of BART's own special tokens. Source position i is FIRST_POSITION + i.
START, PAD, END = 0, 1, 2
JOIN = START  # No output has a second start, so its index is free to mean that a further fragment follows.
FIRST_POSITION = 3
TRIPLET_ORDERS = ("SET", "STE", "TSE")


class PointerBartConfig(BartConfig):
    """A BART config with `entity_types`, in the order in which they were added, and the options in docs/methods.md.

    type_offsets: by type, 0 or less. `Method.predict` drops an entity that would not have been generated with this
        added to its first symbol's logit. `generate` takes no notice.
    joins_fragments: a triplet may be followed by `join_index`, a start and an end for each further fragment.

    Types are numbered after the last position that BART can have, not after the batch's longest text, so that no
    index depends on padding or changes when types are added.

    >>> PointerBartConfig.from_pretrained("facebook/bart-base", entity_types=["person"])
    """

    model_type = "pointer-bart"
    end_index, join_index = END, JOIN

    entity_types: list[str] | tuple[str, ...] = ()
    triplet_order: str = "SET"
    average_keys: bool = True
    contextual_inputs: bool = True
    primed_decoder: bool = False
    nearest_end: bool = False
    left_to_right: bool = False
    disjoint_entities: bool = False
    type_offsets: dict[str, float] | None = None
    joins_fragments: bool = False

    def __post_init__(self, **keywords: Any) -> None:
        if self.triplet_order not in TRIPLET_ORDERS:
            raise SettingsError(f"triplet_order is {self.triplet_order!r}. Choose from {', '.join(TRIPLET_ORDERS)}.")
        self.entity_types = list(self.entity_types)
        super().__post_init__(**keywords)

    @classmethod
    def get_config_dict(cls, *arguments: Any, **keywords: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Read a plain BART checkpoint's config as one of ours."""
        values, rest = super().get_config_dict(*arguments, **keywords)
        if values.get("model_type") == "bart":
            values["model_type"] = cls.model_type
        return values, rest

    @property
    def is_ordered(self) -> bool:
        """Whether `left_to_right` applies: it needs the start to be a triplet's first symbol."""
        return self.left_to_right and self.triplet_order != "TSE"

    @property
    def first_type_index(self) -> int:
        return FIRST_POSITION + self.max_position_embeddings

    def position_index(self, position: int) -> int:
        """The output index that points at the source token at `position`."""
        return FIRST_POSITION + position

    def type_index(self, entity_type: str) -> int:
        """The output index of a type."""
        return self.first_type_index + self.entity_types.index(entity_type)
