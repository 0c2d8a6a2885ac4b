"""One process at a time, with no lock left behind by a process that is killed.

pyarrow has no conditional write. But in each cloud a listing shows every write that came before it, so
of two processes that each write a ticket and then list, at least one sees the other and steps back.
"""

import fcntl
import logging
import os
import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from leastcost.errors import StoreError
from leastcost.io.location import Location, reaching

LEASE_SECONDS = 60.0

logger = logging.getLogger(__name__)


@dataclass
class Lease:
    """`renewed` is by the wall clock, which also runs while the machine sleeps."""

    renewed: float

    @property
    def lost(self) -> bool:
        # The margin is for a server that gives times in whole seconds, and for the commit itself.
        return time.time() - self.renewed > LEASE_SECONDS * 2 / 3


_leases: dict[Location, Lease] = {}


def lock(location: Location, holder: str) -> AbstractContextManager[None]:
    """Waits until no other process or thread holds the lock. `holder` words the wait for the log."""
    return _file_lock(location, holder) if location.is_local else _lease(location, holder)


def confirm(place: Location) -> None:
    """Before a commit: raises if this process has lost a lease on a folder that holds the place."""
    for ticket, lease in list(_leases.items()):
        covers = ticket.cloud == place.cloud and f"{place.path}/".startswith(f"{ticket.parent.path}/")
        if covers and lease.lost:
            raise StoreError(
                f"The lock on {ticket.parent} could not be renewed in time, so another run may hold it. "
                "This run stopped before it committed. Run again."
            )


def claim(folder: Location) -> bool:
    """Takes a new folder for good. Two callers never both succeed, though in a cloud both may fail."""
    if folder.is_local:
        folder.parent.make_folder()
        with reaching(folder, "write"):
            try:
                Path(folder.path).mkdir()
            except FileExistsError:
                return False
        return True
    ticket = folder / f".claim-{uuid.uuid4().hex}"
    ticket.write_bytes(b"")
    if folder.children() == [ticket]:
        return True
    ticket.delete()
    time.sleep(random.uniform(0, 0.2))
    return False


@contextmanager
def _file_lock(location: Location, holder: str) -> Iterator[None]:
    path = Path(location.path)
    with reaching(location, "lock"):
        while (file := _lock_file(path, holder)) is None:
            pass
    with file:
        try:
            yield
        finally:
            # The lock ends with the open file, whether or not its name can be removed.
            with suppress(OSError):
                path.unlink()


def _lock_file(path: Path, holder: str) -> BinaryIO | None:
    """The locked file, or None if its last holder removed it meanwhile."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        logger.warning("Waiting for %s to finish.", holder)
        fcntl.flock(file, fcntl.LOCK_EX)
    with suppress(FileNotFoundError):
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            return file
    file.close()
    return None


@contextmanager
def _lease(location: Location, holder: str) -> Iterator[None]:
    ticket = location.parent / f"{location.name}-{uuid.uuid4().hex}"
    if not (lease := _take_lease(location, ticket)):
        logger.warning("Waiting for %s to finish, or %.0f s if it was killed.", holder, LEASE_SECONDS)
        while not (lease := _take_lease(location, ticket)):
            time.sleep(random.uniform(0, LEASE_SECONDS / 10))
    released, _leases[ticket] = threading.Event(), lease

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 6) and not lease.lost:
            with suppress(StoreError):
                started = time.time()
                ticket.write_bytes(b"")
                lease.renewed = lease.renewed if lease.lost else started

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        released.set()
        renewing.join()
        del _leases[ticket]
        # A ticket that cannot be removed runs out by itself.
        with suppress(StoreError):
            ticket.delete()


def _take_lease(location: Location, ticket: Location) -> Lease | None:
    """It counts from before the ticket is written, since others may take that for expired meanwhile."""
    lease = Lease(time.time())
    ticket.write_bytes(b"")
    found = location.parent.entries()
    written = {info.path: info.mtime_ns for info in found if info.base_name.startswith(f"{location.name}-")}
    # Ages come from the server's clock alone, so the clients' clocks need not agree.
    now = written.pop(ticket.path, None)
    if now is None or any(now - then < LEASE_SECONDS * 1e9 for then in written.values()):
        ticket.delete()
        return None
    for expired in written:
        location.at(expired).delete()
    if written:
        return _take_lease(location, ticket)
    if lease.lost:
        ticket.delete()
        raise StoreError(
            f"Listing {location.parent} took too long to hold a lock there. Run again."
        ) from TimeoutError()
    return lease
