"""One process at a time in a folder."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ON_WINDOWS = sys.platform == "win32"


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system frees the lock if its holder is killed."""
    if ON_WINDOWS:  # where only a file can be locked
        from filelock import FileLock

        with FileLock(folder / ".lag-router.lock").acquire(poll_interval=0.002):
            yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        fcntl.flock(descriptor, fcntl.LOCK_UN)  # closing is not enough if a child was forked
        os.close(descriptor)
