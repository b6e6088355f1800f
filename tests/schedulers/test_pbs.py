import shutil
from datetime import UTC

import pytest

from cluster_tui.model.errors import UnreadableError
from cluster_tui.model.job import Outlook
from cluster_tui.model.node import Gpus
from cluster_tui.model.units import GIB
from cluster_tui.schedulers.pbs import values
from cluster_tui.schedulers.pbs.jobs import parse_jobs
from cluster_tui.schedulers.pbs.listing import without_environments
from cluster_tui.schedulers.pbs.nodes import parse_nodes
from cluster_tui.schedulers.pbs.site import parse_queues
from tests.support import stand_ins
from tests.support.clusters import reply, saved, saved_text, selection
from tests.support.paths import FIXTURES

OPENPBS = FIXTURES / "pbs/openpbs"


def jobs_in(path):
    return parse_jobs(reply(saved_text(path)), {}, UTC).records


@pytest.mark.parametrize(
    ("text", "size"), [("0b", 0), ("32GB", 32 * GIB), ("100mw", 819_200 * 1024), ("512", 512)]
)
def test_sizes(text, size):
    assert values.size(text) == size


@pytest.mark.parametrize(
    ("key", "jobs", "slots"),
    [
        ("np", "0/77.srv, 1/77.srv", ("77", "77", "", "")),
        ("np", "0/77.srv,3/78.srv", ("77", "", "", "78")),
        ("np", "1/136.srv,0,3/138.srv", ("138", "136", "", "138")),
        ("np", "0-1,3/7.h", ("7", "7", "", "7")),
        ("resources_available.ncpus", "7.head/0, 11[1].head/2", ("7", "", "11[1]", "")),
        ("resources_available.ncpus", "7.head/0, 8.head/0", ("7", "8", "", "")),
    ],
)
def test_all_forms_of_jobs(key, jobs, slots):
    (node,) = parse_nodes(reply(f"n1\n  state = free\n  {key} = 4\n  jobs = {jobs}"))[0].records
    assert tuple(slot.partition(".")[0] for slot in node.slots) == slots


@pytest.mark.parametrize(
    ("native", "state"),
    [
        ("down,offline", "down"),
        ("state-unknown,offline", "drained"),
        ("Stale", "unknown"),
        ("resv-exclusive", "reserved"),
    ],
)
def test_compound_states(native, state):
    (node,) = parse_nodes(reply(f"n1\n  state = {native}\n  np = 4\n"))[0].records
    assert (node.state, node.cores_free) == (state, 0)


@pytest.mark.parametrize("folder", ["openpbs", "openpbs-json", "openpbs-table"])
def test_each_form_of_the_openpbs_cluster(folder):
    picture = saved(FIXTURES / "pbs" / folder)
    nodes = picture.node_by_name
    assert tuple(selection(picture).totals) == (7, 96, 45, 32, 6, 4, 2, 11, 13)
    assert (nodes["numa01"].cores_total, nodes["numa01"].memory_total) == (16, 64 * GIB)
    assert nodes["numa01"].gpus == (Gpus("", 2, 1),)
    assert (nodes["node03"].cores_allocated, nodes["node03"].cores_free) == (2, 0)
    assert (nodes["node04"].state, nodes["node04"].reason) == (
        "draining",
        'DIMM B2 = bad, ticket "HW-42"',
    )
    assert nodes["gpu01"].partitions == ("gpu",)
    assert "workq" in nodes["node02"].partitions
    assert all(node.load is None for node in picture.nodes)
    spread = picture.job_by_id["7.head"]
    assert dict(zip(spread.nodes, (share.cores for share in spread.shares), strict=True)) == {
        "node01": 4,
        "node02": 6,
    }
    assert picture.job_by_id["12.head"].name == "1e5"
    assert picture.partition_by_name["long_production"].time_limit == 720 * 3600
    assert "R16" not in picture.partition_by_name


def test_wrapping_and_a_forged_record_change_nothing():
    wrapped, wide = (
        jobs_in(OPENPBS / "qstat-f.txt"),
        jobs_in(FIXTURES / "pbs/openpbs-answers/qstat-fw.txt"),
    )
    assert wrapped == wide
    assert len(wrapped) == 26
    assert "HOME" not in repr(wrapped)


def test_why_jobs_wait():
    jobs = saved(OPENPBS).job_by_id
    outlooks = [jobs[f"{number}.head"].wait.outlook for number in (25, 27, 28, 29, 30)]
    assert outlooks == [
        Outlook.QUEUED,
        Outlook.NEVER,
        Outlook.HELD,
        Outlook.DEFERRED,
        Outlook.DEFERRED,
    ]
    assert (jobs["25.head"].start, jobs["25.head"].planned_nodes) == (1_798_206_109, ("gpu01",))
    assert jobs["11[5].head"].start is None


def test_an_array_without_its_subjobs_is_counted_from_its_own_record():
    array = [
        job for job in jobs_in(FIXTURES / "pbs/openpbs-answers/qstat-f-no-t.json") if job.array_id
    ]
    assert [(job.short_id, job.state, job.tasks) for job in array] == [
        ("11[*]", "running", 2),
        ("11[5-7:2,11-15:2]", "pending", 5),
    ]


def test_reservations():
    found = {booking.name: booking for booking in saved(OPENPBS).reservations}
    assert (found["R16 course"].nodes, found["R16 course"].access) == (
        ("node01", "node02"),
        "users alice, bob",
    )
    assert found["S21 nightly"].repeats == "daily, 4 more"
    assert (found["M22 firmware"].maintenance, found["M22 firmware"].whole_nodes) == (True, True)
    assert found["R23 now"].nodes == ("numa01",)
    assert saved(OPENPBS).notices == ()


