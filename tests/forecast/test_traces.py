import csv
import math
import statistics

import pytest

from tests.support.paths import public
from tests.support.queueing import past_jobs, swf_lines

JOBS = list(past_jobs(600))


@pytest.fixture
def trace(tmp_path):
    def write(lines, end="\n", start=""):
        path = tmp_path / "trace.swf"
        path.write_bytes((start + end.join(lines) + end).encode())
        return path

    return write


@pytest.fixture
def rows(run, tmp_path):
    def forecast(path):
        run("workload", "forecast", path, "--out", tmp_path / "out.csv")
        head, *found = csv.reader((tmp_path / "out.csv").read_text().splitlines())
        assert head == ["job", "p10", "p50", "p90"]
        return [[int(each) for each in row] for row in found]

    return forecast


def with_fields(lines, **values):
    """`f3=-1` sets the third field of each line."""
    return [
        " ".join(str(values.get(f"f{n}", old)) for n, old in enumerate(line.split(), 1))
        for line in lines
    ]


def error(forecasts, waits):
    pairs = list(zip(forecasts, waits, strict=True))[len(waits) // 5 :]
    return statistics.mean(abs(math.log((p50 + 60) / (wait + 60))) for p50, wait in pairs)


def test_the_printed_score_is_that_of_the_file_and_beats_the_median_wait(trace, rows, document):
    jobs = list(past_jobs(1500))
    path, waits = trace(swf_lines(jobs)), [job.start - job.submit for job in jobs]
    found, score = rows(path), document("workload", "forecast", path)
    assert [row[0] for row in found] == list(range(1, 1501))
    assert all(0 <= p10 <= p50 <= p90 for _, p10, p50, p90 in found)
    assert score["error"] == pytest.approx(error([row[2] for row in found], waits))
    assert score["error"] < 0.6 * error([statistics.median(waits)] * 1500, waits)
    held = [wait <= row[3] for wait, row in zip(waits, found, strict=True)][300:]
    assert score["within_p90"] == pytest.approx(statistics.mean(held))
    assert 0.84 < score["within_p90"] < 0.96


@pytest.mark.parametrize("cut", [40, 333])
def test_another_future_changes_no_earlier_forecast(cut, trace, rows):
    now = JOBS[cut].submit

    def altered(job):
        if job.submit > now:
            job = job._replace(size=1, limit=77)
        start = job.start if job.start <= now else job.start + 5000
        return job._replace(start=start, end=job.end if job.end <= now else job.end + 9000)

    before, after = (rows(trace(swf_lines(jobs))) for jobs in (JOBS, map(altered, JOBS[:-50])))
    assert before[: cut + 1] == after[: cut + 1]
    assert before[cut + 1 : cut + 50] != after[cut + 1 : cut + 50]


def test_a_jobs_own_wait_does_not_change_its_forecast(trace, rows):
    lines = swf_lines(JOBS[:200])
    found = [rows(trace(lines[:-1] + with_fields(lines[-1:], f3=wait))) for wait in (0, 9999, -1)]
    assert found[0] == found[1] == found[2]


def test_a_trace_as_people_save_it(trace, rows):
    lines = swf_lines(JOBS[:150])
    loose = ["; MaxProcs: 32", "", *("  " + line.replace(" ", "\t") for line in reversed(lines))]
    assert rows(trace(lines)) == rows(trace(loose, end="\r\n", start="\ufeff"))


def test_users_and_queues_may_be_missing(trace, rows):
    assert len(rows(trace(with_fields(swf_lines(JOBS[:80]), f12=-1, f15=-1)))) == 80


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"f3": -1}, "records no waits"),
        ({"f9": -1}, "records no time limits"),
        ({"f5": -1, "f8": -1}, "holds no job"),
        ({"f3": "soon"}, "trace.swf:1: "),
        ({"f4": "nan"}, "trace.swf:1: "),
    ],
)
def test_a_trace_that_is_of_no_use(fields, words, trace, run, tmp_path):
    path, out = trace(with_fields(swf_lines(JOBS[:80]), **fields)), tmp_path / "out.csv"
    assert words in run("workload", "forecast", path, "--out", out, exit_code=2).err
    assert not out.exists()


def test_the_trace_is_never_overwritten(trace, run):
    path = trace(swf_lines(JOBS[:80]))
    assert "itself" in run("workload", "forecast", path, "--out", path, exit_code=2).err
    assert path.read_text().splitlines() == swf_lines(JOBS[:80])


@pytest.mark.parametrize(("name", "goal"), [("swf-kth-sp2", 1.0), ("swf-curie", 0.6)])
def test_real_traces(name, goal, document):
    score = document("workload", "forecast", *public(name).glob("*.swf.gz"))
    assert score["error"] <= goal
    assert 0.87 <= score["within_p90"] <= 0.94
