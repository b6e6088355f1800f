"""Jobs from `qstat -xml -j`, which is never polled, but may be all that somebody has saved."""

from collections import Counter
from xml.etree.ElementTree import Element

from cluster_tui.model.job import Job, JobState, Outlook, Share, Wait
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean, word
from cluster_tui.schedulers import numbers
from cluster_tui.schedulers.gridengine import values
from cluster_tui.schedulers.parsing import parse_each

_WAITING = Wait(Outlook.UNKNOWN, "not started", "This listing does not tell why it waits.")
_RUNNING = 0x80 | 0x200  # JRUNNING and JTRANSFERING, as bits of JAT_status
_TOO_LATE_FOR_SECONDS = 10**11


def parse_detailed_jobs(document: Element) -> Parsed[Job]:
    """Returns one record for each job. Only the first started task of an array is read."""
    entries = [each for each in document.iter() if each.find("JB_job_number") is not None]
    return parse_each(entries, _job, "job", lambda each: each.findtext("JB_job_number", ""))


def _job(element: Element) -> Job:
    fields = {child.tag: (child.text or "").strip() for child in element}
    task = next((each for each in element.iter() if each.find("JAT_status") is not None), None)
    start = None if task is None else _moment(task.findtext("JAT_start_time"))
    instances = [] if task is None else task.findall(".//JG_qname/..")
    slots: Counter[str] = Counter()
    for instance in instances:
        host = word(instance.findtext("JG_qhostname", ""))
        slots[host] += values.whole(instance.findtext("JG_slots"))
    asked = element.findall("JB_hard_resource_list//CE_name/..")
    requests = {each.findtext("CE_name"): each.findtext("CE_stringval") for each in asked}
    limit = values.duration(requests.get("h_rt"))
    queues = (instance.findtext("JG_qname", "").partition("@")[0] for instance in instances)
    status = 0 if task is None else numbers.count(task.findtext("JAT_status", "").strip())
    is_running = bool(start or status & _RUNNING)  # older releases leave the start out
    state = JobState.RUNNING if is_running else JobState.PENDING
    return Job(
        id=str(numbers.count(fields["JB_job_number"])),
        name=clean(fields["JB_job_name"]),
        user=word(fields["JB_owner"]),
        group=word(fields.get("JB_group", "")),
        account=word(fields.get("JB_project", "")),
        state=state,
        native_state=state,
        partitions=tuple(dict.fromkeys(map(word, queues))),
        nodes=tuple(slots),
        node_count=len(slots),
        cores=slots.total() or values.whole(element.findtext("JB_pe_range//RN_min")) or 1,
        shares=tuple(Share(count, 0) for count in slots.values()),
        time_limit=limit,
        limit_known=limit is not None,
        submit=_moment(fields.get("JB_submission_time")),
        start=start,
        end=start + limit if start and limit else None,
        wait=None if is_running else _WAITING,
    )


def _moment(text: str | None) -> int | None:
    """Univa counts milliseconds. Open Cluster Scheduler counts microseconds, or writes a date."""
    if "T" in (text or ""):
        return values.moment(text, None)
    number = numbers.count((text or "0").strip(), 10**17)
    while number >= _TOO_LATE_FOR_SECONDS:
        number //= 1000
    return numbers.epoch(number)
