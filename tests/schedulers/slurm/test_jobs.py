import re
from functools import partial

import pytest

from cluster_tui.model.job import Outlook
from cluster_tui.model.units import GIB
from cluster_tui.schedulers.slurm.reasons import explain
from cluster_tui.schedulers.slurm.show_job import parse_jobs, without_commands
from cluster_tui.schedulers.slurm.squeue import output_format, parse_queue
from tests.support.clusters import reply, saved, saved_text

AWKWARD = {
    "name with spaces",
    "semi;colon|pipe",
    "x JobState=FAILED UserId=root(0)",
    "größe-模型-🚀",
    "[bold]loud[/bold] [/oops]",
    "\ufffd[31mred\ufffd[0m",
    "two\ufffdJobId=999 JobName=lines",
    "tab\ufffdus\ufffdend",
    "latin1-\ufffd",
}
RELEASES = ["22.05", "26.05", "22.05-multiline", "26.05-multiline"]
RECORDS = saved_text("small-26.05/squeue-records.txt")


@pytest.mark.parametrize("release", RELEASES)
def test_no_name_sets_a_field_or_forges_a_job(release):
    picture = saved(release)
    awkward = [job for job in picture.jobs if job.name in AWKWARD]
    assert {job.name for job in awkward} == AWKWARD
    assert {(job.user, job.state, job.cores) for job in awkward} == {("tomas", "running", 1)}
    assert "999" not in picture.job_by_id
    assert picture.notices == ("Slurm cut the task list of 1 array: more may be pending",)


@pytest.mark.parametrize("release", RELEASES)
def test_the_testbed(release):
    jobs = saved(release).jobs
    named = {job.name: job for job in jobs}
    assert (named["commented"].cores, named["commented"].comment) == (
        1,
        'lr=0.1 NumCPUs=999; see "notes"',
    )
    assert (named["train-a100"].gpus, named["train-a100"].memory) == (2, 64 * GIB)
    assert (named["shards"].gpus, named["shards"].shards) == (0, 3)
    assert named["mig-slice"].gpu_types == ("1g.10gb",)
    assert (named["unlimited"].time_limit, named["unlimited"].end) == (None, None)
    assert named["two-partitions"].partitions == ("batch", "long")
    assert named["wants-4-nodes"].planned_nodes == ("cpu01", "cpu02", "cpu03", "cpu04")
    assert (named["held-by-admin"].status, named["held-by-admin"].start) == ("held", None)
    assert named["suspended"].state == "suspended"
    assert [job.id.partition("+")[2] for job in jobs if job.name == "hetjob"] == ["0", "1"]
    sweep = [(job.id.partition("_")[2], job.tasks) for job in jobs if job.name == "sweep"]
    assert sweep == [("1", 1), ("2", 1), ("3", 1), ("[4-20%3]", 17)]
    assert all(job.wait.outlook is not Outlook.UNKNOWN for job in jobs if job.wait)


@pytest.mark.parametrize("release", ["20.11", "26.05"])
def test_squeue_and_scontrol_tell_the_same(release):
    from_squeue = parse_queue(reply(saved_text(f"small-{release}/squeue-records.txt")), {})
    from_scontrol = parse_jobs(reply(saved_text(f"small-{release}/scontrol-job.txt")))
    assert len(from_squeue.records) == 11
    assert sorted(from_squeue.records) == sorted(from_scontrol.records)


def test_each_poll_has_delimiters_of_its_own():
    assert output_format() != output_format()


def test_unchanged_jobs_are_reused_whatever_the_delimiter_and_priority():
    parse = partial(parse_queue, cache={})
    before = parse(reply(RECORDS)).records
    token = RECORDS.split("~")[1]
    after = parse(reply("77" + RECORDS.replace(token, "0123abcd").lstrip("0123456789"))).records
    assert after[0] == before[0]._replace(priority=77)
    assert all(new is old for new, old in zip(after[1:], before[1:], strict=True))


