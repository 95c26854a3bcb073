"""Geometry and colours for the template: charts' lines, the heat map's shades, and highlighted text."""

from collections.abc import Mapping, Sequence
from colorsys import hls_to_rgb
from dataclasses import dataclass
from itertools import pairwise

from incremental_ner.core import Entity

WIDTH, HEIGHT = 520, 260
LEFT, TOP, RIGHT, BOTTOM = 40, 10, 500, 220


@dataclass(frozen=True)
class Line:
    """points: (x, y, step, score). segments: (x, y, x, y) between neighbouring steps; a gap is left open."""

    name: str
    colour: str
    dashed: bool
    points: list[tuple[float, float, int, float]]
    segments: list[tuple[float, float, float, float]]


@dataclass(frozen=True)
class Chart:
    lines: list[Line]
    steps: list[tuple[float, int]]
    levels: list[tuple[float, int]]


def hue(number: int) -> int:
    """The golden angle keeps neighbours apart, however many there are."""
    return round(210 + 137.5 * number) % 360


def chart(series: Sequence[tuple[str, Sequence[float | None], bool]]) -> Chart:
    """Each of `series` is a name, a score or None for each step, and whether the line is dashed."""
    count = max((len(scores) for _, scores, _ in series), default=1)
    places = [round(LEFT + (RIGHT - LEFT) * (step + 0.5) / count, 1) for step in range(count)]
    lines = []
    for number, (name, scores, dashed) in enumerate(series):
        points = [(places[n], _height(score), n + 1, score) for n, score in enumerate(scores) if score is not None]
        segments = [(a[0], a[1], b[0], b[1]) for a, b in pairwise(points) if b[2] == a[2] + 1]
        lines.append(Line(name, _colour(number), dashed, points, segments))
    steps = [(x, step + 1) for step, x in enumerate(places)][:: count // 21 + 1]
    return Chart(lines, steps, [(_height(level / 100), level) for level in range(0, 101, 20)])


def shade(score: float) -> str:
    """CSS for a cell of the heat map: darker is better."""
    return f"background:hsl(210 60% {97 - 65 * score**2:.0f}%);color:{'#fff' if score > 0.85 else '#111'}"


def highlighted(
    text: str, entities: Sequence[Entity], others: Sequence[Entity], hues: Mapping[str, int]
) -> list[tuple[str, int | None, bool, list[str]]]:
    """The text in pieces, each with its entity's hue if any, whether `others` lack that, and the types that end."""
    same = {other.key for other in others}
    pieces = [(start, end, e) for e in entities for start, end in e.pieces]
    pieces.sort(key=lambda piece: piece[1] - piece[0])
    parts = []
    for start, end in pairwise(sorted({0, len(text), *(edge for piece in pieces for edge in piece[:2])})):
        around = [(stop, entity) for begin, stop, entity in pieces if begin <= start and end <= stop]
        differs = any(e.key not in same for _, e in around)
        ending = [entity.label for stop, entity in around if stop == end]
        parts.append((text[start:end], hues[around[0][1].label] if around else None, differs, ending))
    return parts


def _colour(number: int) -> str:
    """In hexadecimal, because converters that follow SVG 1.1 do not know hsl()."""
    return "#" + bytes(round(255 * part) for part in hls_to_rgb(hue(number) / 360, 0.42, 0.65)).hex()


def _height(score: float) -> float:
    return round(BOTTOM - (BOTTOM - TOP) * score, 1)
