"""From checked Parquet to the rows that training learns from and is measured on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from leastcost.config import Config, WeightColumn
from leastcost.costs.description import oddities
from leastcost.costs.names import encode_labels
from leastcost.costs.table import CostTable
from leastcost.data.features import Features
from leastcost.data.identity import row_keys
from leastcost.data.leakage import leakage_warnings
from leastcost.data.sample import load_rows
from leastcost.data.source import Source
from leastcost.learners.weights import checked, given_by_class
from leastcost.training.rows import Rows
from leastcost.training.split import Split, group_codes, hold_out


@dataclass(frozen=True)
class Labelled:
    """The rows in memory, as they came and as learners take them, with features learned from all of them."""

    frame: pd.DataFrame
    rows: Rows
    notes: list[str]
    warnings: list[str]

    def keys(self, config: Config) -> np.ndarray:
        return np.unique(row_keys(self.frame, config.data.id, self.rows.features.columns))


@dataclass(frozen=True)
class Halves:
    """Both under features that were learned from the training rows alone."""

    training: Rows
    held_out: Rows
    split: Split


def load_labelled(config: Config, source: Source, counts: dict[str, int]) -> Labelled:
    """`counts` has the classes to learn, with their rows in all of the data."""
    classes, totals = tuple(counts), np.array(list(counts.values()), dtype=np.float64)
    table = config.cost_table().resolve(classes, totals)
    unread = set(config.data.exclude) - {*_roles(config), *table.columns}
    columns = [name for name in source.schema.names if name not in unread]
    sample = load_rows(source, columns, config.data.label, classes, config.memory, config.seed)
    frame, positions = sample.frame, sample.positions
    y = encode_labels(frame[config.data.label], classes)
    ratio, notes = _ratio(config, classes, totals, np.bincount(y, minlength=len(classes)))
    priced, warnings = _priced(config, table, frame)
    if not priced.all():
        frame, positions, y = frame[priced].reset_index(drop=True), positions[priced], y[priced]

    features = Features.fit(frame, _not_features(config))
    column = config.weights.column if isinstance(config.weights, WeightColumn) else None
    rows = Rows(
        features,
        table,
        features.transform(frame),
        y,
        table.array(frame),
        ratio,
        groups=group_codes(frame[config.data.group]) if config.data.group else None,
        given=checked(frame[column], f"The column {column!r}") if column else None,
        positions=positions,
    )
    warnings += [*leakage_warnings(features, rows.X, y), *oddities(table, rows.costs)]
    warnings += [
        f"Column {name!r} is missing from {len(files):,} of the files, and is read as null there."
        for name, files in source.gaps(columns).items()
    ]
    if config.data.id and (repeats := int(frame[config.data.id].duplicated().sum())):
        warnings.append(
            f"The id {config.data.id!r} repeats in {repeats:,} rows. Promotion and late labels need one id "
            "for each row. If it names a customer or the like, make it `data.group`."
        )
    return Labelled(frame, rows, [*notes, *features.notes], warnings)


def halve(config: Config, labelled: Labelled) -> Halves:
    frame, rows = labelled.frame, labelled.rows
    time = frame[config.data.time] if config.data.time else None
    split = hold_out(rows.y, config.holdout, time, rows.groups, config.seed, rows.worth)
    features = Features.fit(frame[~split.held], _not_features(config))
    training, held_out = (rows.take(side).under(features, frame[side]) for side in (~split.held, split.held))
    return Halves(training, held_out, split)


def _roles(config: Config) -> list[str]:
    data = config.data
    column = config.weights.column if isinstance(config.weights, WeightColumn) else None
    return [name for name in (data.label, data.id, data.time, data.group, column) if name]


def _not_features(config: Config) -> list[str]:
    return [*_roles(config), *config.data.exclude]


def _ratio(
    config: Config, classes: tuple[str, ...], totals: np.ndarray, loaded: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    """How many real rows each loaded row of a class stands for, and notes that say why."""
    notes, real = [], totals
    if loaded.sum() < totals.sum():
        thinned = [
            f"{kept:,} of {total:,.0f} rows of {name!r}"
            for name, kept, total in zip(classes, loaded, totals, strict=True)
            if kept < total
        ]
        notes.append(
            f"The data exceeds the memory budget, so training kept {', '.join(thinned[:5])}. "
            "Probabilities and money are corrected for this. The checks covered every row."
        )
    if config.priors:
        shares = given_by_class(config.priors, classes, "priors")
        real = shares / shares.sum() * totals.sum()
        notes.append("Probabilities and money are corrected to the class shares in `priors`.")
    return real / np.maximum(loaded, 1), notes


def _priced(config: Config, table: CostTable, frame: pd.DataFrame) -> tuple[np.ndarray, list[str]]:
    """Which rows have all their costs. Training tolerates as many without as scoring does."""
    known = np.broadcast_to(~np.isnan(table.array(frame, strict=False)).any(axis=(1, 2)), len(frame))
    if 1 - known.mean() > config.checks.undecided:
        table.array(frame)
    left_out = f"{np.count_nonzero(~known):,} rows are left out, because a cost formula is null for them."
    return known, [] if known.all() else [left_out]
