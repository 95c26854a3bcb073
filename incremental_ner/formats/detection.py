"""Which reader a file needs."""

import re

from incremental_ner.core import DataError, option

from .source import ARROW_FILE, ARROW_STREAM, PARQUET, STANDARD_INPUT, Source
from .standoff.brat import partner
from .standoff.pubtator import PASSAGE
from .tables.conll import looks_like_conll
from .tables.sheets import looks_like_table

READER_OF_FORMAT = {
    **dict.fromkeys(["conll", "conllu"], "conll"),
    **dict.fromkeys(["jsonl", "doccano", "prodigy", "label-studio", "ner-annotator", "gliner", "token-spans"], "json"),
    **{name: name for name in ("csv", "xlsx", "parquet", "arrow", "brat", "webanno", "pubtator", "text")},
}
_READER_OF_SUFFIX = {
    **dict.fromkeys([".conll", ".conllu", ".conllup", ".iob", ".iob2", ".bio", ".bmes", ".bioes"], "conll"),
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "json"),
    **{f".{name}": name for name in ("csv", "xlsx", "parquet", "arrow", "pubtator")},
    **{".ann": "brat", ".feather": "arrow"},
}
DATA_SUFFIXES = {*_READER_OF_SUFFIX, ".txt", ".tsv"}
_ARCHIVES = {".zip", ".tar", ".tgz", ".bz2", ".xz", ".zst", ".xls", ".ods", ".docx", ".pdf", ".spacy", ".pkl"}
_BINARY = re.compile(rb"(?s)(?!\xff\xfe|\xfe\xff|\x1f\x8b)(?=.*\0).*[\1-\6]")
_JSON = re.compile(r'\s*(\[\s*)?(\{\s*"[^"\n]+"\s*:|\[\s*"[^\n]*",\s*\{)')


def reader_for(source: Source, *, plain_txt: bool = False) -> str:
    """With `plain_txt`, a .txt file or standard input is a text a line, whatever it looks like."""
    format, suffix = source.reading.format, source.suffix
    if format is not None and format not in READER_OF_FORMAT:
        raise DataError(f"There is no format called {format!r}. Choose from {', '.join(READER_OF_FORMAT)}.")
    named = READER_OF_FORMAT.get(format or "")
    if source.path == STANDARD_INPUT or source.path.is_fifo():
        if named in ("json", "conll", "webanno", "pubtator", "text") or (plain_txt and not named):
            return named or "text"
        remedy = "Give a file's name" if named else f"Name its format with {option('format')}"
        raise DataError(f"{source.name} can be read only once. {remedy}.")
    if source.head.startswith((PARQUET, ARROW_FILE, ARROW_STREAM)):
        return "parquet" if source.head.startswith(PARQUET) else "arrow"
    if (reader := _READER_OF_SUFFIX.get(suffix)) in ("xlsx", "parquet", "arrow") or named == "xlsx":
        return reader or "xlsx"
    if suffix in _ARCHIVES or (_BINARY.match(source.head) and source.reading.encoding.startswith("utf-8")):
        raise DataError(f"{source.name} is not a text file. Unpack it, or save it as CSV or JSON Lines.")
    source.check_gzip()
    start = source.start()
    if named:  # A tool's records may be a table's rows.
        return "csv" if named == "json" and suffix in (".csv", ".tsv") and not _JSON.match(start) else named
    if plain_txt and suffix == ".txt":
        return "text"
    if start.startswith("#FORMAT=WebAnno TSV 3"):
        return "webanno"
    if reader or (suffix == ".txt" and partner(source.path, ".ann")):
        return reader or "brat"
    if _JSON.match(start) or PASSAGE.match(start.lstrip()):
        return "json" if _JSON.match(start) else "pubtator"
    if looks_like_table(source):
        return "csv"
    return "conll" if looks_like_conll(start) else "csv" if suffix == ".tsv" else "text"
