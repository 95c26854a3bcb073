"""PubTator: lines for an article's title and abstract, and then a line for each mention."""

import re
from collections.abc import Iterator
from itertools import groupby

from incremental_ner.core import DataError, Document, Entity

from ..source import Source

PASSAGE = re.compile(r"([^\s|]+)\|[ta]\|(.*)")
_MENTION = re.compile(r"[^\t]+\t(\d{1,12})\t(\d{1,12})\t([^\t]*)\t([^\t]+)(?:\t.*)?")
_RELATION = re.compile(r"[^\t]+\t[^\t\d][^\t]*\t[^\t]+\t.*")


def read_pubtator(source: Source) -> Iterator[Document]:
    """Offsets count in the title and the abstract with one space between them."""
    source.reading.formats.add("pubtator")
    filled = ((number, line) for number, line in source.lines() if line.strip())
    for name, group in groupby(filled, key=lambda pair: re.split(r"[|\t]", pair[1], maxsplit=1)[0]):
        lines = list(group)
        text = " ".join(passage[2] for _, line in lines if (passage := PASSAGE.fullmatch(line)))
        entities: list[Entity] = []
        with source.record():
            for number, line in (pair for pair in lines if not PASSAGE.fullmatch(pair[1])):
                with source.at(f"line {number}"):
                    if mention := _MENTION.fullmatch(line):
                        place, types = (int(mention[1]), int(mention[2])), mention[4].split(",")
                        entities += Document(text, [Entity(*place, label, mention[3]) for label in types]).entities
                    elif _RELATION.fullmatch(line):
                        source.reading.skip("relations")
                    else:
                        raise DataError("a mention is the article's id, start, end, text and type, with tabs between.")
            with source.at(f"line {lines[0][0]}"):
                yield source.reading.finished(Document(text, entities, id=name))
