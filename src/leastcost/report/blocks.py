"""What a report is made of.

A plain string is a paragraph. A block with nothing in it is left out, and so is None. In sentences, users'
names stand in quotes and a config's keys in backticks. Titles, places and the cells of tables are literal.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Flag, auto
from typing import Literal

MOST_ROWS = 30


class Medium(Flag):
    TERMINAL = auto()
    ARTIFACT = auto()
    PAGE = auto()

    def only(self, *blocks: "Block | Only | None") -> "Only":
        return Only(self, blocks)


TERMINAL, ARTIFACT, PAGE = Medium


class Note(str):
    """A paragraph of small print, which the terminal leaves out."""


@dataclass(frozen=True)
class Lines:
    """Sentences, one below the other. With a `title` they stand out, as a verdict or a warning does."""

    rows: Sequence[str]
    title: str = ""
    tone: Literal["pass", "warn", "fail"] = "pass"
    most: int = MOST_ROWS
    more: int = 0


@dataclass(frozen=True)
class Table:
    """The first `text_columns` hold names, or sentences if `prose`, and the others hold figures.

    A page draws each row's value in `bars`, with those in `stressed` in colour, or tints each figure by its
    `shades`, from -1 to 1. Rows past the first `most` are only counted, with `more` that were never built.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    text_columns: int = 1
    prose: bool = False
    bars: Sequence[float | None] = ()
    stressed: Sequence[int] = range(MOST_ROWS)
    shades: Sequence[Sequence[float]] = ()
    most: int = MOST_ROWS
    more: int = 0


@dataclass(frozen=True)
class Figure:
    """`draw` takes a width and gives a data URI. `legend` pairs a mark, or a line's colour, with a name."""

    title: str
    draw: Callable[[int], str]
    legend: Sequence[tuple[str, str]] = ()
    square: bool = False


@dataclass(frozen=True)
class Place:
    """Where an input or an output is."""

    label: str
    path: str


@dataclass(frozen=True)
class Section:
    """The terminal shows only its blocks, and only a page shows the `guide` to reading them."""

    id: str
    title: str
    guide: str
    blocks: "Blocks"


@dataclass(frozen=True)
class Fold:
    """Details under a title: closed on a page, and indented in the terminal."""

    title: str
    blocks: "Blocks"


@dataclass(frozen=True)
class Only:
    """Blocks for some media alone."""

    media: Medium
    blocks: "Blocks"


Block = str | Lines | Table | Figure | Place | Section | Fold
Blocks = Sequence[Block | Only | None]


@dataclass(frozen=True)
class Report:
    """The `headline` is the result in a sentence, and `page` is where its HTML is stored, if anywhere.

    An artifact also leads to the `others`, each a name and a page.
    """

    title: str
    headline: str
    blocks: Blocks
    page: str = ""
    others: Sequence[tuple[str, str]] = ()


def warnings(found: Sequence[str]) -> Lines:
    return Lines(found, "Warning", "warn")


def shown(blocks: Blocks, medium: Medium) -> Iterator[Block]:
    """The blocks that `medium` has something to show of, cut to length."""
    for block in blocks:
        match block:
            case Only():
                yield from shown(block.blocks if medium in block.media else [], medium)
            case Section() | Fold():
                if inside := list(shown(block.blocks, medium)):
                    yield replace(block, blocks=inside)
            case Lines() | Table():
                most = min(block.most, MOST_ROWS) if medium is ARTIFACT else block.most
                if rows := block.rows[:most]:
                    yield replace(block, rows=rows, more=0)  # type: ignore[arg-type]
                if rest := len(block.rows) - len(rows) + block.more:
                    yield f"And {rest:,} more."
            case Note() | Figure() if medium is TERMINAL:
                pass
            case _ if block:
                yield block
