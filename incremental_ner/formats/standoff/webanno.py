"""WebAnno's and INCEpTION's TSV 3. A file is one document, since an entity may run across sentences."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from incremental_ner.core import DataError, Document, Entity

from ..certainty import called, no_such_field, the_labels, which_labels
from ..offsets import utf16_units
from ..reading import Reading
from ..source import Source

_TOKEN = re.compile(r"(\d+-\d+(?:\.\d+)?)\t(\d{1,12})-(\d{1,12})\t([^\t]*)\t?(.*)")
_VALUE = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")
_LONGEST_GAP = 1000


class _Token(NamedTuple):
    """The offsets count code points of the document. A part of a token has a number such as 1-3.1."""

    number: str
    start: int
    end: int
    cells: list[str]


def read_webanno(source: Source) -> Iterator[Document]:
    source.reading.formats.add("webanno")
    lines = list(source.lines())
    with source.record():
        text, tokens = _text_and_tokens(lines, source)
        with source.at("its layers"):
            column = None if source.reading.unlabelled else _column(lines, tokens, source.reading)
            entities = [] if column is None else _entities(tokens, column, source.reading)
            yield source.reading.finished(Document(text, entities, () if column is None else None, source.path.stem))


def _text_and_tokens(lines: Sequence[tuple[int, str]], source: Source) -> tuple[str, list[_Token]]:
    """The file leaves out what stood between two sentences, so that becomes spaces. It counts UTF-16 units."""
    parts, tokens, sentence, length, units = list[str](), list[_Token](), "", 0, 0
    body = (pair for pair in lines if pair[1].startswith("#Text=") or (pair[1].strip() and pair[1][0] != "#"))
    for is_text, group in groupby(body, key=lambda pair: pair[1].startswith("#Text=")):
        if is_text:
            sentence = "\n".join(_unescaped(line.removeprefix("#Text=")) for _, line in group)
            continue
        point, begin = utf16_units(sentence), None
        for number, line in group:
            if not (token := _TOKEN.fullmatch(line)):
                raise source.error(f"line {number}", "a token's line starts with its number and offsets: 1-2, 4-8.")
            if begin is None:
                begin = int(token[2])
                parts += [gap := " " * min(begin - units, _LONGEST_GAP), sentence]
                length += len(gap)
            start, end = point(int(token[2]) - begin), point(int(token[3]) - begin)
            if min(start, end) < 0 or sentence[start:end] not in (token[4], _unescaped(token[4])):
                raise source.error(f"line {number}", f"the sentence does not have {token[4]!r} at these offsets.")
            tokens.append(_Token(token[1], length + start, length + end, token[5].split("\t")))
        length, units = length + len(sentence), (begin or 0) + len(sentence.encode("utf-16-le", "replace")) // 2
    return "".join(parts), tokens


def _column(lines: Sequence[tuple[int, str]], tokens: Sequence[_Token], reading: Reading) -> int | None:
    """The span layers come first, with a column for each feature. Each is called LAYER.FEATURE."""
    layers = [line.strip().removeprefix("#T_SP=").split("|") for _, line in lines if line.startswith("#T_SP=")]
    features = [(layer, feature) for layer, *own in layers for feature in own or [""]]
    names = [f"{layer.rpartition('.')[2]}.{feature}" for layer, feature in features]
    if reading.tag_column is not None:
        if name := called(reading.tag_column, names):
            return names.index(name)
        matching = [name for name in names if called(reading.tag_column, name.split(".", 1))]
        if not matching:
            raise no_such_field("tag_column", reading.tag_column, names)
        return names.index(the_labels(matching))
    for_entities = [name for name in names if re.fullmatch(r"(?i:\w*entit\w*|ner?)\.value", name)]
    own = [n for n, (layer, name) in enumerate(features) if ".dkpro." not in layer and not re.search("[.:]", name)]
    used = [names[n] for n in own if any(label != "*" for token in tokens for label, _ in _values(token, n))]
    if not (candidates := for_entities or used or [names[n] for n in own[:1]]):
        return None
    if len(used) == 1 and for_entities and used != for_entities and not _has_values(tokens, names.index(candidates[0])):
        raise which_labels([*used, *for_entities])
    chosen = the_labels(candidates)
    reading.skip("other layers and features", len(set(used) - {chosen}))
    return names.index(chosen)


def _has_values(tokens: Sequence[_Token], column: int) -> bool:
    return any(_values(token, column) for token in tokens)


def _values(token: _Token, column: int) -> list[tuple[str, str]]:
    """Each annotation's value, and the id that it has if it is stacked or covers several tokens."""
    if column >= len(token.cells):
        raise DataError(f"the token {token.number} has fewer columns than the header declares.")
    return [] if token.cells[column] == "_" else _VALUE.findall(token.cells[column])


def _entities(tokens: Sequence[_Token], column: int, reading: Reading) -> list[Entity]:
    """An annotation that covers a part of a token may be listed on the whole token too."""
    spans: dict[tuple[str, str], dict[str, _Token]] = {}
    for token in tokens:
        for label, name in _values(token, column):
            covered = spans.setdefault((label, name or token.number), {})
            covered.pop(token.number.partition(".")[0], None)
            covered[token.number] = token
    typed = [(key[0], list(covered.values())) for key, covered in spans.items() if key[0] != "*"]
    reading.skip("spans without a type", len(spans) - len(typed))
    return [Entity(own[0].start, max(token.end for token in own), _unescaped(label)) for label, own in typed]


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: {"t": "\t", "n": "\n", "r": "\r", "f": "\f"}.get(match[1], match[1]), text)
