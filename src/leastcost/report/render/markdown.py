"""A report as the Markdown of a Prefect artifact."""

import re
from collections.abc import Callable
from pathlib import Path

from leastcost.report import blocks
from leastcost.report.blocks import ARTIFACT, Block, Blocks, Report, shown
from leastcost.report.words import parts

WIDTH = 700

_MARKUP = re.compile(
    r"""
    [\\`*_\[\]<>|&#~$@]
    | :(?=//) | (?<=www)\.     # would become a link
    | ^[-+=:]                  # would start a list or underline a heading
    | (?<=\d)[.)](?=\ |$)      # would end a list item's number
    """,
    re.VERBOSE | re.IGNORECASE,
)


def render(report: Report, link: Callable[[str], str] = lambda page: "") -> str:
    """`link` gives the address of a page in the store, if it has one."""
    body = list(shown([report.headline, *report.blocks], ARTIFACT))
    opening = next((at for at, block in enumerate(body) if isinstance(block, blocks.Section)), len(body))
    pages = (
        _page(*each, link(each[1])) for each in [("the full report", report.page), *report.others] if each[1]
    )
    pieces = _blocks(body[:opening]), *pages, _blocks(body[opening:])
    return "\n\n".join([f"# {_literal(report.title)}", *filter(None, pieces)])


def _page(name: str, path: str, address: str) -> str:
    """A page from a server may not link to a file, so one with no `address` is given to paste or download."""
    if address:
        return f"[Open {_literal(name)}](<{address}>)"
    if "://" in path:
        return f"For {_literal(name)}, download and open {_literal(path)}"
    return (
        f"For {_literal(name)}, paste this into the address "
        f"bar:\n\n```\n{Path(path).absolute().as_uri()}\n```"
    )


def _blocks(body: Blocks) -> str:
    return "\n\n".join(map(_block, shown(body, ARTIFACT)))


def _block(block: Block) -> str:
    match block:
        case blocks.Section() | blocks.Fold():
            level = "##" if isinstance(block, blocks.Section) else "###"
            return f"{level} {_literal(block.title)}\n\n{_blocks(block.blocks)}"
        case blocks.Lines(title=""):
            return "\n".join(f"- {_prose(row)}" for row in block.rows)
        case blocks.Lines():
            return "\n\n".join(f"**{_literal(block.title)}:** {_prose(row)}" for row in block.rows)
        case blocks.Table():
            cell = _prose if block.prose else _literal
            rule = ["---"] * len(block.header)
            rows = [map(_literal, block.header), rule, *(map(cell, row) for row in block.rows)]
            return "\n".join(f"| {' | '.join(row)} |" for row in rows)
        case blocks.Figure():
            return f"![{_literal(block.title)}]({block.draw(WIDTH)})"
        case blocks.Place():
            return _literal(f"{block.label}: {block.path}")
    return _prose(block)


def _literal(text: str) -> str:
    """On one line, and escaped so that Markdown shows it as it is."""
    return _escape(" ".join(text.split()))


def _prose(text: str) -> str:
    found = parts(" ".join(text.split()))
    return "".join(f"`{part}`" if role == "code" else _escape(part) for role, part in found)


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text)
