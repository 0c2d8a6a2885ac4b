"""What a store had before its log: notes of outputs, and slots by batch."""

import os
from collections import Counter

import numpy as np
import pyarrow as pa
from pydantic import BaseModel

from leastcost.columns.times import periods_of
from leastcost.decision_log import schema, writer
from leastcost.decision_log.reader import DecisionLog
from leastcost.decision_log.schema import DECISION, IN_FORCE, LOCAL_TIME, numbers
from leastcost.decision_log.standing import NewBatch, Standing
from leastcost.decision_log.upgrade.old_outputs import OldOutput, adopt
from leastcost.errors import LeastcostError, can_pass
from leastcost.io.location import Location
from leastcost.io.output import find_outputs
from leastcost.io.records import read_record
from leastcost.policy.quota import LAST_PERIODS
from leastcost.store.versions import Store

FEWEST_DAYS = {"day": 1, "week": 7, "month": 28}
REMEDY = "Deleting it gives that period all its slots back."


class Claim(BaseModel, frozen=True):
    """One batch's rows in a period, how far into it the latest came, and the slots that they took."""

    rows: int
    phase: float
    taken: dict[str | None, int]


class Claims(BaseModel, frozen=True):
    claims: dict[str, Claim] = {}


def has_old_decisions(log: DecisionLog) -> bool:
    return (log.folder.parent / "capacity").exists() or bool(_old_outputs(log))


def upgrade(log: DecisionLog) -> DecisionLog:
    """The first log of a store. The old files stay as they are, and are not read again."""
    outputs = []
    for place in _old_outputs(log):
        try:
            outputs.append(OldOutput.open(log, place))
        except LeastcostError as error:
            if can_pass(error):
                raise
    return _with_other_slots(adopt(log, outputs))


def _old_outputs(log: DecisionLog) -> list[Location]:
    store, score = Store.of(log.config), log.config.score
    places = [Location.of(score.output)] if score else []
    if notes := [note for note in (store.location / "outputs").children() if not note.name.startswith(".")]:
        was = f"{store.versions()[-1].manifest.config['store']}/{log.config.name}"
        places += [log.locate(os.fsdecode(note.read_bytes()), was) for note in notes]
    return [output for place in places for output in find_outputs(place)]


def _with_other_slots(log: DecisionLog) -> DecisionLog:
    """Slots that no output accounts for, such as those of `decide`, stay taken, by rows with no id."""
    per = log.config.capacity_per
    periods = [file for file in (log.folder.parent / "capacity" / per).children() if file.name[0].isdigit()]
    logged: dict[float, Counter[str | None]] = {}
    for table in log.tables(log.head.files if periods else (), [DECISION, IN_FORCE, LOCAL_TIME]):
        starts = periods_of(numbers(table, LOCAL_TIME), per)[0]
        frame = table.to_pandas().assign(start=starts)[lambda rows: rows[IN_FORCE]]
        for start, rows in frame.groupby("start"):
            logged.setdefault(start, Counter()).update(rows[DECISION])
    decisions: list[str | None] = []
    times: list[float] = []
    for file in periods:
        start = np.datetime64(file.name.removesuffix(".json")).astype(float)
        claims, known = read_record(file, Claims, REMEDY).claims.values(), logged.get(start, Counter())
        others = [*(sum((Counter(each.taken) for each in claims), Counter[str | None]()) - known).elements()]
        if file in periods[-LAST_PERIODS:]:
            others += [None] * (sum(each.rows for each in claims) - known.total() - len(others))
        phase = min(max((each.phase for each in claims), default=0), 0.999)
        decisions, times = decisions + others, times + [start + phase * FEWEST_DAYS[per]] * len(others)
    if not times:
        return log
    none = np.zeros(len(times), np.uint64)
    columns = {schema.ID: none, schema.KEY: none, schema.OVERRIDDEN: none > 0, IN_FORCE: none == 0}
    columns |= {schema.TIME: np.array(times), LOCAL_TIME: np.array(times)}
    files = [log.files.write(pa.table(columns | {DECISION: pa.array(decisions, pa.string())}), writer.LOG)]
    return writer.add(log, files, Standing.find(log, NewBatch.written(log, files)))
