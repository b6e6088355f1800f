"""A letter and a colour for each user, as in qtop."""

import string
from collections import Counter
from itertools import groupby

from cluster_tui.model.job import JobState
from cluster_tui.model.node import Node
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.render.grid.symbols import FREE, UNAVAILABLE, Runs, Symbol
from cluster_tui.render.layout import styles

_LETTERS = string.ascii_lowercase + string.ascii_uppercase + string.digits
OTHERS = Symbol("#", styles.PLAIN, "others")
UNLISTED = Symbol("?", styles.FAINT, "job not listed")


class Owners:
    """Gives each user a letter and a colour.

    The users with the most cores choose first, and keep their letters for as long as they have
    jobs.
    """

    def __init__(self, snapshot: Snapshot, before: "Owners | None" = None) -> None:
        self.snapshot = snapshot
        self._cores: dict[str, Runs] = {}
        cores: Counter[str] = Counter()
        for job in snapshot.jobs:
            if job.state is JobState.RUNNING:
                cores[job.user] += job.cores
        ranked = [user for user, _ in cores.most_common(len(_LETTERS))]
        kept = before.symbols if before else {}
        self.symbols: dict[str, Symbol] = {user: kept[user] for user in ranked if user in kept}
        for user in ranked:
            if user not in self.symbols:
                self.symbols[user] = self._new_symbol(user)

    def _new_symbol(self, user: str) -> Symbol:
        taken = {symbol.char for symbol in self.symbols.values()}
        preferred = user[:1] + user[:1].swapcase() + user[1:] + _LETTERS
        letter = next(char for char in preferred if char in _LETTERS and char not in taken)
        style_uses = Counter(symbol.style for symbol in self.symbols.values())
        return Symbol(letter, min(styles.OWNERS, key=style_uses.__getitem__), user)

    def cores(self, node: Node) -> Runs:
        if node.name not in self._cores:
            held = [(job.user, share.cores) for job, share in self.snapshot.placement.on(node.name)]
            self._cores[node.name] = self._runs(held, min(node.cores_busy, node.cores_total))
        return self._cores[node.name]

    def in_place(self, node: Node, free: int) -> Runs:
        """Returns all of the node's cores, with each job's where the scheduler has put them."""
        runs = []
        for job_id, slots in groupby(node.slots):
            count = len(list(slots))
            if job := self.snapshot.job_by_id.get(job_id):
                runs.append((self.symbols.get(job.user, OTHERS), count))
            elif job_id:
                runs.append((UNLISTED, count))
            else:
                runs += [(FREE, min(count, free)), (UNAVAILABLE, max(0, count - free))]
                free = max(0, free - count)
        return runs

    def gpus(self, node: Node) -> Runs:
        held = [(job.user, share.gpus) for job, share in self.snapshot.placement.on(node.name)]
        return self._runs(held, node.gpus_allocated or 0)

    def estimated(self, node: Node) -> bool:
        return node.name in self.snapshot.placement.estimated_nodes

    def _runs(self, held: list[tuple[str, int]], allocated: int) -> Runs:
        """Returns a run for each user. The node's own figure overrides what its jobs add up to."""
        amounts: dict[str, int] = {}
        for user, amount in held:
            key = user if user in self.symbols else ""
            amounts[key] = amounts.get(key, 0) + amount
        runs = []
        for user in sorted(amounts, key=amounts.__getitem__, reverse=True):
            if shown := min(amounts[user], allocated):
                runs.append((self.symbols.get(user, OTHERS), shown))
                allocated -= shown
        return [*runs, (UNLISTED, allocated)] if allocated else runs
