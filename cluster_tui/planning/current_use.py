"""What is taken of a node now, and until when.

The node's own figures say what is taken, and the job list says until when. What the listed jobs
do not account for stays taken: until the last job that could hold it ends, or for good.
"""

from collections.abc import Sequence

from cluster_tui.model.job import Job, Share
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.node_calendar import Cause, Claim, NodeCalendar
from cluster_tui.planning.spans import FOREVER, PAST

_AT_LEAST = Share(1, 0)
_CAUSES = Cause.RUNNING, Cause.ENDLESS


class CurrentUse:
    def __init__(self, host: NodeCalendar, reservations: Sequence[Claim]) -> None:
        """`reservations` are those that have begun."""
        node = host.node
        self._host = host
        self._reservations = reservations
        # Not yet explained by a job:
        self._cores = node.cores_busy
        self._memory = node.memory_allocated or 0
        self._gpus = (
            {each.type: each.allocated + each.shared for each in node.gpus} if node.gpus else {}
        )
        # The latest end of any job; of one whose cores or memory are not told; or whose GPUs.
        self._last = self._last_unsure = self._last_unsure_gpus = 0
        self._estimated = False

    def explain(self, job: Job, share: Share, end: int) -> None:
        alone = len(job.nodes) == 1
        if not share.exact:
            share, self._estimated = _AT_LEAST, True
        told = share.memory or (job.memory or 0 if alone else 0)
        if not told and end > self._last_unsure:
            self._last_unsure = end
        memory = min(self._memory, told)
        self._cores -= share.cores
        self._memory -= memory
        gpus, gpu_type = self._gpus_of(job, share, end) if job.gpus or job.shards else (0, "")
        if job.gives_way:
            return
        if end > self._last:
            self._last = end
        start = self._end_of(job.reservation) if job.reservation else PAST
        if start < end:
            self._host.claims.append(
                Claim(
                    start, end, _cause(end), job, share.cores, memory, gpus, gpu_type, share.places
                )
            )

    def _gpus_of(self, job: Job, share: Share, end: int) -> tuple[int, str]:
        if share.gpus and not job.shards and (name := self._type_of(job, share.gpus)) is not None:
            self._gpus[name] -= share.gpus
            return share.gpus, name
        self._last_unsure_gpus = max(self._last_unsure_gpus, end)
        return 0, ""

    def _type_of(self, job: Job, gpus: int) -> str | None:
        """A job's list of types can lack some, and does not say which is on which node."""
        if len(self._gpus) == 1:
            return next(iter(self._gpus))
        told = len(job.nodes) == len(job.gpu_types) == 1
        return job.gpu_types[0] if told and self._gpus.get(job.gpu_types[0], 0) >= gpus else None

    def _end_of(self, reservation: str) -> int:
        """Until then a job inside it takes nothing more."""
        ends = (c.end for c in self._reservations if c.holder and c.holder.name == reservation)
        return next(ends, PAST)

    def claim_the_rest(self, snapshot: Snapshot) -> None:
        """What will never be free, whatever ends, is taken off the host's size."""
        host, node, reserved = self._host, self._host.node, self._reservations
        if not (
            self._cores or self._memory or node.gpus or node.cores_blocked or node.cores_booked
        ):
            return
        unlisted = self._cores > 0 and (not self._estimated or snapshot.jobs_hidden)
        last = FOREVER if unlisted or not self._last else self._last
        until, gpus_until = (
            last if unlisted else end or last for end in (self._last_unsure, self._last_unsure_gpus)
        )
        reserved_gpus = sum(claim.gpus for claim in reserved) if reserved else 0
        counted_gpus = 0
        if node.cores_booked and reserved:  # the node counts them among what is taken
            self._memory -= sum(claim.memory for claim in reserved)
            counted_gpus = reserved_gpus
        elif node.cores_booked:
            host.claims.append(Claim(PAST, FOREVER, Cause.RESERVED, None, node.cores_booked))

        if self._cores > 0 or (self._memory > 0 and self._last):
            self._remains(until, max(0, self._cores), max(0, self._memory))
        elif self._memory > 0 and host.memory:  # with no job here, the site hands out no more
            host.memory -= self._memory
        kept = node.cores_blocked - node.cores_out
        if kept > 0 and kept > (in_reservations := sum(claim.cores for claim in reserved)):
            self._remains(last, kept - in_reservations)
        for each in node.gpus:
            unknown = not node.gpu_use_known and (unlisted or self._last_unsure_gpus)
            if (left := each.total if unknown else self._gpus[each.type] - counted_gpus) > 0:
                self._remains(gpus_until, gpus=left, gpu_type=each.type)
            host.gpus[each.type] -= max(0, each.blocked - reserved_gpus)

    def _remains(
        self, end: int, cores: int = 0, memory: int = 0, gpus: int = 0, gpu_type: str = ""
    ) -> None:
        self._host.claims.append(Claim(PAST, end, _cause(end), None, cores, memory, gpus, gpu_type))


def _cause(end: int) -> Cause:
    return _CAUSES[end >= FOREVER]
