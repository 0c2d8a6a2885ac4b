"""Laying out plain text."""

from collections.abc import Iterable, Sequence
from typing import Any


def table(header: Sequence[str], rows: Sequence[Sequence[Any]], text_columns: int = 1) -> str:
    """The first `text_columns` are aligned left, and the rest, which hold numbers, right."""
    lines = [list(map(str, line)) for line in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    layout = "  ".join(f"{{:{'<' if at < text_columns else '>'}{width}}}" for at, width in enumerate(widths))
    return "\n".join(f"  {layout.format(*line)}".rstrip() for line in lines)


def warnings(found: Iterable[str]) -> str:
    return "\n".join(f"Warning: {warning}" for warning in found)


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(filter(None, blocks))
