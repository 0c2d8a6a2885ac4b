"""Under any order of arrivals, overlaps, recuts, overwrites, kills and promotions, each row has one decision
in force, no day is over its limit, and the money is what pandas makes of the outputs."""

import shutil
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from lender import TIMED, days, paid_by_hand
from stateful import killed, run_machine

from leastcost import load_model
from leastcost.columns.identity import id_order
from leastcost.config import load_config
from leastcost.decision_log import writer
from leastcost.decision_log.access import read_log

pytestmark = pytest.mark.slow

LIMIT = 4
ROWS = days(30, 2)[::10].assign(amount=1000.0, debt=lambda rows: rows["debt"] / 3 + 0.8)
CUTS = st.builds(lambda start, size: slice(start, start + size), st.integers(0, 35), st.integers(1, 25))
PLACES = st.sampled_from(["a", "b", "c"])
DEATHS = st.none() | st.tuples(st.integers(1, 250), st.sampled_from([None, writer.commit]))


@dataclass(eq=False)
class Run:
    """What one output or one call of `decide` decided, by id."""

    decisions: pd.Series
    overridden: bool = False
    record: bytes = b""


class Deployment(RuleBasedStateMachine):
    """`outputs` are by place, oldest first. `in_force` has the run whose decision stands for each id."""

    def __init__(self, lender):
        super().__init__()
        self.lender, self.names = lender, count()
        self.outputs, self.in_force, self.deleted = {}, {}, set()

    def logged(self):
        log = read_log(load_config(self.lender.path))
        tables = list(log.tables(log.head.files, ["id", "decision", "in force"]))
        if not tables:
            return pd.Series()
        rows = pa.concat_tables(tables).to_pandas().query("`in force`")
        return rows["decision"].set_axis(id_order(rows["id"].to_numpy()))

    def take_in(self, run):
        for id in run.decisions.index:
            first = self.in_force.get(id)
            if first is None or first in self.deleted or (first.overridden and not run.overridden):
                self.in_force[id] = run

    def replace(self, old, new):
        """A row that is dropped passes to its next decision, unless that needs a slot and gets none."""
        logged = self.logged()
        for id in [id for id, run in self.in_force.items() if run is old]:
            del self.in_force[id]
            heirs = [run for run in self.outputs.values() if id in run.decisions and id not in new.decisions]
            heir = min(heirs, key=lambda run: run.overridden, default=None)
            if heir and (heir.decisions[id] != "review" or id in logged):
                self.in_force[id] = heir

    def score(self, work, death, overridden=False):
        with killed(self.lender.folder, *death) if death else nullcontext():
            work()
        records = (self.lender.folder / "out").glob("[!.]*/**/_leastcost.json")
        for record in sorted(each for each in records if "/." not in str(each)):
            place, content = record.parent, record.read_bytes()
            if place in self.outputs and self.outputs[place].record == content:
                continue
            run = Run(pd.read_parquet(place).set_index("loan_id")["decision"], overridden, content)
            if old := self.outputs.pop(place, None):
                self.replace(old, run)
            self.take_in(run)
            self.outputs[place] = run
        for place in [place for place in self.outputs if not place.exists()]:
            self.deleted.add(self.outputs[place])

    @rule(cut=CUTS, death=DEATHS)
    def arrive(self, cut, death):
        self.lender.write(f"in/{next(self.names):03}.parquet", ROWS[cut])
        self.score(lambda: self.lender.score_new("in", "out/new"), death)

    @rule(cut=CUTS, place=PLACES, overridden=st.booleans(), death=DEATHS)
    def score_a_file(self, cut, place, overridden, death):
        file = self.lender.write(f"named/{next(self.names)}.parquet", ROWS[cut])
        constants = {"loss_share": 0.3} if overridden else None
        self.score(
            lambda: self.lender.score(file, f"out/{place}", True, constants=constants), death, overridden
        )

    @rule(cut=CUTS)
    def try_out(self, cut):
        self.lender.score(self.lender.write("trial.parquet", ROWS[cut]), "trial", dry_run=True)

    @rule(cut=CUTS)
    def decide(self, cut):
        self.take_in(Run(load_model(self.lender.path).decide(ROWS[cut]).set_index("loan_id")["decision"]))

    @rule(place=PLACES)
    def delete_an_output(self, place):
        shutil.rmtree(self.lender / f"out/{place}", ignore_errors=True)
        self.score(lambda: None, None)

    @rule(version=st.sampled_from(["v2", "v3"]))
    def promote(self, version):
        self.lender.store.promote(version, "By hand.")

    @rule()
    def monitor(self):
        """A row whose decision in force is in no output counts by its first there, plain runs first."""
        runs = [run for run in self.outputs.values() if run not in self.deleted]
        ranked = sorted(runs, key=lambda run: run.overridden)
        counted = {id: run for run in reversed(ranked) for id in run.decisions.index}
        counted |= {id: run for id, run in self.in_force.items() if run in runs}
        if runs:
            money, paid = self.lender.account(ROWS).money, 0
            for run in runs:
                own = run.decisions[[counted[id] is run for id in run.decisions.index]].reset_index()
                paid += paid_by_hand(ROWS, own, 0.3 if run.overridden else 0.75)
            assert (money.rows, money.realised) == (len(counted), pytest.approx(paid))

    @invariant()
    def each_row_has_one_decision_in_force_and_no_day_is_over_its_limit(self):
        logged = self.logged()
        assert logged.index.is_unique
        assert logged.to_dict() == {id: run.decisions[id] for id, run in self.in_force.items()}
        reviewed = ROWS[ROWS["loan_id"].map(logged) == "review"]
        assert (reviewed["at"].dt.date.value_counts() <= LIMIT).all()

    def teardown(self):
        self.monitor()


def test_the_log_agrees_with_a_plain_model_of_it(lender):
    for seed in (0, 1):
        lender.train(days(0, 6, seed)[::10], data=TIMED, capacity={"review": LIMIT}, capacity_per="day")
    run_machine(Deployment, lender, examples=10, steps=20)
