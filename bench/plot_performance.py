#!/usr/bin/env python3
"""Draws docs/performance.svg from the first workloads in docs/performance.md, so that the two cannot disagree."""

from html import escape
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
COLOURS = ("#d9622b", "#8a93a3", "#4a5568")
LEFT, WIDTH, BAR, GAP = 190, 470, 16, 14


def first_table(text: str) -> list[list[str]]:
    rows = []
    for line in text[text.index("| workload |") :].splitlines():
        if line.startswith("|"):
            rows.append([cell.strip() for cell in line.strip("|").split("|")])
        elif rows:
            break
    return [rows[0], *rows[2:]]


def label(x: float, y: float, text: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y + BAR - 4:.0f}" text-anchor="{anchor}">{escape(text)}</text>'


def main() -> None:
    header, *rows = first_table((DOCS / "performance.md").read_text())
    parts = []
    y = GAP
    for row in rows:
        times = [(i, float(cell)) for i, cell in enumerate(row[1 : 1 + len(COLOURS)]) if cell]
        slowest = max(ms for _, ms in times)
        parts.append(label(LEFT - 10, y, row[0], "end"))
        for i, ms in times:
            length = WIDTH * ms / slowest
            parts.append(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="{BAR - 2}" fill="{COLOURS[i]}"/>')
            parts.append(label(LEFT + length + 6, y, f"{ms:g} ms, {header[1 + i]}"))
            y += BAR
        y += GAP
    size = f'width="{LEFT + WIDTH + 200}" height="{y}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    (DOCS / "performance.svg").write_text("\n".join([start, f'<rect {size} fill="white"/>', *parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
