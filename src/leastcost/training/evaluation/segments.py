"""The holdout's decisions, segment by segment."""

from collections import Counter

import numpy as np
import pyarrow as pa

from leastcost.metrics.segments import OTHER, Segments, SegmentTable, commonest, spelled
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import Decisions


def by_segment(data: Dataset, decisions: Decisions, columns: pa.Table, baseline: str) -> list[SegmentTable]:
    """`columns` has each row's segments."""
    known, tables = data.has_label, []
    labelled, theirs = data.take(known), decisions.take(known)
    for column in columns.column_names:
        names = spelled(columns[column])
        kept = set(commonest(Counter(names)))
        names = np.array([name if name in kept else OTHER for name in names], dtype=object)
        sums = Segments.of_actions(names, data.table, decisions.actions, data.sample_weight)
        facts = labelled.sample_weight, labelled.y, labelled.costs, theirs.probabilities
        sums += Segments.of_labels(names[known], data.table, theirs.actions, *facts)
        tables.append(sums.table(column, baseline))
    return tables
