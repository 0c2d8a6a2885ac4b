"""The commented config that `leastcost init` writes."""

import re
from collections.abc import Mapping, Sequence

from leastcost.config.schema import MAX_NAME_BYTES
from leastcost.costs.names import sort_classes
from leastcost.errors import DataError

# Beyond this, a written-out table is too large to edit.
_MOST_LISTED = 12
_PLAIN = re.compile(r"[A-Za-z_][A-Za-z0-9_./-]*|-?[0-9]+")

_OTHER_KEYS = """\
# Uncomment what you need. docs/config.md describes every key.
# constants: {loss_share: 0.75}  # names for use in cost formulas
# strategy: auto                 # or plain, weights, metacost
# learner: blend                 # or boosting, logistic, forest, tree
# promote: not_worse             # or better, never
# schedule: {cron: "0 2 * * *", timezone: UTC}  # when `leastcost serve` retrains
# store: store                   # folder or URI for the model's versions
"""


def draft(
    name: str,
    data_path: str,
    label: str,
    class_counts: Mapping[str, int],
    id_column: str | None,
    exclude: Sequence[str],
    time_column: str | None = None,
    types: Mapping[str, str] | None = None,
    missing: Mapping[str, Sequence[str]] | None = None,
    entities: Sequence[str] = (),
) -> str:
    """A valid config for this data, whose costs are balanced until the user writes their own."""
    if len(class_counts) < 2:
        raise DataError(f"The label {label!r} needs at least two classes. Choose another column.")
    id_entry = f"id: {_quoted(id_column)}" if id_column else "# id: COLUMN"
    lists = {column: f"[{', '.join(map(_quoted, values))}]" for column, values in (missing or {}).items()}
    lines = [
        f"name: {_quoted(_folder_name(name))}",
        "",
        "data:",
        f"  path: {_quoted(data_path)}  # file, folder, glob or URI; relative to this file",
        f"  label: {_quoted(label)}",
        f"  {id_entry}  # copied to outputs, never a feature",
        f"  exclude: [{', '.join(map(_quoted, exclude))}]  # not features; cost formulas may still use them",
        f"  # time: {_quoted(time_column or 'COLUMN')}  # hold out the newest rows, and follow drift",
        *_entities(entities),
        "  # group: COLUMN  # keep each group on one side of every split",
        *_suggested("types", types or {}, "if the stored type misleads"),
        *_suggested("missing", lists, "if these values mean null"),
        "",
        *_costs(class_counts),
        "",
        _OTHER_KEYS,
    ]
    return "\n".join(lines)


def _entities(names: Sequence[str]) -> list[str]:
    lines = [
        f"  # entities: [{', '.join(map(_quoted, names))}]  # with `time`: learn from the past of each",
        "  # maturity: 30d  # how long a label takes to be known",
    ]
    return lines if names else []


def _suggested(key: str, by_column: Mapping[str, str], when: str) -> list[str]:
    entries = ", ".join(f"{_quoted(column)}: {value}" for column, value in by_column.items())
    return [f"  # {key}: {{{entries}}}  # {when}"] if entries else []


def _costs(class_counts: Mapping[str, int]) -> list[str]:
    classes = sort_classes(class_counts)
    lines = [
        "# Costs are action -> true class -> a number, or a formula over columns such as 0.75 * amount.",
        "# Actions need not be the classes: add one such as review. Negative costs are gains.",
        "# These are placeholders that make a mistake on a rare class dear. Replace them with your own.",
    ]
    if len(classes) > _MOST_LISTED:
        return [*lines, "costs: balanced"]
    rows = sum(class_counts.values())
    lines.append("costs:")
    for action in classes:
        lines.append(f"  {_quoted(action or '(empty)')}:  # if we decide this, and the true class is:")
        for name in classes:
            cost = 0 if name == action else rows / (len(classes) * max(class_counts[name], 1))
            lines.append(f"    {_quoted(name)}: {float(f'{cost:.3g}'):.10g}  # {class_counts[name]:,} rows")
    return lines


def _folder_name(name: str) -> str:
    printable = "".join(c if c.isprintable() and c not in "/\\" else "-" for c in name).lstrip(".")
    return printable.encode()[:MAX_NAME_BYTES].decode(errors="ignore") or "model"


def _quoted(text: str) -> str:
    """Text as a YAML scalar that reads back as the same text."""
    if _PLAIN.fullmatch(text) and text.lower() not in ("null", "true", "false"):
        return text
    escaped = (c if c.isprintable() else f"\\U{ord(c):08x}" for c in re.sub(r'(["\\])', r"\\\1", text))
    return f'"{"".join(escaped)}"'
