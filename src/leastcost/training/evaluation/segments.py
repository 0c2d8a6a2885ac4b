"""The holdout's decisions, segment by segment."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from leastcost.metrics.segments import OTHER, Segments, SegmentSums, SegmentTable, commonest, spelled
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.outcome import Decisions


def by_segment(data: Dataset, decisions: Decisions, columns: pa.Table, baseline: str) -> list[SegmentTable]:
    """`columns` has each row's segments."""
    evidence = replace(data.with_forecast(decisions.probabilities).evidence, forecast=decisions.probabilities)
    table, actions, rivals = data.table, decisions.actions, {baseline: data.table.actions.index(baseline)}
    # Unless decisions hid labels, a row without one is only missing, and says nothing of its segment.
    telling = data.has_label | (data.propensity is not None)

    def sums(rows: np.ndarray) -> SegmentSums:
        at = rows[telling[rows]]
        decided = SegmentSums.of_actions(table, actions[rows], evidence.weights[rows])
        return decided + SegmentSums.of_labels(table, evidence.take(at), actions[at], actions[at], rivals)

    def segments(column: str) -> Segments:
        names = spelled(columns[column])
        return Segments.of(np.where(pd.Index(names).isin(commonest(Counter(names))), names, OTHER), sums)

    return [segments(column).table(column, baseline) for column in columns.column_names]
