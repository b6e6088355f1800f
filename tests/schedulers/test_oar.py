import gzip
import json
import shutil

import pytest

from cluster_tui.model.node import Gpus
from cluster_tui.schedulers.oar.files import OarFiles
from cluster_tui.schedulers.oar.resources import as_nodes, resource
from tests.support import oar_server
from tests.support.clusters import NOW, saved
from tests.support.paths import FIXTURES

SERVER = FIXTURES / "oar/2.5.9"


def test_nodes():
    nodes = {node.name.partition(".")[0]: node for node in saved(SERVER).nodes}
    states = [nodes[name].state for name in ("alder-3", "alder-4", "alder-5", "alder-6", "birch-3")]
    assert states == ["idle", "down", "standby", "unknown", "down"]
    assert nodes["alder-5"].cores_free == 8
    assert nodes["birch-1"].gpus == (Gpus("Tesla V100", 4, 3),)
    assert (nodes["birch-1"].memory_free, nodes["birch-1"].load) == (None, None)
    assert nodes["birch-2"].cores_besteffort == 8


def test_kinds_of_job_are_told_apart_and_only_running_ones_hold_cores():
    picture = saved(SERVER)
    jobs = picture.job_by_id
    assert [jobs[number].status for number in ("1", "5", "6", "8", "10", "13")] == [
        *("running", "besteffort", "reserved", "predicted", "held", "pending")
    ]
    assert (jobs["4"].cores, jobs["4"].nodes) == (2, ("alder-2.site.test",))
    assert (jobs["8"].start, len(jobs["8"].planned_nodes), jobs["8"].nodes) == (
        1_798_212_628,
        3,
        (),
    )
    assert (jobs["10"].cores, jobs["10"].time_limit) == (4, 3600)
    assert jobs["11"].array_id == jobs["12"].array_id != jobs["13"].array_id == ""
    assert [booking.name for booking in picture.reservations] == ["6 tutorial", "7 gpu-night"]


@pytest.mark.parametrize(
    ("properties", "state"),
    [
        ({"state": "Absent", "available_upto": 2_147_483_647}, "down"),
        ({"state": "Absent", "available_upto": NOW - 1}, "down"),
        ({"drain": "YES"}, "drained"),
        ({"maintenance": "YES"}, "maintenance"),
        ({"cluster": None, "gpu": None, "cpuset": "3"}, "idle"),
    ],
)
def test_a_sites_own_properties(properties, state):
    item = {"id": "1", "network_address": "n1", "state": "Alive", **properties}
    assert as_nodes([resource(item, NOW)], {})[0].state == state


def test_without_the_jobs_nothing_looks_free(tmp_path, document, run):
    shutil.copy(SERVER / "resources.json.gz", tmp_path)
    totals = document("status", "--replay", tmp_path)["clusters"][0]["totals"]
    assert (totals["cores_total"], totals["cores_allocated"], totals["cores_free"]) == (
        80,
        None,
        None,
    )
    assert "...." not in run("nodes", "--replay", tmp_path).out


def test_a_server_that_ignores_the_offset_is_not_asked_for_ever(document):
    real = oar_server.oar_2()
    with oar_server.serve(
        lambda path, query, headers: real(path, query | {"offset": ["0"]}, headers)
    ) as url:
        assert "only 14 of 98 resources were listed" in document("nodes", "--url", url)["notices"]


def test_grid5000_makes_each_site_a_cluster(tmp_path, document):
    sites = {
        site: oar_server.oar_2(f"/stable/sites/{site}/internal/oarapi")
        for site in ("lyon", "nancy")
    }
    with oar_server.serve(lambda path, *rest: sites[path.split("/")[3]](path, *rest)) as url:
        config = tmp_path / "config.toml"
        config.write_text(
            f'[clusters.g5k]\npreset = "grid5000"\nurl = "{url}/stable"\nsites = ["lyon", "nancy"]'
        )

        def found(*argv):
            return [
                (c["name"], c["totals"]["nodes"])
                for c in document("status", "--config", config, *argv)["clusters"]
            ]

        assert found() == found("--cluster", "g5k") == [("lyon", 10), ("nancy", 10)]
        assert found("--cluster", "nancy") == [("nancy", 10)]


@pytest.mark.parametrize("fault", ["no resources", "first page only"])
def test_a_job_list_that_does_not_tell_all_frees_no_core(tmp_path, document, fault):
    shutil.copy(SERVER / "resources.json.gz", tmp_path)
    jobs = json.loads(gzip.decompress((SERVER / "jobs.json.gz").read_bytes()))
    if fault == "no resources":
        del jobs["items"][0]["resources"]
    else:
        del jobs["items"][2:]
    (tmp_path / "jobs.json").write_text(json.dumps(jobs))
    (cluster,) = document("status", "--replay", tmp_path)["clusters"]
    assert (cluster["totals"]["cores_free"], len(cluster["notices"])) == (None, 1)


def test_jobs_in_place_of_resources_are_refused(tmp_path, run):
    shutil.copy(SERVER / "jobs.json.gz", tmp_path / "resources.json.gz")
    assert "holds no nodes" in run("status", "--replay", tmp_path, exit_code=2).err


async def test_a_log_is_followed_through_its_last_lines():
    lines, asked = [f"line {n}\n" for n in range(6_000)], []

    async def run(command):
        asked.append(command.argv[1])
        return lines[-5_000:]

    files = OarFiles(run, is_3=False)
    end = (await files.read("~/é.out", -100, 100)).size
    lines += ["new\n", "newer\n"]
    assert (await files.read("~/é.out", end, 100)).data == b"new\nnewer\n"
    with pytest.raises(OSError, match="cannot read a path with a ;"):
        await files.read("/a;b", 0, 1)
    assert asked == ["media/~/%C3%A9.out?tail=5000"] * 2


def test_a_job_that_is_unlisted_while_it_is_launched_is_waited_for(document):
    job = {"id": 7, "array_id": 7, "job_user": "carol", "reservation": "None", "exit_code": 0}
    answers = iter([[job | {"state": "Waiting"}], []])
    usual = oar_server.oar_2()

    def answer(path, query, headers):
        if path.endswith("table.json"):
            return 200, {"items": next(answers, [job | {"state": "Terminated"}])}
        return usual(path, query, headers)

    with oar_server.serve(answer) as url:
        (found,) = document("wait", "7", "--url", url, "--interval", "1")["jobs"]
    assert found["state"] == "completed"
