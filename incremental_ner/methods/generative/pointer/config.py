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
    """A BART config, and:

    entity_types: the types, in the order in which they were added.
    triplet_order: where the (S)tart, (E)nd and (T)ype stand in a triplet.
    average_keys: a position's key is the mean of its projected encoder state and its token's embedding, as in
        BARTNER. If false it is the projection alone (GenCNER, eq. 6).
    contextual_inputs: the decoder reads a position as its token's embedding plus that projection, and so knows
        which of two equal words it chose. If false it reads the embedding alone (eq. 2).
    primed_decoder: the decoder reads the end token before the start, as in BART's pretraining. Its first position
        is where attention rests, and ignores its input; making it point can collapse the whole decoder.
    nearest_end: an entity ends at the first token that looks like an end, not at the one that looks most like it.
        It needs the end right after the start, and so does nothing under STE.
    left_to_right: entities of all types come in the order of the text, and the next one starts at the first token
        that looks like a start. If false, old types come before new ones. It does nothing under TSE.
    disjoint_entities: no entity may share a token with one that was generated before it.
    type_offsets: by type, 0 or less. `Method.predict` drops an entity that would not have been generated with this
        added to its first symbol's logit. `generate` takes no notice.
    joins_fragments: a triplet may be followed by `join_index`, a start and an end for each further fragment of a
        discontinuous entity.

    Types are numbered after the last position that BART can have, not after the batch's longest text, so that no
    index depends on padding or changes when types are added.
    """

    model_type = "pointer-bart"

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
    def end_index(self) -> int:
        return END

    @property
    def join_index(self) -> int:
        return JOIN

    @property
    def first_type_index(self) -> int:
        return FIRST_POSITION + self.max_position_embeddings

    def position_index(self, position: int) -> int:
        """The output index that points at the source token at `position`."""
        return FIRST_POSITION + position

    def type_index(self, entity_type: str) -> int:
        """The output index of a type."""
        return self.first_type_index + self.entity_types.index(entity_type)
