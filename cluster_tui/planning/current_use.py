"""What is taken of a node now, and until when.

The node's own figures say what is taken, and the job list says until when. What the listed jobs
do not account for stays taken: until the last job that could hold it ends, or for good.
"""

from collections.abc import Sequence

from cluster_tui.model.job import Job, JobState, Share
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.node_calendar import Cause, Claim, NodeCalendar
from cluster_tui.planning.spans import FOREVER, PAST

_SMALLEST_SHARE = Share(1, 0)


class CurrentUse:
    """Claims what is in use on one node: first for each job, and then whatever is left over."""

    def __init__(self, node_calendar: NodeCalendar, begun_reservations: Sequence[Claim]) -> None:
        node = node_calendar.node
        self._node_calendar = node_calendar
        self._reservations = begun_reservations
        # These amounts are in use, and no job has accounted for them yet.
        self._cores = node.cores_busy
        self._memory = node.memory_allocated or 0
        self._gpus = (
            {gpus.type: gpus.allocated + gpus.shared for gpus in node.gpus} if node.gpus else {}
        )
        # These are the latest ends of any job, of a job whose cores or memory on this node are not
        # reported, and of a job whose GPUs on this node are not.
        self._last_end = self._last_unsure_end = self._last_unsure_gpu_end = 0
        self._has_estimates = False

    def claim_for_job(self, job: Job, share: Share, end: int) -> None:
        """Claims what the job is known to hold, and takes that off the amounts in use."""
        if job.state is JobState.COMPLETING and not share.cores:
            # It has given everything back, and is only in the way of a job on the whole node.
            self._node_calendar.claims.append(Claim(PAST, end, _cause(end), job, cores=0))
            return
        if not share.exact:
            share = _SMALLEST_SHARE
            self._has_estimates = True
        reported_memory = share.memory
        if not reported_memory and len(job.nodes) == 1:
            reported_memory = job.memory or 0
        if not reported_memory and end > self._last_unsure_end:
            self._last_unsure_end = end
        memory = min(self._memory, reported_memory)
        self._cores -= share.cores
        self._memory -= memory
        gpus, gpu_type = self._take_gpus(job, share, end) if job.gpus or job.shards else (0, "")
        if job.gives_way:
            return
        if end > self._last_end:
            self._last_end = end
        # A job inside a reservation takes nothing more until the reservation ends.
        start = self._reservation_end(job.reservation) if job.reservation else PAST
        if start < end:
            cause = _cause(end)
            claim = Claim(start, end, cause, job, share.cores, memory, gpus, gpu_type, share.places)
            self._node_calendar.claims.append(claim)

    def _take_gpus(self, job: Job, share: Share, end: int) -> tuple[int, str]:
        """Takes the job's GPUs off those in use, and returns their number and type if known."""
        gpu_type = self._gpu_type(job, share.gpus) if share.gpus and not job.shards else None
        if gpu_type is None:
            self._last_unsure_gpu_end = max(self._last_unsure_gpu_end, end)
            return 0, ""
        self._gpus[gpu_type] -= share.gpus
        return share.gpus, gpu_type

    def _gpu_type(self, job: Job, gpus: int) -> str | None:
        """Returns the type of the job's GPUs on this node, or None if it is not certain.

        A job's list of types can lack some, and does not say which type is on which node.
        """
        if len(self._gpus) == 1:
            return next(iter(self._gpus))
        if len(job.nodes) == len(job.gpu_types) == 1:
            (gpu_type,) = job.gpu_types
            if self._gpus.get(gpu_type, 0) >= gpus:
                return gpu_type
        return None

    def _reservation_end(self, name: str) -> int:
        for claim in self._reservations:
            if claim.holder and claim.holder.name == name:
                return claim.end
        return PAST

    def claim_the_rest(self, snapshot: Snapshot) -> None:
        """Claims what no job has accounted for.

        What will never be free, whichever job ends, is taken off the node's size instead.
        """
        node_calendar, reservations = self._node_calendar, self._reservations
        node = node_calendar.node
        if not (
            self._cores or self._memory or node.gpus or node.cores_blocked or node.cores_booked
        ):
            return
        has_unlisted_jobs = self._cores > 0 and (not self._has_estimates or snapshot.jobs_hidden)
        if has_unlisted_jobs:
            last_end = cores_end = gpus_end = FOREVER
        else:
            last_end = self._last_end or FOREVER
            cores_end = self._last_unsure_end or last_end
            gpus_end = self._last_unsure_gpu_end or last_end
        reserved_gpus = sum(claim.gpus for claim in reservations) if reservations else 0
        already_claimed_gpus = 0
        if node.cores_booked and reservations:  # the node counts reservations as in use
            self._memory -= sum(claim.memory for claim in reservations)
            already_claimed_gpus = reserved_gpus
        elif node.cores_booked:
            claim = Claim(PAST, FOREVER, Cause.RESERVED, None, node.cores_booked)
            node_calendar.claims.append(claim)

        if self._cores > 0 or (self._memory > 0 and self._last_end):
            self._claim_until(cores_end, max(0, self._cores), max(0, self._memory))
        elif self._memory > 0 and node_calendar.memory:
            # No job holds this memory, so the site keeps it back.
            node_calendar.memory -= self._memory
        blocked_cores = node.cores_blocked - node.cores_out
        if blocked_cores > 0:
            reserved_cores = sum(claim.cores for claim in reservations)
            if blocked_cores > reserved_cores:
                self._claim_until(last_end, blocked_cores - reserved_cores)
        for gpus in node.gpus:
            if not node.gpu_use_known and (has_unlisted_jobs or self._last_unsure_gpu_end):
                unclaimed = gpus.total
            else:
                unclaimed = self._gpus[gpus.type] - already_claimed_gpus
            if unclaimed > 0:
                self._claim_until(gpus_end, gpus=unclaimed, gpu_type=gpus.type)
            node_calendar.gpus[gpus.type] -= max(0, gpus.blocked - reserved_gpus)

    def _claim_until(
        self, end: int, cores: int = 0, memory: int = 0, gpus: int = 0, gpu_type: str = ""
    ) -> None:
        claim = Claim(PAST, end, _cause(end), None, cores, memory, gpus, gpu_type)
        self._node_calendar.claims.append(claim)


def _cause(end: int) -> Cause:
    return Cause.ENDLESS if end >= FOREVER else Cause.RUNNING
