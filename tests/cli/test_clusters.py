"""Several clusters, and captures."""

import json
import socket

import pytest

from tests.support.paths import FIXTURES


@pytest.fixture
def config(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        (path := tmp_path / "clusters.toml").write_text(f"""
            [clusters.hopper]
            replay = "{FIXTURES}/slurm/small-26.05"
            [clusters."far away"]
            url = "http://127.0.0.1:{unheard.getsockname()[1]}"
            [clusters.curie]
            Scheduler = "PBS"
            replay = "{FIXTURES}/pbs/openpbs"
        """)
        yield "--config", path


def nodes_of(found):
    return [
        (each["name"], each["scheduler"], each["totals"]["nodes"]) for each in found["clusters"]
    ]


def test_one_that_is_down_hides_no_other(config, document, run):
    found = document("status", *config)
    assert nodes_of(found) == [
        ("hopper", "slurm", 4),
        ("far away", "oar", None),
        ("curie", "pbs", 7),
    ]
    assert "connection refused" in found["clusters"][1]["notices"][0]
    assert "nodes" in found["clusters"][1]["missing"]
    for command in ("nodes", "jobs", "usage"):
        assert {row["cluster"] for row in document(command, *config)[command]} == {
            "hopper",
            "curie",
        }
        printed = run(command, *config)
        assert "══ curie · PBS" in printed.out
        assert "far away: " in printed.err


def test_clusters_are_chosen_by_name_and_by_filter(config, document, run):
    assert nodes_of(document("status", *config, "--cluster", "curie")) == [("curie", "pbs", 7)]
    jobs = document("jobs", *config, "--filter", "cluster:hop")["jobs"]
    assert {job["cluster"] for job in jobs} == {"hopper"}
    assert "did you mean curie?" in run("status", *config, "--cluster", "cury", exit_code=2).err
    assert "connection refused" in run("status", *config, "--cluster", "far away", exit_code=3).err


def test_a_flag_for_a_source_overrides_the_clusters(config, document):
    assert nodes_of(document("status", *config, "--demo")) == [("demo", "demo", 60)]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[clusters.a]\nshh = "x"', "clusters.a.shh is not a setting; did you mean ssh?"),
        ('[clusters.a]\nscheduler = "sge"', "sge is not a scheduler"),
        ('[clusters.a]\nscheduler = "oar"', "cluster a: oar is reached through its web interface"),
        ('[clusters.a]\nssh = "x"\nurl = "http://127.0.0.1:1"', "ssh does not go with url"),
        ("[clusters.a]\nssh = 5", "clusters.a.ssh: it should be a valid string"),
        ('[clusters.a]\npassword = "x"', "a login goes in CLUSTER_TUI_PASSWORD"),
        ('[[clusters]]\nssh = "x"', "[clusters.NAME]"),
        ('server_tz = "paris"', "not a time zone"),
    ],
)
def test_a_mistake_in_a_cluster_is_named(tmp_path, run, text, words):
    (tmp_path / "c.toml").write_text(text)
    assert words in run("status", "--config", tmp_path / "c.toml", exit_code=2).err


def test_a_capture_of_several_replays_as_several(config, run, document, tmp_path):
    run("capture", tmp_path / "all", *config)
    assert nodes_of(document("status", "--replay", tmp_path / "all")) == [
        ("hopper", "slurm", 4),
        ("curie", "pbs", 7),
    ]
    printed = run("capture", tmp_path / "none", "--anonymize", *config)
    assert "127.0.0.1" not in printed.err
    assert sorted(path.name for path in (tmp_path / "none").iterdir()) == [
        "1-cluster1",
        "2-cluster3",
        "capture.json",
    ]


def test_a_capture_is_private_and_overwrites_nothing(run, tmp_path):
    run("capture", folder := tmp_path / "saved", "--demo")
    assert {path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())} == {0}
    assert "not an empty folder" in run("capture", folder, "--demo", exit_code=2).err


@pytest.mark.parametrize("name", ["raw", "parsed"])
def test_captures_of_format_1_still_open(document, name):
    (cluster,) = document("status", "--replay", FIXTURES / "captures" / f"format-1-{name}")[
        "clusters"
    ]
    assert tuple(cluster["totals"].values()) == (3, 20, 5, 3, 2, 1, 1, 3, 10)


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        ({"format": 2}, "a later cluster-tui"),
        ({"format": 1, "scheduler": "lsf"}, "not known"),
        ({"format": 1, "scheduler": "pbs", "time": "noon"}, "time"),
        ({"format": 1, "clusters": [".."]}, "not folders beside it"),
    ],
)
def test_a_bad_manifest_is_named(run, tmp_path, manifest, words):
    (tmp_path / "capture.json").write_text(json.dumps(manifest))
    assert words in run("status", "--replay", tmp_path, exit_code=2).err
