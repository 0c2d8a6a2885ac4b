"""Changes to the log, under its lock. Each writes new files, and nothing counts until the head is saved."""

import hashlib
import os
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa

from leastcost.decision_log.files import MOST_SMALL, NO_OUTPUT, LogFile
from leastcost.decision_log.outputs import stamp_of
from leastcost.decision_log.reader import HEAD, NEXT, DecisionLog, LoggedBatch
from leastcost.decision_log.schema import BATCH, IN_FORCE
from leastcost.decision_log.standing import Standing
from leastcost.io.location import Location
from leastcost.io.locks import confirm
from leastcost.io.output import RECORD, Output, OutputRecord

# The owner of the files that are written under the log's own lock.
LOG = "log"


def owner_of(output: Location) -> str:
    """Of the files that are written under this output's lock."""
    return hashlib.sha256(os.fsencode(str(output))).hexdigest()[:16]


def add(
    log: DecisionLog, files: Sequence[LogFile], standing: Standing, batch: LoggedBatch | None = None
) -> DecisionLog:
    """The log with these files of a new batch. Without `batch`, their rows are in no output."""
    number, dry_run, batches = log.head.newest + 1, bool(batch and batch.dry_run), dict(log.head.batches)
    replaced = [batches[each] for each in standing.replaced]
    # An output that is not there any more may have been moved, so its rows stay, though not in force.
    dropped = {each.number for each in replaced if each.dry_run or (not dry_run and log.holds(each))}
    if not dry_run:
        batches |= {each.number: each.model_copy(update={"place": ""}) for each in replaced}
    gave_way = not dry_run and bool(standing.replaced or standing.flips.any())
    kept: list[LogFile | None] = [*log.head.files]
    if gave_way or dropped:
        kept = [
            _changed(log, file, standing.flips[at] & gave_way, dropped) for file, at in log.places.items()
        ]
    start = 0
    for file in files:
        later = standing.later(slice(start, start := start + file.rows)) | dry_run
        file = file.model_copy(update={"batches": {number if batch else NO_OUTPUT: 0}})
        kept.append(_not_in_force(log, file, later) if later.any() else file)
    if batch:
        batches[number] = batch.model_copy(update={"number": number})
    return log.changed(
        newest=number,
        last_change=number if gave_way else log.head.last_change,
        batches={each: batches[each] for each in batches if each not in dropped},
        files=_merged(log, [file for file in kept if file and file.rows]),
    )


def drop(log: DecisionLog, numbers: Collection[int]) -> DecisionLog:
    """The log without these batches, none of whose decisions is in force."""
    files = (_changed(log, file, np.zeros(file.rows, bool), numbers) for file in log.head.files)
    batches = {number: each for number, each in log.head.batches.items() if number not in numbers}
    return log.changed(batches=batches, files=tuple(filter(None, files)))


def commit(log: DecisionLog, output: Output, record: OutputRecord) -> DecisionLog:
    """Commits the output of the log's newest batch. Wherever a kill falls, both are whole or absent."""
    _write(log, NEXT)
    output.commit(record)
    batch = log.head.batches[log.head.newest]
    stamped = batch.model_copy(update={"stamp": stamp_of((output.location / RECORD).info())})
    return log.changed(batches=log.head.batches | {batch.number: stamped})


def save(log: DecisionLog, before: DecisionLog, *owners: str) -> None:
    """Also deletes what the log no longer names, of its own files and of those of these owners."""
    _write(log, HEAD)
    (log.folder / NEXT).delete()
    log.files.sweep([LOG, *owners], log.head.files, also=before.head.files)
    for number in before.head.batches.keys() - log.head.batches.keys():
        log.sample_file(before.head.batches[number].digest).delete()


def _write(log: DecisionLog, name: str) -> None:
    confirm(log.folder / name)
    (log.folder / name).write_bytes(log.head.model_dump_json().encode())


def _changed(log: DecisionLog, file: LogFile, flips: np.ndarray, dropped: Collection[int]) -> LogFile | None:
    if all(number in dropped for number in file.batches):
        return None
    if not (flips.any() or any(number in dropped for number in file.batches)):
        return file
    table = log.files.read(file)
    table = _with_in_force(table, table[IN_FORCE].to_numpy() ^ flips)
    return log.files.write(table.filter(~np.isin(table[BATCH], [*dropped])), LOG)


def _not_in_force(log: DecisionLog, file: LogFile, later: np.ndarray) -> LogFile | None:
    """A later decision that is in no output can never be asked for, so it is not kept."""
    table = log.files.read(file)
    table = _with_in_force(table, table[IN_FORCE].to_numpy() & ~later)
    table = table.filter(~later) if NO_OUTPUT in file.batches else table
    return log.files.write(table, LOG) if len(table) else None


def _with_in_force(table: pa.Table, in_force: np.ndarray) -> pa.Table:
    return table.set_column(table.schema.get_field_index(IN_FORCE), IN_FORCE, [in_force])


def _merged(log: DecisionLog, files: list[LogFile]) -> tuple[LogFile, ...]:
    if len(small := [file for file in files if file.small]) <= MOST_SMALL:
        return tuple(files)
    merged = [file for file in files if not file.small]
    for start in range(0, len(small), MOST_SMALL + 1):
        table = pa.concat_tables(log.tables(small[start : start + MOST_SMALL + 1]), promote_options="default")
        merged.append(log.files.write(table.combine_chunks(), LOG))
    return tuple(merged)
