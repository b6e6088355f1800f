"""From parsed arguments to a source and a query."""

import os
from argparse import Namespace

from cluster_tui.model.errors import InputError
from cluster_tui.model.pattern import Pattern
from cluster_tui.model.query import Query, search_terms
from cluster_tui.model.text import clean
from cluster_tui.services.settings import load_settings
from cluster_tui.services.source import SourceChoice


def source_choice(arguments: Namespace) -> SourceChoice:
    settings = load_settings(arguments.config, vars(arguments))
    return SourceChoice(
        settings, arguments.scheduler, arguments.replay, arguments.demo, arguments.now
    )


def gnodes_query(arguments: Namespace) -> Query:
    """SEARCH, -p, -g, -a and GNODES_IGNORE."""
    source = os.environ.get("GNODES_IGNORE")
    try:
        ignored = Pattern(source, exact_case=True) if source else None
    except InputError as error:
        raise InputError(f"GNODES_IGNORE: {error}") from error
    partitions = (clean(name) for names in arguments.partition for name in names.split(",") if name)
    terms = search_terms(arguments.search, arguments.group, arguments.account)
    return Query(terms, tuple(partitions), ignored)


def short_headers() -> bool:
    return bool(os.environ.get("GNODES_SHORT_HEADER"))
