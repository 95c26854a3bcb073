"""A setting's scores over the steps, as an SVG file with a line for each row."""

from collections.abc import Sequence
from html import escape

from incremental_ner.pages.drawing import HEIGHT, LEFT, RIGHT, WIDTH, chart

from .rows import Row

LEGEND_WIDTH, LINE_HEIGHT = 280, 18


def plot(rows: Sequence[Row]) -> str:
    """Baselines and bounds are dashed."""
    drawn = chart([(row.system, [f1 / 100 for f1 in row.steps], bool(row.flags["baseline"])) for row in rows])
    setting, width, height = rows[0].setting, WIDTH + LEGEND_WIDTH, max(HEIGHT, LINE_HEIGHT * (len(rows) + 1))
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" '
        'font-size="12">',
        f"<title>{escape(setting.title)}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        _text((LEFT + RIGHT) / 2, HEIGHT - 6, f"{'Micro' if setting.is_greedy else 'Macro'}-F1 after each step"),
        *(_text(x, HEIGHT - 24, str(step)) for x, step in drawn.steps),
    ]
    for y, level in drawn.levels:
        parts += [f'<path d="M{LEFT} {y}H{RIGHT}" stroke="#ddd"/>', _text(LEFT - 6, y + 4, str(level), anchor="end")]
    for number, line in enumerate(drawn.lines, start=1):
        y, style = LINE_HEIGHT * number, f'stroke="{line.colour}" stroke-width="2"'
        style += ' stroke-dasharray="5 3"' * line.dashed
        parts += [
            f'<polyline points="{" ".join(f"{p[0]},{p[1]}" for p in line.points)}" fill="none" {style}/>',
            f'<path d="M{WIDTH} {y}h24" {style}/>',
            _text(WIDTH + 30, y + 4, line.name, anchor="start"),
        ]
    return "\n".join([*parts, "</svg>\n"])


def _text(x: float, y: float, text: str, *, anchor: str = "middle") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{escape(text)}</text>'
