"""Whatever happens to the input, and wherever runs are killed, each input row ends with one decision."""

import os
from collections import Counter
from itertools import count

import pyarrow.parquet as pq
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from lender import loans
from stateful import killed, run_machine

from leastcost.io.location import Location
from leastcost.scoring.scheduled.arrivals import Arrivals

pytestmark = pytest.mark.slow

NAMES = st.sampled_from(["a", "b", "day=1/a", "day=1/b", "day=1/c", "day=2/a"])
WHICH = st.integers(0, 5)


class Inbox(RuleBasedStateMachine):
    """`rows` has the ids in each file. A file is `settled` while it is as a finished run last saw it."""

    def __init__(self, lender):
        super().__init__()
        self.scorer, self.folder = lender.scorer(), lender.folder
        self.rows, self.settled, self.grown, self.bin = {}, set(), set(), []
        self.ids, self.clock = count(0, 100), count(1)
        self.decided_once, self.overwritten = set(), False

    def path(self, name):
        (self.folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        return self.folder / "in" / name

    def pick(self, which, among):
        return sorted(among)[which % len(among)] if among else None

    def put(self, name, ids):
        loans(len(ids), first_id=ids[0]).to_parquet(self.path(name))
        os.utime(self.path(name), (next(self.clock),) * 2)
        self.forget(name)
        self.rows[name] = ids

    def forget(self, name):
        self.settled.discard(name)
        self.grown.discard(name)
        return self.rows.pop(name, None)

    def decisions(self):
        parts = (part for part in (self.folder / "out").rglob("part-*.parquet") if "/." not in str(part))
        return Counter(id for part in parts for id in pq.ParquetFile(part).read()["loan_id"].to_pylist())

    def score(self, overwrite):
        found = Arrivals.find(Location.of(self.folder / "in"), Location.of(self.folder / "out"), overwrite)
        self.overwritten |= overwrite
        for arrival in found.pending:
            outcome = arrival.score(self.scorer)
            assert not isinstance(outcome, Exception), outcome
        return found

    @initialize(names=st.sets(NAMES, min_size=3))
    def start(self, names):
        for name in sorted(names):
            self.write(name)
        self.run(overwrite=False)

    @rule(name=NAMES)
    def write(self, name):
        """A new file, or other rows under an old name."""
        first = next(self.ids)
        self.put(name, range(first, first + 2))

    @rule(which=WHICH)
    def append(self, which):
        """A file that is both renamed and changed between two runs would be a new one."""
        if name := self.pick(which, self.settled):
            self.put(name, range(self.rows[name].start, self.rows[name].stop + 1))
            self.grown.add(name)

    @rule(which=WHICH, new=NAMES)
    def rename(self, which, new):
        if old := self.pick(which, self.rows.keys() - self.grown - {new}):
            self.path(old).replace(self.path(new))
            self.forget(new)
            self.rows[new] = self.forget(old)

    @rule(which=WHICH)
    def touch(self, which):
        if name := self.pick(which, self.rows):
            os.utime(self.path(name), (next(self.clock),) * 2)

    @rule(which=WHICH)
    def delete(self, which):
        if name := self.pick(which, self.rows):
            self.path(name).unlink()
            self.bin += [] if name in self.grown else [self.rows[name]]
            self.forget(name)

    @rule(name=NAMES)
    def restore(self, name):
        if self.bin:
            self.put(name, self.bin.pop())

    @rule(overwrite=st.booleans())
    def run(self, overwrite):
        faults, decisions = self.score(overwrite).faults, self.decisions()
        assert all("changed after" in str(fault) and not overwrite for fault in faults)
        waiting = {name for name, ids in self.rows.items() if any(decisions[id] != 1 for id in ids)}
        assert faults or not waiting
        self.settled, self.grown = self.rows.keys() - waiting, self.grown & waiting

    @rule(overwrite=st.booleans(), moment=st.integers(1, 500))
    def run_and_die(self, overwrite, moment):
        with killed(self.folder, moment):
            self.score(overwrite)

    @invariant()
    def no_row_has_two_decisions_and_only_overwrite_takes_one_away(self):
        decisions = self.decisions()
        assert set(decisions.values()) <= {1}
        assert self.overwritten or self.decided_once <= decisions.keys()
        self.decided_once, self.overwritten = set(decisions), False

    def teardown(self):
        if self.rows:
            self.run(overwrite=True)
            assert not self.score(overwrite=False).pending


def test_each_input_row_has_exactly_one_decision(lender):
    run_machine(Inbox, lender, examples=20, steps=25)
