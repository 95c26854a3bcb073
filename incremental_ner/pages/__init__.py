"""HTML pages in one style. A template escapes every value, and a page has no script and loads nothing."""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from incremental_ner.core.files import write_text
from incremental_ner.evaluation.evidence import MIN_EVIDENCE, TOO_FEW

from . import drawing

SUFFIXES = (".html", ".htm")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = lambda score: "" if score is None else f"{100 * score:.1f}"
    environment.globals.update(draw=drawing, min_evidence=MIN_EVIDENCE, too_few=TOO_FEW)
    page = environment.get_template(f"{template}.html.j2").render(**values)
    write_text(path, _CONTROL.sub(lambda found: ascii(found[0])[1:-1], page))
