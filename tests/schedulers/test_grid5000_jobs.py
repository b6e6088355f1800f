"""Jobs for Grid'5000's exotic clusters and its queues. The cluster birch stands for one."""

import json

import pytest

from tests.support.oar_server import items_of

SUBMIT = "submit", "--wrap", "true", "--dry-run"


@pytest.fixture
def site(tmp_path):
    def with_birch(**properties):
        cores = [c | properties if c["cluster"] == "birch" else c for c in items_of("resources")]
        (tmp_path / "resources.json").write_text(json.dumps({"items": cores}))
        (tmp_path / "jobs.json").write_text('{"items": []}')
        return "--replay", tmp_path

    return with_birch


@pytest.mark.parametrize(
    ("flags", "is_exotic"),
    [
        ("--partition birch", True),
        ("--hosts birch-1", True),
        ("--gpus 1", True),
        ("--partition alder", False),
        ("", False),
    ],
)
def test_a_job_that_needs_exotic_nodes_asks_for_them(document, site, flags, is_exotic):
    (command,) = document(*SUBMIT, *site(exotic="YES"), *flags.split())["commands"]
    assert ("-t exotic" in command) == is_exotic


def test_the_scripts_own_types_stay(document, site, tmp_path):
    (script := tmp_path / "job.sh").write_text("#!/bin/sh\n#OAR -t night\ntrue\n")
    found = document("submit", script, "--dry-run", "--partition", "birch", *site(exotic="YES"))
    assert "-t night -t exotic" in found["commands"][0]


@pytest.mark.parametrize("queue", ["production", "abaca", "p1", "p4", "besteffort", "default"])
def test_the_queues_of_a_production_cluster(run, site, queue):
    flags = "--partition", "birch", "--qos", queue
    run(*SUBMIT, *site(production="YES"), *flags, exit_code=int(queue == "default"))
