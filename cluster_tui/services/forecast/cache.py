"""What was learnt of a cluster, in a file that may be deleted. A user's processes share it."""

import fcntl
import hashlib
import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from cluster_tui.model.forecast import QueuedJob, Score
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.forecast.history import Learnt
from cluster_tui.services.jobs.folders import Folders, write_privately

_KIND, _FILE = "forecast", "learnt"
_LAYOUT = 1  # raise it when `Learnt`, the features or the network change


def _checksum(text: str) -> str:
    return hashlib.sha256(f"{_LAYOUT} {text}".encode()).hexdigest()[:16]


def _load(path: Path) -> Learnt:
    """A file that is damaged, or of another layout, counts as none."""
    with suppress(OSError):
        checksum, _, text = path.read_text(errors="replace").partition("\n")
        if checksum == _checksum(text):
            learnt = Learnt(*json.loads(text))
            jobs = tuple(QueuedJob(*job) for job in learnt.jobs)
            return learnt._replace(jobs=jobs, score=Score(*learnt.score))
    return Learnt()


class LearntCache:
    def __init__(self, cluster: Cluster) -> None:
        snapshot = cluster.snapshot
        place = snapshot.scheduler, snapshot.name, cluster.source.address, cluster.user
        name = hashlib.sha256(ascii(place).encode()).hexdigest()[:16]
        self._folders = Folders(user_cache_path("cluster-tui"), name)

    def load(self) -> Learnt:
        found = (_load(folder / _FILE) for folder in self._folders.existing(_KIND))
        return max(found, key=lambda each: each.next_fetch)

    def store(self, learnt: Learnt) -> None:
        text = json.dumps(learnt, separators=(",", ":"))
        text = f"{_checksum(text)}\n{text}"
        try:
            write_privately(self._folders.main(_KIND) / _FILE, text)
        except OSError:  # with a full home, each command would else fetch everything again
            with suppress(OSError):
                write_privately(self._folders.make_spare(_KIND) / _FILE, text)

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Yields False while another process on this machine has its turn to fetch."""
        with ExitStack() as stack:
            is_ours = True
            try:
                lock = stack.enter_context((self._folders.make_spare(_KIND) / "lock").open("a"))
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError as error:
                is_ours = not isinstance(error, BlockingIOError)
            yield is_ours
