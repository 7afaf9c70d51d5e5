"""Sizes, times and tables as people read them."""

import html
from collections.abc import Sequence


def format_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB"):
        if abs(count) < 1024:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1024
    return f"{count:,.1f} TiB"


def format_count(count: float) -> str:
    for letter, scale in (("G", 1e9), ("M", 1e6)):
        if count >= scale:
            return f"{count / scale:,.1f}{letter}"
    return f"{count:,.0f}"


def format_seconds(seconds: float) -> str:
    unit, scale = next(((u, s) for u, s in (("s", 1), ("ms", 1e-3)) if seconds >= s), ("us", 1e-6))
    value = seconds / scale
    return f"{value:.3g} {unit}" if value < 100 else f"{value:.0f} {unit}"


def text_table(rows: Sequence[Sequence[str]]) -> str:
    """The first column is aligned left, and the others right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(["", first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])])
        for first, *rest in rows
    )


def html_output(markup: str) -> str:
    """Wraps what a `_repr_html_` returns, so that Jupyter does not set `$1 and $2` as maths."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'  # MathJax 2, and 3 on


def html_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(cell(tag, text) for text in cells) + "</tr>"

    def cell(tag: str, text: str) -> str:
        style = ' style="text-align:left"' * (len(text) > 30)  # a sentence, not a figure
        return f"<{tag}{style}>{html.escape(text)}</{tag}>"

    head, body = row("th", header), "".join(row("td", cells) for cells in rows)
    return f'<table style="margin-left:0"><thead>{head}</thead><tbody>{body}</tbody></table>'
