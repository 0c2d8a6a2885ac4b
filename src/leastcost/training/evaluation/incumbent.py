"""The model's decisions beside those that today's process took on the same rows."""

import numpy as np

from leastcost.policy.decisions import savings
from leastcost.training.dataset import Dataset
from leastcost.training.evaluation.records import Incumbent, Switch


def against_incumbent(
    data: Dataset, actions: np.ndarray, groups: np.ndarray | None, seed: int
) -> Incumbent | None:
    """None if it decided none of these rows. `groups` are what the bootstrap draws."""
    if data.incumbent is None or not (known := data.incumbent >= 0).any():
        return None
    rows, ours, theirs, names = data.take(known), actions[known], data.incumbent[known], data.table.actions
    evidence = rows.evidence
    our_costs, their_costs = evidence.cost(ours), evidence.cost(theirs)

    def switch(before: int, after: int) -> Switch:
        moved = (theirs == before) & (ours == after)
        return Switch(
            incumbent=names[before],
            model=names[after],
            rows=round(rows.sample_weight @ moved),
            unmeasured=round(rows.sample_weight @ (moved & (evidence.propensity == 0))),
            saved=(their_costs - our_costs) @ moved,
        )

    switches = [switch(*pair) for pair in np.unique(np.column_stack([theirs, ours])[ours != theirs], axis=0)]
    return Incumbent(
        rows=round(rows.sample_weight.sum()),
        cost=their_costs.sum(),
        model_cost=our_costs.sum(),
        savings=savings(our_costs.sum(), their_costs.sum()),
        gain=evidence.gain(ours, theirs, None if groups is None else groups[known], seed),
        switches=sorted(switches, key=lambda each: -each.rows),
    )
