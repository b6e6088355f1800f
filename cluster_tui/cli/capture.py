"""`cluster-tui capture`."""

import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from cluster_tui.cli.polling import poll_once
from cluster_tui.cli.terminal.output import remark
from cluster_tui.cli.wiring import chosen_sources
from cluster_tui.model.cluster_queries import JOBS, NODES, POLL
from cluster_tui.model.errors import InputError, UnreadableError
from cluster_tui.services.capture import (
    FORMAT,
    Manifest,
    captured_queries,
    manifest_file,
    parsed_files,
    raw_files,
    write_folder,
)
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.source import Origin
from cluster_tui.transport.saved import Recorder


def run(arguments: Namespace) -> None:
    folder: Path = arguments.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; a capture overwrites nothing")
    sources = [replace(source, run=Recorder(source.run)) for source in chosen_sources(arguments)]
    clusters = poll_once(sources, _collect)
    for cluster in clusters:
        for notice in cluster.snapshot.notices:
            remark(f"{cluster.snapshot.name}: {notice}")
    answered = [
        cluster for cluster in clusters if cluster.snapshot.readings and not cluster.gave_up
    ]
    if len(clusters) == 1:
        write_folder(folder, _files(clusters[0]))
    else:
        names = [
            re.sub(r"[^\w-]", "_", f"{position}-{cluster.snapshot.name}")
            for position, cluster in enumerate(answered, 1)
        ]
        write_folder(folder, manifest_file(Manifest(FORMAT, clusters=tuple(names))))
        for name, cluster in zip(names, answered, strict=True):
            write_folder(folder / name, _files(cluster))
    hint = "" if arguments.anonymize else "; it holds real names, unlike one with --anonymize"
    remark(f"saved; open it with --replay {folder}{hint}")


async def _collect(cluster: Cluster) -> None:
    """Asks for every list, even after a reply that cannot be parsed: a bug report needs it most."""
    try:
        await cluster.collect(POLL, {NODES, JOBS})
    except UnreadableError:
        if cluster.source.anonymizer:
            raise
    # After a reply that could not be parsed, this also asks for the rest of the poll.
    await cluster.collect(list(filter(cluster.can_answer, captured_queries())), ())


def _files(cluster: Cluster) -> dict[str, str]:
    source, snapshot = cluster.source, cluster.snapshot
    manifest = Manifest(
        FORMAT, snapshot.scheduler, snapshot.name, int(snapshot.taken_at or cluster.now())
    )
    # Only live replies are sure to be complete, and in the manifest's formats and time zone.
    if (
        source.anonymizer
        or source.origin is not Origin.LIVE
        or not isinstance(source.run, Recorder)
    ):
        return parsed_files(manifest, snapshot)
    settings = source.settings
    manifest = replace(
        manifest, gpu_resource=settings.gpu_resource, memory_resource=settings.memory_resource
    )
    return raw_files(manifest, source.run.replies)
