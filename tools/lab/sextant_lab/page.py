"""The report as one HTML page that needs no other file. Every text is escaped here, and nowhere else."""

import base64
import io
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

GENERATOR = "Sextant report"  # every file says so, and only such a file is ever replaced
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2128; max-width: 66rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #d0d7de }
img { max-width: 100% }
div { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
td, th { padding: 0.15rem 0.5rem; text-align: right; border-bottom: 1px solid #e6e9ec; white-space: nowrap }
td:first-child, th:first-child { text-align: left; padding-left: 0 }
"""


def render(figure: Figure, extension: str) -> bytes:
    buffer = io.BytesIO()
    undated = "Date" if extension == "svg" else "CreationDate"
    figure.savefig(buffer, format=extension, metadata={undated: None, "Creator": GENERATOR})
    return buffer.getvalue()


def is_generated(file: Path) -> bool:
    """Whether the metadata of a page, an SVG or a PDF names the report as its maker."""
    marks = (f'"generator" content="{GENERATOR}"', f"<dc:title>{GENERATOR}</dc:title>", f"/Creator ({GENERATOR})")
    content = file.read_bytes()
    return any(mark.encode() in content for mark in marks)


class Page:
    def __init__(self, title: str, extension: str) -> None:
        """`extension` is that of the figures' own files."""
        self.title, self.extension = escape(title), extension
        self.parts: list[str] = []
        self.links: list[str] = []
        self.figures: dict[str, bytes] = {}

    def heading(self, text: str, level: int = 2) -> None:
        if level == 2:
            self.links.append(f'<li><a href="#part{len(self.parts)}">{escape(text)}</a></li>')
        self.parts.append(f'<h{level} id="part{len(self.parts)}">{escape(text)}</h{level}>')

    def paragraph(self, text: str, strong: bool = False) -> None:
        self.parts.append(f"<p><strong>{escape(text)}</strong></p>" if strong else f"<p>{escape(text)}</p>")

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
        def line(cells: Sequence[str], tag: str) -> str:
            return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "\n".join(line(row, "td") for row in rows)
        self.parts.append(f"<div><table>{line(headings, 'th')}\n{body}</table></div>")

    def figure(self, name: str, figure: Figure, description: str) -> None:
        """`name` is that of its file, and gets a number if it is taken."""
        unique, copies = name, 1
        while unique in self.figures:
            copies += 1
            unique = f"{name}-{copies}"
        svg = render(figure, "svg")
        self.figures[unique] = svg if self.extension == "svg" else render(figure, self.extension)
        picture = base64.b64encode(svg).decode()
        self.parts.append(f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{picture}">')

    def files(self) -> dict[Path, bytes]:
        head = (
            '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
            f'<meta name="generator" content="{GENERATOR}">'
            f"<title>{self.title}</title><style>{STYLE}</style><h1>{self.title}</h1><ul>{''.join(self.links)}</ul>"
        )
        files = {Path("figures", f"{name}.{self.extension}"): content for name, content in self.figures.items()}
        return files | {Path("index.html"): "\n".join([head, *self.parts, "</html>\n"]).encode()}
