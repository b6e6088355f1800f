"""Jobs from `qstat -xml`, with or without -f and -r."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import tzinfo
from xml.etree.ElementTree import Element

from cluster_tui.model.command import Reply
from cluster_tui.model.job import Job, JobState, Outlook, Share, Wait
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean, word
from cluster_tui.schedulers import common, numbers
from cluster_tui.schedulers.documents import xml_grandchildren
from cluster_tui.schedulers.gridengine import values
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.parsing import parse_each

_Part = tuple[str, str | None]
"""A part is the name of a queue instance, which may be empty, and a job's slots in it."""
_Key = tuple[str | None, str | None]
"""A key is a job's number and its tasks."""
_PRIORITY_SCALE = 100_000
_ERROR = Wait(
    Outlook.NEVER,
    "in error",
    "It could not be started, and stays until it is cleared (qmod -cj) or deleted. "
    "qstat -j tells the cause.",
)
_QUEUED = Wait(
    Outlook.QUEUED, "queued", "It waits for its turn, or for a start time that it was given."
)


def qstat_records(reply: Reply) -> Iterator[Element]:
    return xml_grandchildren(reply, "job_info", needs="queue_info")


def parse_jobs(records: Iterable[Element], names: Consumables, zone: tzinfo | None) -> Parsed[Job]:
    """Parses the job list, in which a parallel job appears under each of its queue instances.

    Each job is read when it first appears, so that its XML can be dropped. A job that appears again
    is read once more at the end, when all its parts are known.
    """
    parts: dict[_Key, list[_Part]] = defaultdict(list)
    jobs: dict[_Key, Job | None] = {}

    def listings() -> Iterator[Element]:
        repeated: dict[_Key, Element] = {}
        for instance, element in _entries(records):
            parts[key := _key(element)].append((instance, element.findtext("slots")))
            if key not in jobs:
                yield element
            elif jobs[key]:
                repeated.setdefault(key, element)
        yield from repeated.values()

    def read(element: Element) -> None:
        jobs[key := _key(element)] = None  # in case it cannot be read
        jobs[key] = _job(element, parts[key], names, zone)

    parsed = parse_each(listings(), read, "job", lambda each: each.findtext("JB_job_number", ""))
    found = tuple(filter(None, jobs.values()))
    times = (job.submit or job.start or 0 for job in found)
    return Parsed(found, parsed.notices, written_at=max(times, default=0) or None)


def _key(element: Element) -> _Key:
    return element.findtext("JB_job_number"), element.findtext("tasks")


def _entries(records: Iterable[Element]) -> Iterator[tuple[str, Element]]:
    for element in records:
        if element.tag == "job_list":
            yield element.findtext("queue_name") or "", element
        elif element.tag == "Queue-List":
            yield from ((element.findtext("name", ""), job) for job in element.iter("job_list"))


def _job(element: Element, parts: list[_Part], names: Consumables, zone: tzinfo | None) -> Job:
    fields = {child.tag: child.text or "" for child in element}
    letters = fields["state"].strip()
    state = _state(letters, placed=bool(parts[0][0]))
    number = str(numbers.count(fields["JB_job_number"].strip()))
    tasks = fields.get("tasks", "").strip()
    requests = {
        child.get("name", ""): (child.text or "").strip()
        for tag in ("def_hard_request", "hard_request")
        for child in element.findall(tag)
    }
    slots: Counter[str] = Counter()
    for instance, count in parts:
        slots[word(instance.partition("@")[2])] += values.whole(count, 2**32)

    gpu, memory = names.gpu(requests), names.memory(requests)
    gpus = names.taken(gpu or "", values.number(requests.get(gpu or "")) or 0, slots.values())
    sizes = []
    if memory:
        sizes = names.taken(memory, values.size(requests[memory]) or 0, slots.values())
    waiting = state is JobState.PENDING
    if waiting:
        instances = [child.text or "" for child in element.findall("hard_req_queue")]
        is_serial = "requested_pe" not in fields and slots.total() == 1
        node_count = 1 if is_serial else 0  # a parallel job's nodes are not known yet
    else:
        instances = [name for name, _ in parts]
        node_count = len(slots)
    queues = (name.partition("@")[0] for name in instances)
    after = [clean(child.text or "") for child in element.findall("predecessor_jobs")]
    limit = values.duration(requests.get("h_rt"))
    start = None if waiting else values.moment(fields.get("JAT_start_time"), zone)
    submitted = fields.get("JB_submission_time") or fields.get("JAT_submission_time")
    return Job(
        id=clean(f"{number}.{tasks}") if tasks else number,
        array_id=word(number) if tasks else "",
        tasks=numbers.task_count(tasks) if tasks else 1,
        name=clean((fields.get("full_job_name") or fields["JB_name"]).replace("%lt;", "<")),
        user=word(fields["JB_owner"]),
        account=word(fields.get("JB_project", "")),
        state=state,
        native_state=word(letters),
        label="error" if "E" in letters else "",
        partitions=tuple(dict.fromkeys(word(name) for name in queues if name and "*" not in name)),
        nodes=() if waiting else tuple(slots),
        node_count=node_count,
        cores=slots.total(),
        memory=sum(sizes) or None,
        gpus=sum(gpus),
        shares=() if waiting else tuple(map(Share, slots.values(), gpus)),  # also when suspended
        partition_shares=() if waiting else _queue_shares(parts, sum(gpus)),
        time_limit=limit,
        limit_known=limit is not None or (not waiting and "full_job_name" in fields),
        submit=values.moment(submitted, zone),
        start=start,
        end=start + limit if start and limit else None,
        priority=round((values.number(fields.get("JAT_prio")) or 0) * _PRIORITY_SCALE),
        wait=_wait(letters, dependent=bool(after)) if waiting else None,
        dependency=", ".join(after),
    )


def _queue_shares(parts: list[_Part], gpus: int) -> tuple[Share, ...]:
    """Returns a running job's part in each queue, if it spans several. GPUs follow the slots."""
    if len(parts) == 1:
        return ()
    slots: Counter[str] = Counter()
    for instance, count in parts:
        slots[instance.partition("@")[0]] += values.whole(count, 2**32)
    if len(slots) == 1 or not slots.total():
        return ()
    return tuple(Share(count, round(gpus * count / slots.total())) for count in slots.values())


def _state(letters: str, *, placed: bool) -> JobState:
    """Reads the state's letters. The `state` attribute would call a suspended job running."""
    if "q" in letters or "w" in letters or not placed:
        return JobState.PENDING
    if set(letters) & set("sSTN"):
        return JobState.SUSPENDED
    return JobState.RUNNING  # also while being deleted: it holds its slots until the host answers


def _wait(letters: str, *, dependent: bool) -> Wait:
    if "E" in letters:
        return _ERROR
    if "h" in letters:
        return common.DEPENDENT if dependent else common.HELD
    return _QUEUED
