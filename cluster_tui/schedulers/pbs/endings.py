"""How a job has ended. One exit status can stand for a deletion and for a kill at a limit."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from cluster_tui.model.job import JobState, Outcome
from cluster_tui.model.text import clean
from cluster_tui.schedulers.pbs import values
from cluster_tui.schedulers.tracker import exit_code

# The same negative numbers mean different things in the two dialects.
_PRO_LIMITS = {-26: "vmem", -27: "mem", -28: "cput", -29: "walltime"}
_TORQUE_LIMITS = {-10: "mem", -11: "walltime", -12: "cput"}
_SIGNALLED = 256  # this is added to the number of the signal
_TERMINATED, _KILLED = _SIGNALLED + 15, _SIGNALLED + 9
_DELETED, _FINISHED = "91", "92"  # substates, which Torque does not have
_BY_WHOM = re.compile(r"terminated by ([^@\s]+)")
_DELETED_OR_NOT = "It was killed, and Torque does not report whether by qdel or for its memory."


class Ending(NamedTuple):
    state: JobState
    outcome: Outcome = Outcome()


def status_of(fields: Mapping[str, str]) -> int | None:
    text = fields.get("Exit_status", fields.get("exit_status"))
    return None if text is None else int(text)


def deleted_by(fields: Mapping[str, str]) -> str:
    named = _BY_WHOM.search(fields.get("comment", ""))
    return clean(named[1]) if named else ""


def ending(fields: Mapping[str, str]) -> Ending:
    """Reads the record of a finished job. The state is ENDED if that does not say how."""
    if _is_orphan(fields):
        remark = "PBS deleted it, since its dependency could no longer be met"
        return Ending(JobState.CANCELLED, Outcome(remark=remark))
    status, is_torque = status_of(fields), "exit_status" in fields  # OpenPBS has a capital
    if status is None:
        return _without_a_status(fields)
    if resource := (_TORQUE_LIMITS if is_torque else _PRO_LIMITS).get(status):
        return _at_a_limit(resource)
    if fields.get("substate") == _DELETED or deleted_by(fields):
        return Ending(JobState.CANCELLED)
    if status < 0:
        remark = clean(fields.get("comment", "")) if not is_torque else ""
        return Ending(JobState.FAILED, Outcome(remark=remark or f"PBS's exit status is {status}"))
    if status in (_TERMINATED, _KILLED):
        return _killed(fields, status, is_torque=is_torque)
    code = exit_code(status, max(0, status - _SIGNALLED))
    return Ending(JobState.FAILED if code else JobState.COMPLETED, Outcome(code))


def _is_orphan(fields: Mapping[str, str]) -> bool:
    """OpenPBS calls such a job finished, though it has never begun."""
    if "deleted as result of dependency" in fields.get("comment", ""):
        return True
    is_finished = fields.get("substate") == _FINISHED and "depend" in fields
    return is_finished and status_of(fields) is None and "stime" not in fields


def _without_a_status(fields: Mapping[str, str]) -> Ending:
    """Only a deletion ends a job that has not begun. A task has its array's start, though."""
    has_begun = fields.keys() & {"stime", "start_time"}
    if fields.get("substate") == _DELETED or not has_begun:
        return Ending(JobState.CANCELLED)
    return Ending(JobState.ENDED)


def _killed(fields: Mapping[str, str], status: int, *, is_torque: bool) -> Ending:
    """Torque, and OpenPBS up to 20, end a job that is over a limit just as qdel does."""
    exceeded = next((name for name in ("walltime", "cput") if _is_over(fields, name)), "")
    memory = next((name for name in ("mem", "vmem") if _is_over(fields, name)), "")
    if exceeded:
        return _at_a_limit(exceeded)
    if not is_torque and "substate" in fields:  # that of a deletion was ruled out before
        if memory:
            return _at_a_limit(memory)
        return Ending(JobState.FAILED, Outcome(exit_code(status, status - _SIGNALLED)))
    # Torque enforces the memory of a job on several nodes. On one node, it may not.
    if memory and values.amount(fields.get("Resource_List.nodect")) > 1:
        return _at_a_limit(memory)
    if memory or _is_over(fields, "pvmem") or status == _KILLED:
        return Ending(JobState.UNKNOWN, Outcome(remark=_DELETED_OR_NOT))
    return Ending(JobState.CANCELLED)


def _is_over(fields: Mapping[str, str], resource: str) -> bool:
    read = values.size if resource.endswith("mem") else values.duration
    used = read(fields.get(f"resources_used.{resource.removeprefix('p')}"))  # p: of one process
    limit = read(fields.get(f"Resource_List.{resource}"))
    return bool(used and limit and used >= limit)


def _at_a_limit(resource: str) -> Ending:
    if resource == "walltime":
        return Ending(JobState.TIMEOUT)
    if resource == "cput":
        return Ending(JobState.FAILED, Outcome(remark="over its limit of processor time (cput)"))
    return Ending(JobState.OUT_OF_MEMORY)
