"""A report for the terminal."""

from textwrap import indent

from leastcost.report.blocks import TERMINAL, Block, Blocks, Fold, Lines, Place, Report, Section, Table, shown


def render(report: Report) -> str:
    page = Place("Report", report.page) if report.page else None
    return _blocks([report.headline, *report.blocks, page])


def _blocks(blocks: Blocks, between: str = "\n\n") -> str:
    return between.join(map(_block, shown(blocks, TERMINAL)))


def _block(block: Block) -> str:
    match block:
        case Section():
            return _blocks(block.blocks)
        case Fold():
            return _line(block.title) + "\n" + indent(_blocks(block.blocks, "\n"), "  ")
        case Lines():
            return "\n".join(_line(f"{block.title}: {row}" if block.title else row) for row in block.rows)
        case Table():
            return _table(block)
        case Place():
            return _line(f"{block.label}: {block.path}")
    return _line(str(block))


def _table(table: Table) -> str:
    rows = [list(map(_line, row)) for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    layout = [f"{{:{'<' if at < table.text_columns else '>'}{width}}}" for at, width in enumerate(widths)]
    return "\n".join("  ".join(["", *layout]).format(*row).rstrip() for row in rows)


def _line(text: str) -> str:
    """A line break in a user's text must not start a line of the report."""
    return text.replace("\n", " ")
