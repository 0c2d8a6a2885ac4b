"""One process at a time, with no lock left behind by a process that is killed.

pyarrow has no conditional write for S3. But an S3 listing shows every write that came before it, so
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
from pathlib import Path
from typing import BinaryIO

from pyarrow.fs import FileSelector

from leastcost.data.location import Location, reaching
from leastcost.errors import StoreError

LEASE_SECONDS = 30.0

logger = logging.getLogger(__name__)


def lock(location: Location, holder: str) -> AbstractContextManager[None]:
    """Waits until no other process or thread holds the lock. `holder` words the wait for the log."""
    return _file_lock(location, holder) if location.is_local else _lease(location, holder)


def claim(folder: Location) -> bool:
    """Takes a new folder for good. Two callers never both succeed, though on S3 both may fail."""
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
            path.unlink(missing_ok=True)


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
    if not _take_lease(location, ticket):
        logger.warning("Waiting for %s to finish, or %.0f s if it was killed.", holder, LEASE_SECONDS)
        while not _take_lease(location, ticket):
            time.sleep(random.uniform(0, LEASE_SECONDS / 10))
    released = threading.Event()

    def renew() -> None:
        while not released.wait(LEASE_SECONDS / 6):
            with suppress(StoreError):
                ticket.write_bytes(b"")

    renewing = threading.Thread(target=renew, daemon=True)
    renewing.start()
    try:
        yield
    finally:
        released.set()
        renewing.join()
        # A ticket that cannot be removed runs out by itself.
        with suppress(StoreError):
            ticket.delete()


def _take_lease(location: Location, ticket: Location) -> bool:
    ticket.write_bytes(b"")
    with reaching(location, "lock"):
        found = location.fs.get_file_info(FileSelector(location.parent.path))
    written = {info.path: info.mtime_ns for info in found if info.base_name.startswith(f"{location.name}-")}
    # Ages come from the server's clock alone, so the clients' clocks need not agree.
    now = written.pop(ticket.path, None)
    if now is None or any(now - then < LEASE_SECONDS * 1e9 for then in written.values()):
        ticket.delete()
        return False
    for expired in written:
        location.at(expired).delete()
    return True
