import gzip

import pytest

from tests.support.paths import DEMO_TIME, public


def line(number, submit, runtime, allocated, requested, limit, status=1):
    return f"{number} {submit} 0 {runtime} {allocated} -1 -1 {requested} {limit} -1 {status}" + (
        " 1 1 -1 -1 -1 -1 -1\n"
    )


TRACE = (
    "; MaxProcs: 4 (all of them)\n"
    + line(1, 50, 100, 1, 3, 100)  # what it requested counts
    + line(2, 50, 500, 4, -1, 50)  # else what it got; and it ends at its limit
    + line(3, 50, 5, 1, 1, -1)
    + line(4, 60, 0, 1, 1, 10)
    + line(5, 60, 10, -1, -1, 10)
    + line(6, 60, 10, 5, 5, 10)
    + line(1, 70, 30, 3, 3, 100, status=2)
)


@pytest.fixture
def trace(tmp_path):
    (path := tmp_path / "small.swf").write_text(TRACE)
    return path


@pytest.mark.parametrize(
    ("policy", "waits", "slowdowns", "makespan"),
    [("easy", (0, 100, 0), (1, 3, 1), 150), ("fcfs", (0, 100, 150), (1, 3, 15.5), 155)],
)
def test_a_trace_worked_out_on_paper(document, trace, policy, waits, slowdowns, makespan):
    found = document("workload", "simulate", trace, "--policy", policy)
    assert (found["jobs"], found["skipped"]) == (3, 3)
    assert found["mean_wait"] == pytest.approx(sum(waits) / 3)
    assert found["mean_bounded_slowdown"] == pytest.approx(sum(slowdowns) / 3)
    assert found["utilization"] == pytest.approx(505 / 4 / makespan)


def test_the_published_result_on_kth_sp2(document):
    found = document("workload", "simulate", public("swf-kth-sp2") / "KTH-SP2.swf.gz")
    assert found["jobs"] == 28_481
    assert found["mean_bounded_slowdown"] == pytest.approx(92.58, rel=0.01)


def test_however_a_trace_was_saved(document, trace, tmp_path):
    odd = "\ufeff\r\n" + TRACE.upper().replace(" ", "\t ").replace("\n", "\r\n\r\n")
    (packed := tmp_path / "SMALL.GZ").write_bytes(gzip.compress(odd.encode() + b"; J\xe9r\xf4me"))
    assert document("workload", "simulate", packed) == document("workload", "simulate", trace)


def test_another_machine_and_a_part_of_the_trace(document, trace):
    assert document("workload", "simulate", trace, "-N", 13)["mean_wait"] == 0
    assert document("workload", "simulate", trace, "--first", 2)["jobs"] == 2
    assert document("workload", "simulate", trace, "-N", 5, "--skip", "5s")["makespan"] == 10


def test_a_ducc_job_lasts_as_long_as_its_items_take_on_its_workers(document, tmp_path):
    job = "tod=0\nuser=u\nclass=c\nmemory=1\nthreads=1\nmachines=2\nelapsed=8000 2000 2000 6000\n"
    (tmp_path / "a b.job").write_text(job)  # one worker takes 8 s, and the other 2 + 2 + 6
    (tmp_path / "job.ctl").write_text("# x\ns -c 4 a b.job\n[sleep 0.5S]\n\nqj\nS a b.job\n")
    found = document("workload", "simulate", tmp_path)
    assert (found["max_wait"], found["makespan"], found["utilization"]) == (2, 12.5, 1)


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.swf", line(1, 0, 5, 1, 1, 5), "names no machine size"),
        ("t.swf", "; MaxProcs: 4\n1 0 0 5", "t.swf:2: a job has 18 fields"),
        ("t.swf", "; MaxProcs: 4\n" + line(1, "inf", 5, 1, 1, 5), "t.swf:2: 'inf' is not a number"),
        ("t.swf", "; MaxProcs: 4\n", "holds no job"),
        ("t.swf", "; MaxProcs: 4\n" + line(1, 0, 5, 9, 9, 5), "larger than the machine"),
        ("t.swf", TRACE.encode("utf-16"), "neither UTF-8"),
        ("t.gz", gzip.compress(TRACE.encode())[:-20], "cannot read"),
        ("t.gz", gzip.compress(b";" * 2**25), "over 16,777,216 characters"),
        ("job.ctl", "s gone.job", "job.ctl:1: cannot read"),
        ("job.ctl", "[sleep -1S]", "job.ctl:1: '-1' is not a number"),
        ("job.ctl", "src.dir = in", "'workload prepare' makes"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_bad_file_is_explained(run, tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    assert words in run("workload", "simulate", tmp_path / name, exit_code=2).err


def test_the_report(run, snapshot):
    assert run("workload", "simulate", "example:week.swf").out == snapshot


def test_the_demo_plays_it_on_its_machine(document, run, trace):
    def jobs(*more):
        return document("jobs", "--demo", "--workload", trace, "--now", DEMO_TIME, *more)["jobs"]

    assert [(job["name"], job["state"], job["cores"]) for job in jobs()] == [
        ("job1", "running", 3),
        ("job3", "running", 1),
        ("job2", "pending", 4),
    ]
    assert [job["name"] for job in jobs("--skip", "10s")] == ["job1", "job2"]
    source = ("--workload", trace, "--now", DEMO_TIME)
    assert (
        document("plan", *source, "-N", 4, "--gap", 0)["behind_queue"]["start"] == DEMO_TIME + 150
    )
    assert "--speed goes with --demo" in run("status", "--speed", 2, exit_code=2).err


def test_a_job_submitted_to_a_fast_demo_ends_by_its_clock(document, trace):
    argv = ("submit", "--demo", "--workload", trace, "--speed", 10_000, "--wrap", "sleep 3000")
    assert document(*argv, "--wait")["jobs"][0]["state"] == "completed"


def test_a_trace_with_too_many_jobs_is_refused_before_any_is_read(run, tmp_path, monkeypatch):
    monkeypatch.setattr("cluster_tui.workload.swf.MOST_JOBS", 2)
    job = "1 0 0 9 1" + " -1" * 13 + "\n"
    (trace := tmp_path / "t.swf").write_text("; MaxProcs: 1\n\n" + job * 2)
    run("workload", "simulate", trace)
    trace.write_text("1 damaged\n" + job * 2)
    assert "up to 2 jobs" in run("workload", "simulate", trace, exit_code=2).err


def test_a_line_of_column_names_is_skipped(document, trace):
    expected = document("workload", "simulate", trace)
    trace.write_text("\t".join(f"column{n}" for n in range(18)) + "\n" + TRACE)
    assert document("workload", "simulate", trace) == expected
