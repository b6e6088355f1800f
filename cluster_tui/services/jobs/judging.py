"""Checking a draft against the cluster. What is certain refuses it, and the rest is a remark."""

import asyncio
import posixpath
from dataclasses import replace

from cluster_tui.batch.admission import Verdict
from cluster_tui.batch.effective import Component, EffectiveRequest
from cluster_tui.batch.paths import filled
from cluster_tui.model.files import Folder
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.session import JobSession


async def judge(session: JobSession, request: EffectiveRequest, tasks: tuple[int, ...]) -> Verdict:
    """Returns the verdict on all components. Only a job of one can be given a partition."""
    may_choose = len(request.components) == 1
    verdicts = [await _judge(session, each, may_choose=may_choose) for each in request.components]
    refusals = {field: words for verdict in verdicts for field, words in verdict.refusals.items()}
    size = session.cluster.snapshot.about.array_size
    if tasks and size is not None and tasks[-1] >= size:
        allowed = f"indexes up to {size - 1:,}" if size else "no arrays"
        refusals["array"] = f"Over the limit: this site allows {allowed} (MaxArraySize)."
    doubts = tuple(doubt for verdict in verdicts for doubt in verdict.doubts)
    return Verdict(refusals, doubts, verdicts[0].partition, verdicts[0].objection)


async def _judge(session: JobSession, component: Component, *, may_choose: bool) -> Verdict:
    submitter, admission = await session.submitter(), await session.admission()
    cluster = session.cluster
    verdict = await asyncio.to_thread(admission.judge, component, may_choose=may_choose)
    placed = admission.layouts.in_default_partition(component)
    if verdict.partition:
        placed = replace(component, partitions=(verdict.partition,))
    more = Verdict(dict(await submitter.refusals(cluster, cluster.snapshot, placed)))
    if cluster.snapshot.about.rewrites_jobs:
        more = more.as_doubtful()
    return verdict._replace(
        refusals=more.refusals | verdict.refusals, doubts=(*verdict.doubts, *more.doubts)
    )


async def check_folders(session: JobSession, draft: Draft) -> None:
    """Checks the job's folders. A scheduler finds out only at the start, with no log to say so.

    The nodes may have folders that this machine lacks, and a job that waits may get its own later.
    So only a folder in the home, or below the one that the job is submitted from, is certain.
    """
    submitter, (_, home) = await session.submitter(), await session.places()
    states = dict.fromkeys([home, "", "/dev"], Folder.WRITABLE)

    async def state_of(folder: str) -> Folder:
        if folder not in states:
            states[folder] = await session.files.folder(folder)
        return states[folder]

    if await state_of(draft.job.directory) is Folder.ABSENT:
        draft.refusals["directory"] = f"There is no folder {draft.job.directory}."
        return
    output, error = (filled(posixpath.dirname(path), {}) for path in draft.paths)
    for key, path in {
        "directory": draft.working_directory,
        "output": output,
        "error": error,
    }.items():
        if not path or "%" in path:
            continue
        folder = posixpath.normpath(path)
        is_log = key != "directory"
        while is_log and submitter.makes_log_folders and await state_of(folder) is Folder.ABSENT:
            folder = posixpath.dirname(folder)
        if (state := await state_of(folder)) is Folder.ABSENT:
            words = f"There is no folder {folder}."
        elif state is Folder.READ_ONLY and is_log:
            words = f"You cannot write its log in {folder}."
        else:
            continue
        is_shared = f"{folder}/".startswith((f"{home}/", f"{draft.job.directory}/"))
        if (
            is_shared
            and is_log
            and not (draft.effective.is_deferred or draft.job.start or draft.job.dependency)
        ):
            draft.refusals[key] = words
        else:
            draft.remarks.append(doubtful(words))
        return


def doubtful(words: str) -> str:
    return f"Doubtful, and left to the scheduler: {words}"
