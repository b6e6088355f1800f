"""Other people's real files, which are not ours to ship: read in place, where they are at hand.

The totals are counted here again, with plain searches that share no code with the parsers.
"""

import re

import pytest

from tests.support.paths import PUBLIC

FOLDERS = sorted(
    path.name for kind in ("torque", "pbspro", "gridengine") for path in PUBLIC.glob(f"{kind}-*")
)
pytestmark = pytest.mark.skipif(not FOLDERS, reason="no files of other sites here")


def text_of(folder, *names):
    found = (PUBLIC / folder / name for name in names)
    return next((path.read_text(errors="replace") for path in found if path.exists()), None)


def count_pbs(folder):
    counts = {}
    if nodes := text_of(folder, "pbsnodes.txt", "pbsnodes.xml"):
        cores = re.findall(r"(?:\bnp = |<np>)(\d+)", nodes)
        lists = re.findall(r"(?: jobs = |<jobs>\s*)(.*?)(?:\n|</jobs>)", nodes)
        gpus = re.findall(r"(?: gpus = |<gpus>)(\d+)", nodes)
        counts = {
            "nodes": len(cores),
            "cores_total": sum(map(int, cores)),
            "gpus_total": sum(map(int, gpus)),
        }
        counts["cores_allocated"] = sum(len(each.split(",")) for each in lists)  # none has a range
    if jobs := text_of(folder, "qstat-f.txt", "qstat-f.json", "qstat-x.xml", "qstat.txt"):
        states = re.findall(r'job_state(?: = |>|":")(\w)', jobs) or re.findall(
            r" ([A-Z]) \S+ *\n", jobs
        )
        counts |= {"jobs_running": states.count("R"), "jobs_pending": sum(map(states.count, "QHW"))}
    return counts


def count_gridengine(folder):
    if (jobs := text_of(folder, "qstat.xml")) is None:
        return {
            "jobs_running": text_of(folder, "qstat-j.xml").count("<JAT_start_time>"),
            "jobs_pending": 0,
        }
    states = re.findall(r"</JB_owner>\s*<state>(\w+)", jobs)
    cores = {}
    for queue in jobs.split("<Queue-List>")[1:]:
        size = re.search(r'"num_proc"[^>]*>(\d+)', queue) or re.search(r"<slots_total>(\d+)", queue)
        cores[re.search(r"@([^<]+)", queue)[1]] = int(size[1])
    if hosts := text_of(folder, "qhost.xml"):
        cores |= {
            name: int(size)
            for name, size in re.findall(r"name='(ip[^']+)'.*?num_proc'>(\d+)", hosts, re.S)
        }
    running = sum("r" in state for state in states)
    return {
        "nodes": len(cores),
        "cores_total": sum(cores.values()),
        "cores_allocated": sum(map(int, re.findall(r"<slots_used>(\d+)", jobs))) or running,
        "jobs_running": running,
        "jobs_pending": len(states) - running,
    }


@pytest.mark.parametrize("folder", FOLDERS)
def test_totals(document, run, folder):
    expected = count_gridengine(folder) if folder.startswith("gridengine") else count_pbs(folder)
    (cluster,) = document("status", "--replay", PUBLIC / folder)["clusters"]
    totals = cluster["totals"]
    assert {key: totals[key] for key in expected} == expected
    assert (totals["nodes"] is None, totals["jobs_running"] is None) == (
        "nodes" not in expected,
        "jobs_running" not in expected,
    )
    assert not [notice for notice in cluster["notices"] if "skipped" in notice]
    for argv in (["nodes", "--owners"], ["jobs"], ["usage", "--by", "partition"]):
        assert any(run(*argv, "--replay", PUBLIC / folder))
