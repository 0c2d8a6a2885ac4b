"""The tables that show a strategy's work: relabelled data, and row weights."""

from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow as pa

from leastcost.columns.values import to_frame
from leastcost.costs.table import CostTable
from leastcost.io.location import Location
from leastcost.io.output import write_parquet
from leastcost.policy.decisions import least, risks
from leastcost.training.dataset import Dataset


def relabelled(batches: Iterable[pa.Table], p: np.ndarray, costs: CostTable) -> Iterator[pa.Table]:
    """Every input column, then `relabel`, `p_<class>` and `cost_<action>`. `p` has a row for each row."""
    start = 0
    for table in batches:
        here = p[start : start + len(table)]
        start += len(table)
        risk = risks(here, costs.array(to_frame(table.select(costs.columns)), strict=False))
        codes = least(risk)
        added = {"relabel": pa.array(costs.actions).take(pa.array(codes, mask=codes < 0))}
        added |= {f"p_{name}": here[:, j] for j, name in enumerate(costs.classes)}
        added |= {f"cost_{name}": risk[:, i] for i, name in enumerate(costs.actions)}
        yield _beside(table, added)


def weight_tables(batches: Iterable[pa.Table], data: Dataset, weights: np.ndarray) -> Iterator[pa.Table]:
    """The given columns, then each row's position in the input and its weight."""
    start, positions = 0, np.asarray(data.positions)
    for table in batches:
        here = slice(start, start + len(table))
        start += len(table)
        yield _beside(table, {"row": positions[here], "weight": weights[here]})


def relabel_counts(data: Dataset, labels: np.ndarray) -> dict[str, dict[str, int]]:
    counts = np.zeros((len(data.classes), len(data.table.actions)), dtype=int)
    np.add.at(counts, (data.y, labels), 1)
    return {
        name: {action: count for action, count in zip(data.table.actions, row, strict=True) if count}
        for name, row in zip(data.table.classes, counts.tolist(), strict=True)
    }


def write_tables(file: Location, tables: Iterator[pa.Table]) -> Location:
    first = next(tables)
    write_parquet(file, first.schema, chain([first], tables))
    return file


def _beside(table: pa.Table, added: dict[str, pa.Array | np.ndarray]) -> pa.Table:
    """An input column that has one of the added names keeps its values under `input_<name>`."""
    names = table.column_names
    for position in range(len(names)):
        while names[position] in added or names.count(names[position]) > 1:
            names[position] = f"input_{names[position]}"
    columns = [pa.array(values, from_pandas=True) for values in added.values()]
    return pa.table([*table.columns, *columns], names=[*names, *added])
