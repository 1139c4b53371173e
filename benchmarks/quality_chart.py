"""Draw the first table of docs/internals/quality.md as quality.svg, beside it."""

import re
from html import escape
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs/internals"
_WIDTH, _LEFT, _BAR_WIDTH, _TOP, _STEP = 760, 250, 440, 74, 34
_STYLE = """
text { font: 14px -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 17px; font-weight: 600 }
.note { font-size: 12.5px; fill: #59636e }
text.ours { font-weight: 600 }
rect.peer { fill: #afb8c1 }
rect.ours { fill: #0969da }
"""


def read_scores() -> list[tuple[str, float]]:
    """Each server's name, without its version, and its R@10."""
    page = (DOCS / "quality.md").read_text(encoding="utf-8")
    table = re.findall(r"(?:^\|.*\n)+", page, re.MULTILINE)[0]
    header, _, *rows = (
        [cell.strip(" *") for cell in line.split("|")] for line in table.splitlines()
    )
    column = header.index("R@10")
    return [(re.sub(r" \d[\d.]+", "", row[1]), float(row[column])) for row in rows]


def draw(scores: list[tuple[str, float]]) -> str:
    height = _TOP + _STEP * len(scores) + 14
    title = "Share of the evidence found in the top ten"
    shapes = [
        f'<rect width="{_WIDTH}" height="{height}" rx="8" fill="#fff"/>',
        f'<text class="title" x="24" y="32">{title}</text>',
        '<text class="note" x="24" y="53">LoCoMo: 1,535 questions about 5,882 turns of'
        " conversation, stored and recalled through MCP. Longer is better.</text>",
    ]
    for place, (name, score) in enumerate(sorted(scores, key=lambda entry: -entry[1])):
        kind, top = "ours" if name.startswith("byheart") else "peer", _TOP + place * _STEP
        end, line = _LEFT + _BAR_WIDTH * score, top + 17
        shapes += [
            f'<text class="{kind}" x="{_LEFT - 12}" y="{line}" text-anchor="end">'
            f"{escape(name)}</text>",
            f'<rect x="{_LEFT}" y="{top}" width="{_BAR_WIDTH}" height="24" rx="3" fill="#f0f2f4"/>',
            f'<rect class="{kind}" x="{_LEFT}" y="{top}" width="{end - _LEFT:.0f}" height="24"'
            ' rx="3"/>',
            f'<text class="{kind}" x="{end + 8:.0f}" y="{line}">{score:.0%}</text>',
        ]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}"'
    opening += f' width="{_WIDTH}" role="img"><title>{title}</title>'
    return "\n".join([opening, f"<style>{_STYLE}</style>", *shapes, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "quality.svg").write_text(draw(read_scores()), encoding="utf-8")
