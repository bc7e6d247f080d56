"""One writer at a time: a file lock on a disk, and a lease that expires on object storage."""

import fcntl
import logging
import os
import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hylord_dist.errors import DamagedStoreError, HylordError, UnavailableError
from hylord_dist.store.folder import Folder, RemoteFolder

log = logging.getLogger(__name__)

LOCK = ".lock"
PENDING = "pending"
LEASE_SECONDS = 60


@contextmanager
def locked(folder: Folder, wait_seconds: float) -> Iterator["Lock"]:
    """Hold the lock. Its `check` raises if it may have been lost, and so does its `put`."""
    lock = Lease(folder) if isinstance(folder, RemoteFolder) else FileLock(folder)
    deadline = time.monotonic() + wait_seconds
    if not lock.take():
        log.info(f"Waiting for another writer of {folder}")
        while not lock.take():
            if time.monotonic() >= deadline:
                raise UnavailableError(f"Another job is writing to {folder}. Run again later.")
            time.sleep(random.uniform(0.1, 0.6))
    try:
        yield lock
    except DamagedStoreError:
        # To a writer that has lost its lease, the next one's clearing up looks like damage.
        lock.check()
        raise
    finally:
        lock.release()


class FileLock:
    """The system releases it when its holder dies."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.path = Path(folder.url, LOCK)

    def take(self) -> bool:
        with self.folder.failures("lock"), suppress(FileNotFoundError):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.file = self.path.open("ab")
            with suppress(BlockingIOError, FileNotFoundError):
                fcntl.flock(self.file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                # The last holder removes the file, and a lock on a removed file excludes nobody.
                if os.path.samestat(os.fstat(self.file.fileno()), self.path.stat()):
                    return True
            self.file.close()
        return False

    def check(self) -> None:
        """A living process cannot lose a file lock."""

    def put(self, key: str, data: bytes) -> None:
        self.folder.put(key, data)

    def release(self) -> None:
        with self.file, suppress(OSError):
            self.path.unlink()
            # This only succeeds where nothing was written.
            self.path.parent.rmdir()


class Lease:
    """Each writer adds a claim and then lists them all; it holds the lease if no other is fresh.

    This needs only that a listing shows finished writes. Ages come from the server's clock.
    """

    def __init__(self, folder: RemoteFolder) -> None:
        self.folder = folder
        self.claims = folder / LOCK
        self.seconds = int(os.environ.get("HYLORD_DIST_LEASE_SECONDS", LEASE_SECONDS))
        self.claim = f"{uuid.uuid4().hex}-{self.seconds}"
        self.pending = self.claims / PENDING / self.claim
        self.released = threading.Event()

    def take(self) -> bool:
        self._renew()
        filesystem, root = self.claims.filesystem()
        for other in set(self.claims.names()) - {self.claim, PENDING}:
            with self.folder.failures("lock"), suppress(FileNotFoundError):
                now, then = (filesystem.modified(f"{root}/{name}") for name in (self.claim, other))
                if (now - then).total_seconds() <= int(other.rpartition("-")[2]):
                    self.claims.remove(self.claim)
                    return False
                self.claims.remove(other)
        leftovers = self.claims / PENDING
        for other in leftovers.names():
            self.check()
            leftovers.remove(other)
        self.renewer = threading.Thread(target=self._keep_fresh, daemon=True)
        self.renewer.start()
        return True

    def check(self) -> None:
        if not self._fresh():
            raise UnavailableError(
                f"The lease on {self.folder} could not be renewed, so nothing more was written. "
                "Run again."
            )

    def put(self, key: str, data: bytes) -> None:
        """Write by copying a pending object, which the next holder removes before it starts.

        A job that is suspended just after the check thus cannot write when it wakes.
        """
        name = uuid.uuid4().hex
        self.pending.put(name, data)
        self.check()
        (filesystem, source), (_, root) = self.pending.filesystem(), self.folder.filesystem()
        with self.folder.failures("write to"):
            filesystem.cp_file(f"{source}/{name}", f"{root}/{key}")

    def release(self) -> None:
        self.released.set()
        self.renewer.join()
        with suppress(HylordError):
            self.pending.remove()
            self.claims.remove(self.claim)

    def _fresh(self) -> bool:
        # Half the lease is kept in hand for a write that is already on its way.
        return time.time() - self.renewed < self.seconds / 2

    def _renew(self) -> None:
        started = time.time()
        self.claims.put(self.claim, b"held")
        self.renewed = started

    def _keep_fresh(self) -> None:
        while not self.released.wait(self.seconds / 10) and self._fresh():
            with suppress(HylordError):
                self._renew()


Lock = FileLock | Lease
