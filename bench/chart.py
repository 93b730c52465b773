"""Draws the speed of both engines as bars, in SVG."""

from __future__ import annotations

from html import escape

WIDTH, LEFT, LONGEST_BAR, TOP, BAR, GAP = 720, 90, 470, 48, 15, 12
COLORS = {"weir": "#1a6fb0", "Spark": "#a0a0a0"}


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(title: str, work: float, seconds: dict[str, tuple[float, float]]) -> str:
    """`seconds` has weir's and Spark's time for each workload, and a bar's length is `work` over that."""
    fastest = work / min(min(pair) for pair in seconds.values())
    height = TOP + len(seconds) * (2 * BAR + GAP)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" width="{WIDTH}" height="{height}" '
        'font-family="sans-serif" font-size="12" fill="#222" role="img">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(LEFT, 26, title, 'font-size="15" font-weight="bold"'),
    ]
    for row, (name, pair) in enumerate(seconds.items()):
        top = TOP + row * (2 * BAR + GAP)
        parts.append(text(LEFT - 10, top + BAR + 4, name, 'text-anchor="end" font-size="13"'))
        for place, (engine, time) in enumerate(zip(COLORS, pair)):
            y, length = top + place * BAR, work / time / fastest * LONGEST_BAR
            ratio = f" ({pair[1] / pair[0]:.0f}×)" if engine == "weir" else ""
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{length:.1f}" height="{BAR - 1}" fill="{COLORS[engine]}"/>')
            parts.append(text(LEFT + length + 6, y + BAR - 4, f"{engine} {work / time:.2f}{ratio}"))
    return "\n".join([*parts, "</svg>\n"])
