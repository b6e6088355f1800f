"""Turning parsed arguments into settings, sources and a filter."""

import os
from argparse import Namespace
from dataclasses import replace

from cluster_tui.model.anonymous import Anonymizer
from cluster_tui.model.errors import InputError
from cluster_tui.model.filter import Filter, Term, parse_filter, search_terms
from cluster_tui.model.pattern import Pattern
from cluster_tui.model.text import clean
from cluster_tui.services.demo import DemoWorkload, demo_source
from cluster_tui.services.places import open_sources
from cluster_tui.services.settings import Configuration, Place, load_configuration
from cluster_tui.services.source import Origin, Source


def chosen_configuration(arguments: Namespace) -> Configuration:
    if "configuration" not in arguments:  # --config may name a pipe, which can be read only once
        arguments.configuration = load_configuration(arguments.config, vars(arguments))
    configuration: Configuration = arguments.configuration
    return configuration


def chosen_filter(arguments: Namespace) -> tuple[Term, ...]:
    return parse_filter(arguments.filter, chosen_configuration(arguments).preferences().filters)


def chosen_sources(arguments: Namespace) -> list[Source]:
    configuration = chosen_configuration(arguments)
    given = vars(arguments)  # not every command can make the demo play a workload
    demo_workload = DemoWorkload(given.get("workload"), given.get("speed"), given.get("skip", 0))
    demo = arguments.demo or demo_workload.workload is not None
    flagged = Place(arguments.scheduler, arguments.ssh, arguments.url, arguments.replay, demo)
    if demo_workload.speed and not demo:
        raise InputError("--speed goes with --demo")
    if demo_workload.skip and demo_workload.workload is None:
        raise InputError("--skip goes with --workload")
    sources = open_sources(
        configuration, flagged, split_at_commas(arguments.cluster), arguments.now
    )
    if demo_workload != DemoWorkload():
        sources = [demo_source(configuration.settings(), arguments.now, demo_workload)]
    all_live = all(source.origin is Origin.LIVE for source in sources)
    if arguments.now is not None and all_live and not (arguments.config or arguments.cluster):
        raise InputError("--now goes with --replay or --demo")
    anonymizer = Anonymizer() if arguments.anonymize else None
    return [replace(source, anonymizer=anonymizer) for source in sources]


def gnodes_filter(arguments: Namespace) -> Filter:
    """Returns the filter that SEARCH, -p, -g, -a and GNODES_IGNORE make together."""
    pattern = os.environ.get("GNODES_IGNORE")
    try:
        ignored = Pattern(pattern, exact_case=True) if pattern else None
    except InputError as error:
        raise InputError(f"GNODES_IGNORE: {error}") from error
    terms = search_terms(arguments.search, arguments.group, arguments.account)
    return Filter(terms, split_at_commas(arguments.partition), ignored)


def short_headers() -> bool:
    return bool(os.environ.get("GNODES_SHORT_HEADER"))


def split_at_commas(values: list[str]) -> tuple[str, ...]:
    return tuple(clean(name) for names in values for name in names.split(",") if name)
