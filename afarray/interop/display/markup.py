"""The pieces of every HTML view.

A notebook that is not trusted loses scripts, style sheets and SVG, so there are only plain tags and
inline styles. Text takes the page's colour, which suits light and dark themes alike.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence

ACCENT = "#21918c"
MUTED = "opacity:0.7"
_RULE = "1px solid rgba(128,128,128,0.35)"
# Those of `html.escape`, whose module is slow to import.
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;", "'": "&#x27;"})


class Markup(str):
    """HTML. Any other string is text, and is escaped."""

    __slots__ = ()


def tag(name: str, *children: str, **attributes: str) -> Markup:
    """Return an element."""
    opening = "".join(f' {key}="{value.translate(_ESCAPES)}"' for key, value in attributes.items())
    inside = "".join(x if isinstance(x, Markup) else x.translate(_ESCAPES) for x in children)
    return Markup(f"<{name}{opening}>" + ("" if name == "img" else f"{inside}</{name}>"))


def card(title: str, facts: Iterable[str], *body: str) -> str:
    """Frame a whole view, under a line with its title and some facts."""
    heading = tag("div", tag("b", title), tag("span", *(f" · {x}" for x in facts), style=MUTED))
    style = f"padding:2px 12px;border-left:3px solid {ACCENT}"
    # The classes keep MathJax from reading the text between two dollar signs as a formula.
    ignored = {"class": "tex2jax_ignore mathjax_ignore"}
    return str(tag("div", heading, *body, style=f"{style};line-height:1.5", **ignored))


def code(text: str) -> Markup:
    """Return a block of text whose spaces and lines are kept."""
    style = "margin:6px 0;padding:0;white-space:pre;overflow:auto;max-height:24em;line-height:1.3"
    return tag("pre", text, style=style)


def table(
    header: Sequence[str], rows: Iterable[Sequence[str]], numeric: Container[int] = ()
) -> Markup:
    """Return a table, with the `numeric` columns to the right. A short row's last cell spans."""

    def row(cell: str, contents: Sequence[str]) -> Markup:
        cells = []
        for column, content in enumerate(contents):
            span = len(header) - column if column == len(contents) - 1 else 1
            side = "right" if column in numeric and span == 1 else "left"
            style = f"text-align:{side};vertical-align:top;padding:4px 10px;border-bottom:{_RULE}"
            cells.append(tag(cell, content, style=style, colspan=str(span)))
        return tag("tr", *cells)

    body = tag("tbody", *(row("td", contents) for contents in rows))
    style = "margin:6px 0;border-collapse:collapse;table-layout:auto"
    return tag("table", tag("thead", row("th", header)), body, style=style)
