import random
import re
from collections import Counter

import pytest

from cluster_tui.workload.prepare import apportioned
from cluster_tui.workload.properties import Properties
from tests.support.paths import public

SETTINGS = """\
random.seed = 7   # fixed
src.dir = in
dest.dir = jobs
scheduling.classes = low high
scheduling.classes.low = 3
scheduling.classes.high = 1
job.memory = 4 8
job.memory.4 = 1
job.memory.8 = 1
submission.spread = 400
"""


@pytest.fixture
def settings(tmp_path):
    def write(text=SETTINGS, jobs=8):
        (tmp_path / "in").mkdir(exist_ok=True)
        for n in range(jobs):
            (tmp_path / "in" / f"{n}.job").write_text(
                f"# a licence\ntod = {1000 - 7 * n}\nelapsed = 2000 1000\nthreads = 2\n"
                "user = u\nmemory = 1\nclass = old\nmachines = 5\n"
            )
        (tmp_path / "settings").write_bytes(text.encode())
        return tmp_path / "settings"

    return write


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def pauses(control):
    return [float(text) for text in re.findall(r"\[sleep ([\d.]+)S\]", control.read_text())]


def test_jobs_are_listed_by_their_time_with_values_in_proportion(settings, run, tmp_path):
    run("workload", "prepare", settings(SETTINGS + "compression = 4\n"))
    control = tmp_path / "job.ctl"
    blocks = [rf"s -c 4 jobs/{n}\.job\n\[sleep \d+S\]\n\n" for n in reversed(range(8))]
    assert re.fullmatch("".join(blocks), control.read_text())
    assert 0 < max(pauses(control)) <= 100
    jobs = [Properties(path) for path in (tmp_path / "jobs").iterdir()]
    assert Counter(job.get("class") for job in jobs) == {"low": 6, "high": 2}
    assert Counter(job.get("memory") for job in jobs) == {"4": 4, "8": 4}
    assert {(*job.heading, job.get("elapsed"), job.get("services")) for job in jobs} == {
        ("# a licence", "2000 1000", "")
    }


def test_a_class_overrides_memory_machines_and_type(settings, run, tmp_path):
    more = "scheduling.maxmem.high=99\nscheduling.maxproc.high=2\nscheduling.type.high=x\n"
    run("workload", "prepare", settings(SETTINGS + more))
    jobs = [Properties(path).values for path in (tmp_path / "jobs").iterdir()]
    assert {(j["class"], j["memory"] == "99", j["machines"], j.get("type")) for j in jobs} == {
        ("high", True, "2", "reserve"),
        ("low", False, "5", None),
    }


def test_a_seed_gives_the_same_bytes_however_the_file_was_saved(settings, run, tmp_path):
    odd = "\ufeff\r\n" + SETTINGS.replace("\n", " \r\n\r\n").replace("job.mem", "Job.Mem")
    texts = {"a": SETTINGS, "b": odd, "c": SETTINGS.replace("= 7", "= tod")}
    for name, text in texts.items():
        run("workload", "prepare", settings(text), "--out", tmp_path / name)
    assert contents(tmp_path / "a") == contents(tmp_path / "b") != contents(tmp_path / "c")
    assert not (tmp_path / "jobs").exists()


def test_pauses_do_not_vanish_when_jobs_outnumber_seconds(settings, run, tmp_path):
    run("workload", "prepare", settings(SETTINGS.replace("400", "10"), jobs=100))
    found = pauses(tmp_path / "job.ctl")
    assert max(found) <= 0.2
    assert sum(found) == pytest.approx(10, rel=0.2)


def test_each_count_is_within_one_of_exact():
    rng = random.Random(1)
    for _ in range(300):
        weights = {str(n): rng.choice([0, 0.1, 1, 3, 75]) for n in range(rng.randint(0, 9))}
        weights["last"], jobs = 1, rng.randint(1, 60)
        shares = apportioned(weights, jobs)
        assert sum(share.jobs for share in shares) == jobs
        assert all(abs(s.jobs - s.weight * jobs / sum(weights.values())) < 1 for s in shares)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("submission.spread = 400", "", "submission.spread: missing"),
        ("job.memory.8 = 1", "", "job.memory.8: missing"),
        ("low = 3", "low = -3", "scheduling.classes.low: '-3' is not a number"),
        ("low = 3", "low = nan", "scheduling.classes.low: 'nan' is not a number"),
        ("4 = 1\njob.memory.8 = 1", "4 = 0\njob.memory.8 = 0", "job.memory: all its weights are 0"),
        ("low high", "low Low", "low is listed twice"),
        ("= 7", "= soon", "random.seed: 'soon' is neither"),
        ("= in", "= empty", "src.dir: "),
        ("= in", "= absent", "src.dir: cannot read"),
        ("= jobs", "= ./in", "dest.dir: it is src.dir"),
        ("= 400", "= 400\ncompression = 0", "compression: '0'"),
        ("= 400", "= 400\nsrc.dir = other", "src.dir is set twice"),
        ("= 400", "400", ":10: 'submission.spread 400' is not key = value"),
    ],
)
def test_a_mistake_names_the_file_and_key_and_writes_nothing(
    settings, run, tmp_path, old, new, words
):
    (tmp_path / "empty").mkdir()
    path = settings(SETTINGS.replace(old, new))
    before = contents(tmp_path)
    error = run("workload", "prepare", path, exit_code=2).err
    assert words in error
    assert str(path) in error
    assert contents(tmp_path) == before
    assert not (tmp_path / "jobs").exists()


def test_a_bad_job_and_a_misspelt_key_are_named(settings, run, tmp_path):
    path = settings(SETTINGS + "compresion = 4\n")
    assert (
        "compresion is not used; did you mean compression?" in run("workload", "prepare", path).err
    )
    (tmp_path / "in" / "9.job").write_text("tod = 1\nthreads = 1\nuser = u\nelapsed = 1 x\n")
    assert "9.job: elapsed: 'x' is not" in run("workload", "prepare", path, exit_code=2).err


def test_out_receives_a_folder_that_is_named_from_the_root(settings, run, tmp_path):
    path = settings(SETTINGS.replace("= jobs", f"= {tmp_path}/far/jobs"))
    run("workload", "prepare", path, "--out", tmp_path / "out")
    assert len(contents(tmp_path / "out")) == 9
    assert not (tmp_path / "far").exists()


@pytest.mark.parametrize("name", ["jobs.prepare", "jobs.prepare.fragment", "jobs.prepare.mixed"])
def test_duccs_own_files(document, tmp_path, name):
    made = document("workload", "prepare", public("ducc-15-min") / name, "--out", tmp_path)
    assert {field: sum(counts.values()) for field, counts in made["tallies"].items()} == {
        "class": 32,
        "memory": 32,
        "services": 32,
    }
    assert document("workload", "simulate", made["control"])["jobs"] == 32