@pytest.mark.parametrize(
    ("damage", "left"),
    [
        (lambda lines: ["Welcome to the cluster\n", *lines], 11),
        (lambda lines: [lines[0], "warning\n", *lines[1:]], 11),
        (lambda lines: [lines[0][:90] + "\n", *lines[1:]], 10),
        (lambda lines: [*lines[:-1], lines[-1][:-30]], 10),
        (lambda lines: [lines[0].replace(":00:00", ":xx"), *lines[1:]], 10),
    ],
    ids=["banner", "chatter", "cut record", "cut reply", "bad value"],
)
def test_squeue_damage_costs_only_that_row(damage, left):
    parsed = parse_queue(damage(RECORDS.splitlines(keepends=True)), {})
    assert len(parsed.records) == left
    assert parsed.notices[0].startswith("skipped 1 unreadable job record")


@pytest.mark.parametrize(
    ("damage", "left"),
    [
        (lambda lines: ["garbage\n", *lines], 6),
        (lambda lines: [lines[0], "garbage\n", *lines[1:]], 6),
        (lambda lines: [lines[0][:400] + "\n", *lines[1:]], 5),
        (lambda lines: [*lines[:-1], lines[-1][:500]], 5),
    ],
    ids=["banner", "chatter", "cut record", "cut reply"],
)
def test_scontrol_damage_costs_only_that_row(damage, left):
    lines = saved_text("cases/array-throttle/scontrol-job.txt").splitlines(keepends=True)
    parsed = parse_jobs(damage(lines))
    assert len(parsed.records) == left
    assert set(parsed.records) <= set(parse_jobs(lines).records)
    assert parsed.notices[0].startswith("skipped 1 unreadable job record")


@pytest.mark.parametrize(
    ("reason", "outlook", "words"),
    [
        ("Priority", Outlook.QUEUED, "higher priority"),
        ("", Outlook.QUEUED, "not looked at it"),
        ("Dependency", Outlook.DEFERRED, "depends on"),
        ("DependencyNeverSatisfied", Outlook.NEVER, "did not end as required"),
        ("ReqNodeNotAvail, Reserved for maintenance", Outlook.DEFERRED, "shorter time limit"),
        ("ReqNodeNotAvail, UnavailableNodes:cpu05", Outlook.DEFERRED, "down, drained"),
        ("launch failed requeued held", Outlook.HELD, "must be released"),
        ("QOSMaxJobsPerUserLimit", Outlook.DEFERRED, "QOS's limit on running jobs per user"),
        ("QOSMaxWallDurationPerJobLimit", Outlook.NEVER, "run time per job"),
        ("AssocGrpGRES", Outlook.DEFERRED, "account's limit on GPUs"),
        ("AssocGrpCPURunMinutesLimit", Outlook.DEFERRED, "cores multiplied by time"),
        ("AssocGrpBillingMinutes", Outlook.UNKNOWN, "budget"),
        ("QOSMinGRES", Outlook.NEVER, "minimum"),
        ("MaxMemPerLimit", Outlook.NEVER, "cannot supply"),
        ("MaxPoweredUpNodes", Outlook.DEFERRED, "powered up"),
        ("SomethingNew", Outlook.UNKNOWN, "not known here"),
    ],
)
def test_reasons(reason, outlook, words):
    assert explain(reason).outlook is outlook
    assert words in explain(reason).explanation


@pytest.mark.parametrize(
    ("parse", "text"),
    [(partial(parse_queue, cache={}), "Hello\n"), (parse_jobs, "Hello\nNo jobs in the system\n")],
)
def test_chatter_beside_an_empty_queue_is_only_a_notice(parse, text):
    parsed = parse(reply(text))
    assert (parsed.records, len(parsed.notices)) == ((), 1)


def test_a_job_cancelled_before_its_start_has_none():
    never_ran = next(job for job in saved("22.05").jobs if job.name == "cancelled-pending")
    assert (never_ran.start, never_ran.time_used(0)) == (None, None)


@pytest.mark.parametrize("folder", ["22.05", "26.05", "26.05-multiline"])
def test_commands_are_taken_out_of_a_capture_and_the_jobs_stay(folder):
    text = saved_text(f"{folder}/scontrol-job.txt")
    censored = "".join(without_commands(reply(text)))
    assert set(re.findall(r"SubmitLine=|Command=\S+", censored)) == {"Command=(null)"}
    assert parse_jobs(reply(censored)) == parse_jobs(reply(text))
