"""`cluster-tui doctor`."""

import json
from argparse import Namespace
from collections.abc import Iterator

from cluster_tui.cli.terminal import output
from cluster_tui.cli.wiring import chosen_configuration, chosen_sources
from cluster_tui.model.errors import InputError
from cluster_tui.render.cluster.checkup import checkup_document, section_lines, verdict
from cluster_tui.services.doctor import setup
from cluster_tui.services.doctor.cluster import ClusterCheck
from cluster_tui.services.doctor.findings import CheckGroup
from cluster_tui.services.source import Source
from cluster_tui.ui.keyboard.keymap import Keymap


def run(arguments: Namespace) -> int:
    if arguments.anonymize:
        raise InputError("doctor names your files and hosts, so it does not go with --anonymize")
    if arguments.list_keys:
        _print_keys(Keymap.of(chosen_configuration(arguments)))
        return 0
    sections = []
    for section in _sections(arguments):  # a cluster that hangs holds back only what follows it
        sections.append(section)
        if not arguments.json:
            output.write(section_lines(section, output.screen_width()), arguments.color)
    if arguments.json:
        output.print_document(**checkup_document(sections))
    else:
        output.write([verdict(sections)], arguments.color)
    return max(finding.exit_code for section in sections for finding in section.findings)


def _sections(arguments: Namespace) -> Iterator[CheckGroup]:
    yield setup.program()
    settings = CheckGroup("Settings")
    sources: list[Source] = []
    try:
        configuration = chosen_configuration(arguments)
        setup.add_settings(settings, configuration)
        Keymap.of(configuration)
        sources = chosen_sources(arguments)
    except InputError as error:
        fix = "Correct that and run this again: until then, no cluster is checked."
        settings.fault("Settings", str(error), fix, error.exit_code)
    yield settings
    yield setup.own_files()
    for source in sources:
        yield ClusterCheck(source).run()


def _print_keys(keymap: Keymap) -> None:
    print("[keys]")
    for name, key in keymap.movable().items():
        setting = f"{name} = {json.dumps(key.keys.split(), ensure_ascii=False)}"
        print(f"{setting:<32}  # {key.help}")
