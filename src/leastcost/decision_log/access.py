"""Opening the log, and finding the batches that it has under a place."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from leastcost.config import Config
from leastcost.decision_log import writer
from leastcost.decision_log.outputs import digest_of, stamp_of
from leastcost.decision_log.reader import NEXT, DecisionLog, LoggedBatch
from leastcost.decision_log.upgrade.old_outputs import OldOutput, adopt
from leastcost.decision_log.upgrade.old_store import has_old_decisions, upgrade
from leastcost.errors import LeastcostError, StoreError, can_pass
from leastcost.io.location import Location
from leastcost.io.locks import lock
from leastcost.io.output import RECORD, find_outputs

ATTEMPTS = 5


@contextmanager
def locked_log(config: Config, near: Location | None = None) -> Iterator[DecisionLog]:
    """The log, for one run at a time to change and save."""
    log = DecisionLog(config, near=near)
    with lock(log.folder / ".lock", f"another run's entry in the decision log of {config.name}"):
        log = log.reread()
        if not log.head.newest:
            log = upgrade(log)
            writer.save(log, log)
        elif (log.folder / NEXT).exists():
            writer.save(log, log)
        yield log


def read_log(config: Config, near: Location | None = None) -> DecisionLog:
    """It takes no lock. Small files are read at once, since any later run may merge them."""
    log = DecisionLog(config, near=near).reread()
    if not log.head.newest and has_old_decisions(log):
        with locked_log(config, near) as log:
            pass
    for _ in range(ATTEMPTS):
        with suppress(StoreError):
            list(log.tables([file for file in log.head.files if file.small]))
            break
        log = log.reread()
    return log


@dataclass
class Found:
    """The outputs at or under a place, oldest first. A copy of one is the same batch, and is listed once.

    `refused` are those that are damaged or another model's.
    """

    log: DecisionLog
    outputs: dict[Location, LoggedBatch] = field(default_factory=dict)
    refused: dict[Location, LeastcostError] = field(default_factory=dict)


def find_batches(config: Config, place: Location, of_any_model: bool = False) -> Found:
    """The log follows an output that has moved, and takes in one that it lacks."""
    # An output is in the log before it is whole, so the listing comes first.
    stamps = {output: stamp_of(record) for output, record in find_outputs(place).items()}
    found, root = Found(read_log(config, place)), str(place.resolved())
    by_place = {(each.place, each.stamp): each for each in found.log.head.batches.values()}
    known = {o: by_place.get((root + o.path.removeprefix(place.path), stamps[o])) for o in stamps}
    digests = {o: each.digest if each else digest_of((o / RECORD).read_bytes()) for o, each in known.items()}
    if moved := [output for output in known if not known[output]]:
        _catch_up(found, {digests[each]: (each, stamps[each]) for each in reversed(moved)}, of_any_model)
    outputs = {digests[o]: o for o in sorted(known, key=lambda o: (bool(known[o]), o.path))}
    batches = found.log.head.batches.values()
    found.outputs = {outputs[each.digest]: each for each in batches if each.digest in outputs}
    return found


def _catch_up(found: Found, outputs: dict[str, tuple[Location, str]], of_any_model: bool) -> None:
    log, lacking, moved = found.log, [], {}
    by_digest = {each.digest: each for each in log.head.batches.values()}
    for digest, (output, stamp) in outputs.items():
        if batch := by_digest.get(digest):
            if log.location(batch) == output.resolved() or not log.holds(batch):
                moved[digest] = {
                    "place": str(output.resolved()),
                    "stamp": stamp,
                    "store": str(log.folder.parent),
                }
            continue
        try:
            lacking.append(OldOutput.open(log, output, of_any_model))
        except LeastcostError as error:
            if can_pass(error):
                raise
            found.refused[output] = error
    if not (lacking or moved):
        return
    try:
        with locked_log(log.config, log.near) as before:
            batches = {
                n: each.model_copy(update=moved.get(each.digest)) for n, each in before.head.batches.items()
            }
            found.log = adopt(before.changed(batches=batches), lacking)
            writer.save(found.log, before)
    except StoreError:
        # Noting a move only saves work, so a store that cannot be written to is still read.
        if lacking:
            raise
