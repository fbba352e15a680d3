"""Draws throughput by size as SVG."""

import math
from collections.abc import Callable, Iterable, Iterator
from xml.sax.saxutils import escape

from .experiments import size_text
from .model import Results, Summary
from .report import Curves, curves

# Maps a value to a coordinate.
Scale = Callable[[float], float]

TITLE = "Writes and reads over tcp, by size"
WIDTH = 900
PLOT_TOP = 70
PLOT_HEIGHT = 220

# The chart paints its own background, because the page's theme may differ from the system's.
STYLE = """
text { font: 12px 'DejaVu Sans', Helvetica, Arial, sans-serif; fill: #1f2328 }
.heading { font-size: 14px; font-weight: bold }
.paper { fill: #fff } .grid { stroke: #d8dee4 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 }
  .paper { fill: #0d1117 } .grid { stroke: #30363d }
}
"""
COLOURS = ("#2f81f7", "#d97706")


def _text(x: float, y: float, content: str, anchor: str = "start", style: str = "") -> str:
    place = f'x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}"'
    return f'<text {place} class="{style}">{escape(content.replace("`", ""))}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, style: str) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" class="{style}"/>'


def _dot(x: float, y: float, series: int, radius: float = 4.5) -> str:
    """Draws a filled or hollow dot, so that the series differ in more than colour."""
    fill = "none" if series else COLOURS[series]
    paint = f'fill="{fill}" stroke="{COLOURS[series]}" stroke-width="1.5"'
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius}" {paint}/>'


def _log_scale(low: float, high: float, start: float, end: float) -> Scale:
    def place(value: float) -> float:
        share = math.log(min(max(value, low), high) / low) / math.log(high / low)
        return start + share * (end - start)

    return place


def _legend(versions: Iterable[str], y: float) -> Iterator[str]:
    for series, version in enumerate(versions):
        x = WIDTH - 240 + 120 * series
        yield _dot(x, y, series)
        yield _text(x + 10, y, f"libfabric {version}")


def _curve(points: list[tuple[float, float]], series: int) -> Iterator[str]:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    dashes = ' stroke-dasharray="5 3"' * series
    paint = f'fill="none" stroke="{COLOURS[series]}" stroke-width="1.5"{dashes}'
    yield f'<polyline points="{path}" {paint}/>'
    yield from (_dot(x, y, series, 2.5) for x, y in points)


def _sweep(
    title: str, lines: list[dict[int, Summary]], gigabytes: int, left: float, top: float
) -> Iterator[str]:
    """Plots throughput by size. The y axis is linear, because a logarithmic one hides dips."""
    right, bottom = left + WIDTH / 2 - 80, top + PLOT_HEIGHT
    x_of = _log_scale(min(lines[0]), max(lines[0]), left, right)

    def y_of(megabytes: float) -> float:
        return bottom - PLOT_HEIGHT * megabytes / 1000 / gigabytes

    yield _text(left - 25, top - 22, f"{title.capitalize()} by size, GB/s", style="heading")
    for tick in range(0, gigabytes + 1, math.ceil(gigabytes / 8)):
        yield _line(left, y_of(tick * 1000), right, y_of(tick * 1000), "grid")
        yield _text(left - 8, y_of(tick * 1000), str(tick), "end")
    for size in (8, 256, 4 << 10, 64 << 10, 1 << 20, 64 << 20):
        yield _line(x_of(size), top, x_of(size), bottom, "grid")
        yield _text(x_of(size), bottom + 14, size_text(size), "middle")
    for series, line in enumerate(lines):
        yield from _curve([(x_of(size), y_of(at.median)) for size, at in line.items()], series)


def _sweeps(columns: Curves, top: float) -> Iterator[str]:
    highest = max(at.median for line in columns.values() for at in line.values())
    for nth, title in enumerate(dict.fromkeys(title for title, _ in columns)):
        lines = [line for (name, _), line in columns.items() if name == title]
        yield from _sweep(title, lines, math.ceil(highest / 1000), 45 + nth * WIDTH / 2, top)


def draw(results: Results) -> str:
    height = PLOT_TOP + PLOT_HEIGHT + 40
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {height}">',
        f"<title>{TITLE}</title><style>{STYLE}</style>",
        f'<rect width="{WIDTH}" height="{height}" rx="6" class="paper"/>',
        *_legend(results["libfabrics"], 20),
        *_sweeps(curves(results), PLOT_TOP),
        "</svg>\n",
    ]
    return "\n".join(elements)
