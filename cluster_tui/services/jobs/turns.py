"""Turns, which put the reruns and the cancellations of one job in order.

Whoever wants to rerun a job notes its last turn, looks at the job's state, and then claims the
next turn. If another has claimed it meanwhile, what was seen is out of date.
"""

import socket
import time

from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.senders import last_arrival
from cluster_tui.services.jobs.store import Store

_CANCELLED = "cancelled"


def last_turn(store: Store, family: str) -> int:
    """Returns the last turn that was taken in the family.

    A record without an id may not have won its turn yet, so only its claim counts.
    """
    turn = max((record.turn for record in store.family(family) if record.id), default=0)
    while holder := store.claims.holder(_claim_name(family, turn + 1)):
        turn += 1
        if holder != _CANCELLED:
            store.refresh()  # its record was saved before the claim was made
    return turn


def take_turn(store: Store, record: Record) -> bool:
    """Claims the turn of a rerun that has been saved, and is about to be sent."""
    holder, path = record.batch, store.path_of(record)
    if path is None or path.parent != store.folder:  # other login nodes cannot see the record
        holder = f"{record.batch} {socket.gethostname()} {last_arrival(record)}"
    return store.claims.take(_claim_name(record.family, record.turn), holder)


def note_cancellation(store: Store, family: str) -> None:
    """Takes the next turn for a cancellation, so that a rerun prepared earlier loses its turn."""
    while not store.claims.take(_claim_name(family, last_turn(store, family) + 1), _CANCELLED):
        pass


def was_cancelled(store: Store, family: str, *, after: int) -> bool:
    turns = range(after + 1, last_turn(store, family) + 1)
    return any(store.claims.holder(_claim_name(family, turn)) == _CANCELLED for turn in turns)


def unseen_sender(store: Store, family: str, turn: int) -> str:
    """Returns the login node that may still be sending that turn's job without a visible record."""
    batch, *rest = (store.claims.holder(_claim_name(family, turn)) or "none").split()
    if len(rest) != 2 or any(record.batch == batch for record in store.family(family)):
        return ""
    host, deadline = rest
    is_over = not deadline.isdecimal() or time.time() > int(deadline)
    return "" if is_over or host == socket.gethostname() else host


def _claim_name(family: str, turn: int) -> str:
    return f"turn-{family}-{turn}"
