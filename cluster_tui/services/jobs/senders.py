"""Whether a job whose id is not known is still on its way to the scheduler."""

import fcntl
import os
import socket
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from cluster_tui.services.jobs.records import Record, Sender
from cluster_tui.services.jobs.store import Store
from cluster_tui.services.source import Source

LATE_ARRIVAL = 120
"""A busy scheduler can still accept a job this many seconds after its client has given up."""
_MOST_WEB_REQUESTS = 6  # for one submission, as on OAR with its upload


def this_sender(source: Source) -> Sender:
    requests = _MOST_WEB_REQUESTS if source.address and not source.ssh else 1
    deadline = int(time.time() + requests * source.settings.timeout) + 10
    remote = bool(source.address)
    return Sender(host=socket.gethostname(), pid=os.getpid(), deadline=deadline, remote=remote)


@contextmanager
def locked(store: Store, record: Record) -> Iterator[tuple[int, ...]]:
    """Locks the record's file, and yields its descriptor if that worked.

    sbatch inherits the lock, so others can see if it outlives this process.
    """
    with ExitStack() as stack:
        files: tuple[int, ...] = ()
        with suppress(OSError):
            if path := store.path_of(record):
                file = stack.enter_context(path.open("rb"))
                fcntl.flock(file, fcntl.LOCK_SH)
                files = (file.fileno(),)
        yield files


def stop_waiting(store: Store, record: Record, *, never_sent: bool = False) -> Record:
    """Notes that no answer is awaited any more, and returns the record as it is now."""
    record = store.current(record) or record
    if record.sender and record.sender.waits:
        deadline = int(time.time()) - (LATE_ARRIVAL if never_sent else 0)
        sender = record.sender.model_copy(update={"waits": False, "deadline": deadline})
        record = record.model_copy(update={"sender": sender})
        store.save(record)
    return record


def runs_here(record: Record) -> bool:
    """Says whether the sender is alive on this machine, and so will find the job itself."""
    if not (sender := _waiting_sender(record)) or sender.host != socket.gethostname():
        return False
    try:
        os.kill(sender.pid, 0)
    except OSError:
        return False
    return True


def is_in_flight(store: Store, record: Record) -> bool:
    """Says whether the command that submits the record's job may still be running."""
    if not (sender := _waiting_sender(record)):
        return False
    return not _can_be_watched(sender) or runs_here(record) or _is_locked(store, record)


def was_killed(store: Store, record: Record) -> bool:
    """Says whether the submitting process and its sbatch or qsub are both known to be gone."""
    sender = _waiting_sender(record)
    return sender is not None and not is_in_flight(store, record)


def last_arrival(record: Record) -> int:
    """Returns the time after which the record's job is no longer expected."""
    return (record.sender.deadline if record.sender else record.time) + LATE_ARRIVAL


def may_still_arrive(record: Record) -> bool:
    return not record.id and time.time() < last_arrival(record)


def _waiting_sender(record: Record) -> Sender | None:
    sender = record.sender
    return sender if sender and sender.waits and time.time() < sender.deadline else None


def _can_be_watched(sender: Sender) -> bool:
    return sender.host == socket.gethostname() and not sender.remote


def _is_locked(store: Store, record: Record) -> bool:
    """A file system without locks counts as locked, since a client may well be running."""
    if not (path := store.path_of(record)):
        return False
    try:
        with path.open("r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except OSError:
        return True
    return False
