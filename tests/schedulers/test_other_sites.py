"""Other people's real files, which are not ours to ship: read under CLUSTER_TUI_SITE_FILES.

The totals of the first sites are counted here again, with plain searches that share no code with
the parsers. Those of `more-sites` come with the files, and are model-labelled.
"""

import json
import re

import pytest

from tests.support.paths import public

COUNTED = [
    *("gridengine-ciemat", "gridengine-metrum", "gridengine-starcluster", "gridengine-univa-ood"),
    *("pbspro-aiida", "pbspro-aurora"),
    *("torque-barnacle", "torque-ibest", "torque-parallelcluster", "torque-ral", "torque-sodalite"),
]
LABELLED = [
    *("gridengine-das4", "gridengine-ghost", "pbspro-toki", "pbspro-vnodes", "torque-erlangen"),
    *("torque-fzu", "torque-gsdc", "torque-ichec", "torque-notes", "torque-quattor"),
]
# The exec_host of this finished job lacks a "+" between two hosts.
DAMAGED_JOBS = {"torque-ichec": ["543984"]}


def text_of(folder, *names):
    found = (folder / name for name in names)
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


@pytest.fixture
def check(document, run):
    """The totals are as expected, nothing is skipped, and the printouts show what was read."""

    def check(folder, expected, also_right=None):
        (cluster,) = document("status", "--replay", folder)["clusters"]
        totals = cluster["totals"]
        found = {key: totals[key] for key in expected}
        assert found in (expected, expected | (also_right or {}))
        has_nodes, has_jobs = "nodes" in expected, "jobs_running" in expected
        assert (totals["nodes"] is not None, totals["jobs_running"] is not None) == (
            has_nodes,
            has_jobs,
        )
        skipped = [notice for notice in cluster["notices"] if "skipped" in notice]
        damaged = DAMAGED_JOBS.get(folder.name, [])
        assert [notice.split()[-1].strip('"') for notice in skipped] == damaged, skipped

        grid, table, usage = (
            run(*argv, "--replay", folder).out
            for argv in (["nodes", "--owners"], ["jobs", "--unfold"], ["usage"])
        )
        nodes, jobs = (document(part, "--replay", folder)[part] or [] for part in ("nodes", "jobs"))
        assert (bool(nodes), bool(jobs)) == (has_nodes, has_jobs)
        assert [node["name"] for node in nodes if node["name"].split(".")[0] not in grid] == []
        listed = set(re.findall(r"^ (\d+)", table, re.M))
        assert listed == {re.match(r"\d+", job["id"])[0] for job in jobs}
        users = {job["user"] for job in jobs if job["state"] == "running"}
        assert users <= set(usage.split())

    return check


@pytest.mark.parametrize("site", COUNTED)
def test_the_totals_equal_a_plain_count(check, site):
    count = count_gridengine if site.startswith("gridengine") else count_pbs
    check(folder := public(site), count(folder))


@pytest.mark.parametrize("site", LABELLED)
def test_the_totals_equal_the_labels(check, site):
    folder = public(f"more-sites/{site}")
    labels = json.loads(text_of(folder, "expected.json", "expected-jobs.json"))
    del labels["how"]
    also_right = labels.pop("also_right", None)
    check(folder, labels, also_right)
