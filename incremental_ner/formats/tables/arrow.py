"""Parquet and Arrow files as tables. Their libraries are imported only for such a file."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from incremental_ner.core import DataError, Document
from incremental_ner.core.limits import LINE_CHARACTERS

from ..source import ARROW_FILE, PARQUET, Source
from .columns import Row
from .items import table_items

_LZ4_AND_ZSTD = (0x184D2204, 0xFD2FB528)


def read_arrow(source: Source) -> Iterator[Document | tuple[str, Any]]:
    """The file is gone through once for its size, before any of it becomes Python's objects."""
    import pyarrow as pa
    from datasets import Features

    with source.errors(pa.ArrowException, ValueError), pa.memory_map(str(source.path)) as file:
        total, (schema, batches) = 0, _open(file, source)
        for batch in batches:
            source.check_unpacked(total := total + sum(map(_bytes, batch.columns)))
            if _has_a_long_row(batch):
                raise DataError(f"{source.name} has a row of over {LINE_CHARACTERS:,} bytes. Cut it up.")
        named = b"huggingface" in (schema.metadata or {}) and not source.reading.tag_names
        features = Features.from_arrow_schema(schema) if named else None
        parts = (batch.slice(first, 64) for batch in _open(file, source)[1] for first in range(0, len(batch), 64))
        records = (with_names(record, features) for record in chain.from_iterable(p.to_pylist() for p in parts))
        rows = (Row(number, [record[name] for name in schema.names]) for number, record in enumerate(records, 1))
        yield from table_items(source, schema.names, rows)


def _open(file: Any, source: Source) -> tuple[Any, Iterator[Any]]:
    """The schema and the batches, unless the file itself says that it is too large."""
    import numpy as np
    from pyarrow import ipc, parquet

    file.seek(0)
    if source.head.startswith(PARQUET) or source.suffix == ".parquet":
        facts = (plain := parquet.ParquetFile(file)).metadata
        chunks = [facts.row_group(g).column(c) for g in range(facts.num_row_groups) for c in range(facts.num_columns)]
        source.check_unpacked(sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks))
        strings = list({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"})
        compact = parquet.ParquetFile(file, read_dictionary=strings)  # A repeated string is then held once.
        groups = range(facts.num_row_groups)
        return plain.schema_arrow, (batch for group in groups for batch in compact.read_row_group(group).to_batches())
    # A compressed buffer is its size, then a frame that starts with its codec's mark.
    words = np.frombuffer(file.read_buffer(), "<u8", file.size() // 8)
    source.check_unpacked(int(words[:-1][np.isin(words.view("<u4")[2::2], _LZ4_AND_ZSTD)].sum(dtype=float)))
    file.seek(0)
    if source.head.startswith(ARROW_FILE):
        return (whole := ipc.open_file(file)).schema, map(whole.get_batch, range(whole.num_record_batches))
    return (stream := ipc.open_stream(file)).schema, iter(stream)


def _bytes(array: Any) -> int:
    """With every repeat of a string counted."""
    from pyarrow import compute, types

    if types.is_dictionary(array.type) and re.search("string|binary", str(array.type.value_type)):
        return 8 * len(array) + (compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if not types.is_nested(array.type) or types.is_map(array.type) or types.is_union(array.type):
        return max(array.nbytes, 8 * len(array))
    return 8 * len(array) + sum(map(_bytes, array.flatten() if types.is_struct(array.type) else [array.flatten()]))


def _has_a_long_row(batch: Any) -> bool:
    if sum(map(_bytes, batch.columns)) <= LINE_CHARACTERS:
        return False
    return len(batch) == 1 or any(map(_has_a_long_row, (batch.slice(0, len(batch) // 2), batch.slice(len(batch) // 2))))


def with_names(value: Any, feature: Any) -> Any:
    """With each `ClassLabel`'s number replaced by its name. `feature` describes the value, as `datasets` does."""
    if hasattr(feature, "names") and isinstance(value, int):
        return feature.names[value] if 0 <= value < len(feature.names) else value
    if hasattr(feature, "feature") and isinstance(value, list):
        return [with_names(item, feature.feature) for item in value]
    if isinstance(feature, Mapping) and isinstance(value, Mapping):
        return {name: with_names(item, feature.get(name)) for name, item in value.items()}
    return value
