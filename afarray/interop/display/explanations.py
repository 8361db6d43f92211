"""The result of `explain` as HTML."""

from __future__ import annotations

from collections import Counter

from afarray.core.explanation import Explanation
from afarray.core.methods import attached_to
from afarray.interop.display.markup import MUTED, card, code, tag


def _html(explanation: Explanation) -> str:
    """List what is not empty, and let each kernel unfold to its source."""
    sections = explanation._sections()
    body = []
    for title, entries in sections.items():
        if title == "kernels":
            lines = [
                tag("details", tag("summary", x.summary, style="cursor:pointer"), code(x.source))
                for x in explanation.kernels
            ]
        else:
            lines = [
                tag("div", entry, f" ({count} times)" if count > 1 else "")
                for entry, count in Counter(entries).items()
            ]
        if lines:
            body.append(tag("div", tag("b", f"{title}: {len(entries)}"), style="margin-top:6px"))
            body.append(tag("div", *lines, style="margin-left:16px"))
    if absent := [f"no {title}" for title, entries in sections.items() if not entries]:
        body.append(tag("div", " · ".join(absent), style=f"margin-top:6px;{MUTED}"))
    return card("What jit makes of it", [], *body)


@attached_to(Explanation)
class _Display:
    _repr_html_ = _html
