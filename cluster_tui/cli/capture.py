"""`cluster-tui capture`."""

import re
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from cluster_tui.cli.polling import poll_once
from cluster_tui.cli.terminal.output import remark
from cluster_tui.cli.wiring import chosen_sources
from cluster_tui.model.errors import InputError, UnreadableError
from cluster_tui.model.snapshot import Part
from cluster_tui.services.capture import (
    FORMAT,
    Manifest,
    manifest_file,
    parsed_files,
    raw_files,
    write_folder,
)
from cluster_tui.services.collector import Collector
from cluster_tui.services.source import Origin
from cluster_tui.transport.recorder import Recorder

_PARTS = set(Part) - {Part.GROUPS}


def run(arguments: Namespace) -> None:
    folder: Path = arguments.folder
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder; a capture overwrites nothing")
    sources = [replace(source, run=Recorder(source.run)) for source in chosen_sources(arguments)]
    collectors = poll_once(sources, _collect)
    for collector in collectors:
        for notice in collector.snapshot.notices:
            remark(f"{collector.snapshot.name}: {notice}")
    answered = [each for each in collectors if each.snapshot.readings and not each.gave_up]
    if len(collectors) == 1:
        write_folder(folder, _files(collectors[0]))
    else:
        names = [
            re.sub(r"[^\w-]", "_", f"{i}-{each.snapshot.name}")
            for i, each in enumerate(answered, 1)
        ]
        write_folder(folder, manifest_file(Manifest(FORMAT, clusters=tuple(names))))
        for name, collector in zip(names, answered, strict=True):
            write_folder(folder / name, _files(collector))
    hint = "" if arguments.anonymize else "; it holds real names, unlike one with --anonymize"
    remark(f"saved; open it with --replay {folder}{hint}")


async def _collect(collector: Collector) -> None:
    """A reply that cannot be parsed is what a bug report needs most."""
    try:
        await collector.collect(_PARTS, {Part.NODES, Part.JOBS})
    except UnreadableError:
        if collector.source.anonymizer:
            raise
        await collector.collect(_PARTS, ())


def _files(collector: Collector) -> dict[str, str]:
    source, snapshot = collector.source, collector.snapshot
    manifest = Manifest(
        FORMAT, snapshot.scheduler, snapshot.name, int(snapshot.taken_at or collector.now())
    )
    # Only a live poll is sure to be whole, in the forms and the zone that the manifest states.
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