def test_torque():
    picture = saved(FIXTURES / "pbs/torque-6")
    first, second, asleep = picture.nodes
    assert (first.state, first.load, first.memory_total, first.memory_free) == (
        "mixed",
        3.5,
        16 * GIB,
        None,
    )
    assert first.gpus == (Gpus("Tesla K80", 2, 1),)
    assert (second.state, second.reason, asleep.usable) == ("down", "fan = broken", False)
    jobs = {job.short_id: job for job in picture.jobs}
    assert (jobs["136"].gpus, jobs["136"].end - jobs["136"].submit) == (1, 100 * 3600 + 300)
    assert jobs["138"].cores == 3
    assert (jobs["141[]"].tasks, jobs["141[]"].cores, jobs["141[]"].gpus) == (10, 10, 2)
    assert jobs["130"].state == "timeout"


def test_the_owner_map_follows_the_real_slots(run):
    assert "tm.tt..m *m" in run("nodes", "--owners", "--replay", FIXTURES / "pbs/torque-6").out


def test_usage_shows_each_queues_totals_and_limits_even_without_jobs(run, tmp_path):
    (tmp_path / "qstat_q.txt").write_bytes(
        (FIXTURES / "pbs/openpbs-table/qstat_q.txt").read_bytes()
    )
    lines = run("usage", "--by", "partition", "--replay", tmp_path).out.splitlines()
    rows = {line.split()[0]: " ".join(line.split()) for line in lines}
    assert rows["workq"].endswith("8 6 ? max 2d")
    assert rows["long_production"].endswith("1 0 ? max 30d, 512G a job")
    assert rows["closed"].endswith("DISABLED")


def test_saved_dates_are_read_in_the_zone_given(document):
    def start(*zone):
        return document("jobs", "6", "--replay", OPENPBS, *zone)["jobs"][0]["start"]

    assert start() - start("--server-tz", "Asia/Tokyo") == 9 * 3600


ENVIRONMENT = """Job Id: 1.s
    Job_Name = a
    Job_Owner = maya@s
    job_state = Q
    queue = M40
    Variable_List = A=s3cret,
\tF=() {
comment = s3cret

Priority = s3cret
    queue = s3cret
}
    comment = Not Running: Insufficient amount
"""


def test_no_line_of_an_environment_is_kept():
    (job,) = parse_jobs(reply(ENVIRONMENT), {}, UTC).records
    assert (job.reason, job.partition, job.reservation) == (
        "Not Running: Insufficient amount",
        "M40",
        "",
    )
    assert "s3cret" not in "".join(without_environments(reply(ENVIRONMENT)))


def test_a_plain_capture_holds_no_environment(run, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", stand_ins.install(tmp_path / "bin", stand_ins.OPENPBS))
    run("capture", tmp_path / "saved")
    text = "".join(path.read_text() for path in (tmp_path / "saved").iterdir())
    assert "mpi_across_hosts" in text
    assert "PBS_O_" not in text


def test_a_reply_that_cannot_be_parsed_is_still_captured(run, tmp_path, monkeypatch):
    odd = {"pbsnodes": {"*": "echo something new"}}
    monkeypatch.setenv("PATH", stand_ins.install(tmp_path / "bin", stand_ins.OPENPBS, odd))
    assert "not a list of nodes" in run("capture", tmp_path / "saved").err
    assert (tmp_path / "saved/pbsnodes.txt").read_text() == "something new\n"


def test_a_queue_may_be_named_like_a_reservation():
    text = "Queue: M40\n    queue_type = Execution\n    enabled = True\n    started = True\n"
    assert parse_queues(reply(text)).records[0].partition.name == "M40"
    assert saved(OPENPBS).job_by_id["24.head"].reservation == "R23 now"


def test_text_that_ends_within_a_record_is_refused_but_a_missing_newline_is_not():
    text = saved_text(OPENPBS / "pbsnodes.txt")
    assert parse_nodes(reply(text.rstrip())) == parse_nodes(reply(text))
    for end in ("resources_assigned.ncpus = 1", "resources_assi", "gpu0"):
        with pytest.raises(UnreadableError, match="cut off"):
            parse_nodes(reply(text[: text.index(end, text.index("node04")) + len(end)]))


@pytest.mark.parametrize(
    ("term", "count"), [("11[]", 8), ("11[].head", 8), ("11[3]", 1), ("7.head", 1)]
)
def test_ids_can_be_searched_as_they_are_written(document, term, count):
    assert len(document("jobs", term, "--replay", OPENPBS)["jobs"]) == count


def test_without_the_list_of_queues_the_jobs_name_them():
    assert saved(FIXTURES / "pbs/torque-2").nodes[0].partitions == ("batch",)


def test_a_saved_job_list_that_lacks_jobs_is_noticed(tmp_path):
    shutil.copytree(OPENPBS, tmp_path / "saved")
    (tmp_path / "saved/qstat-f.txt").write_text("")
    assert saved(tmp_path / "saved").notices == ("42 allocated cores belong to jobs not listed",)


@pytest.mark.parametrize(
    ("release", "exit_code"), [("20.0.1", 2), ("2020.1", 2), ("22.05.11", 0), ("2021.1", 0)]
)
def test_a_throttle_needs_a_release_that_has_one(run, monkeypatch, tmp_path, release, exit_code):
    qstat = stand_ins.OPENPBS["qstat"] | {"--version": f"echo pbs_version = {release}"}
    monkeypatch.setenv(
        "PATH", stand_ins.install(tmp_path / "bin", stand_ins.OPENPBS | {"qstat": qstat})
    )
    run("submit", "--wrap", "true", "--array", "1-9%2", "--dry-run", exit_code=exit_code)
