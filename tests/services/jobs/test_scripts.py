"""What would be sent to each scheduler, and what those scripts do when bash runs them."""

import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.paths import FIXTURES

CLUSTERS = {
    "slurm": ("slurm/22.05", "SLURM_ARRAY_TASK_ID"),
    "pbs": ("pbs/openpbs", "PBS_ARRAY_INDEX"),
    "torque": ("pbs/torque-6", "PBS_ARRAYID"),
    "gridengine": ("gridengine/8.1.9", "SGE_TASK_ID"),
    "oar": ("oar/2.5.9", "OAR_ARRAY_INDEX"),
}
ODD = ["a b", "it's", 'say "x"', "$(touch hit)", "`touch hit`", "é", "a#b", "a\\b", "50%"]


def source(cluster):
    return "--replay", FIXTURES / CLUSTERS[cluster][0]


@pytest.fixture
def draft(document):
    return lambda cluster, *argv: document("submit", *source(cluster), "--dry-run", *argv)


def execute(script, **variables):
    ids = {"PBS_JOBID": "7[3].head", "JOB_ID": "7", "OAR_JOB_ID": "7", "SLURM_JOB_ID": "7"}
    env = {"PATH": os.defpath, "HOME": "/home/job", **ids, **variables}
    return subprocess.run(["bash", "-c", script], env=env, capture_output=True, text=True)


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_a_full_request(draft, cluster, snapshot, tmp_path):
    flags = "--name fit -t 90m -N 2 --tasks 2 --cores 2 --array 1-6 -A lab --mail a@b.org --force"
    more = () if cluster == "oar" else ("--mem", "1.5G", "-d", "5", "--start", "2026-12-26 9:00")
    found = draft(cluster, "--wrap", "./fit", "--modules", "gcc mpi", *flags.split(), *more)
    assert "\n".join([found["script"], *found["commands"]]).replace(str(tmp_path), "") == snapshot


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_the_command_is_expanded_in_the_job(draft, cluster):
    command = 'echo "$HOME $TASK_ID $OMP_NUM_THREADS" >seen; exit 4'
    found = draft(cluster, "--wrap", command, "--array", "1-6", "--cores", "2")
    assert execute(found["script"], **{CLUSTERS[cluster][1]: "3"}).returncode == 4
    assert Path("seen").read_text() == "/home/job 3 2\n"


@pytest.mark.parametrize("text", ODD)
def test_odd_paths_stay_text(draft, text):
    """PBS's script enters the folder and opens the log itself."""
    Path(text).mkdir()
    pattern = text.replace("%", "%%")
    files = ("-D", text, "-o", f"{pattern}.%j", "--input", f"{pattern}.in", "--result", "%s.res")
    found = draft("pbs", "--wrap", 'echo "$INPUT|$RESULT"', *files)
    execute(found["script"])
    assert Path(text, f"{text}.7").read_text() == f"{text}.in|{text}.res\n"
    assert not list(Path().rglob("hit"))


@pytest.mark.parametrize("name", ODD)
def test_an_odd_name_is_one_word_of_one_directive_on_slurm(draft, name):
    script = draft("slurm", "--wrap", "true", "--name", name)["script"]
    assert shlex.split(script.splitlines()[1]) == ["#SBATCH", f"--job-name={name}"]


@pytest.mark.parametrize(
    ("cluster", "flags", "words"),
    [
        ("pbs", ["--name", "a b"], "--name: PBS takes only letters"),
        ("pbs", ["--name", "a,b"], "not ,"),
        ("pbs", ["--qos", "high"], "--qos: PBS has no such thing"),
        ("gridengine", ["--name", "é"], "not é"),
        ("gridengine", ["--name", "1st"], "a letter first"),
        ("gridengine", ["--array", "0-3"], "counts tasks from 1"),
        ("gridengine", ["-d", "afterok:4"], "however the other ends"),
        ("oar", ["--name", "$(id)"], "would expand the $"),
        ("oar", ["--mem", "1G"], "OAR has no such thing"),
        ("oar", ["--array", "1-3%1"], "cannot limit"),
        ("oar", ["--array", "1-3", "-d", "4"], "would drop it"),
        ("slurm", ["--name", "a\n#SBATCH -N 99"], "line break"),
        ("slurm", ["--wrap", "#SBATCH -N 99\ntrue"], "would be a directive"),
        ("slurm", ["--wrap", "cd x && ./a", "--tasks", "2"], "put $MPIRUN"),
        ("slurm", ["--array", "1-1000000000"], "100,000 tasks at most"),
        ("slurm", ["--array", "1000000000"], "999,999,999 at most"),
        ("slurm", ["-o", "%a.out"], "this is no array"),
        ("slurm", ["--scratch", "--stage", "../x"], "below the job's directory"),
    ],
)
def test_what_cannot_arrive_intact_is_refused(run, cluster, flags, words):
    argv = ("submit", *source(cluster), "--dry-run", "--wrap", "true", *flags)
    assert words in run(*argv, exit_code=2).err


@pytest.mark.parametrize(
    ("cluster", "flags", "words"),
    [
        ("slurm", "-p debug -t 10h", "debug allows 30m"),
        ("slurm", "-p debug -N 3", "debug allows 2 nodes"),
        ("slurm", "--cores 999", "the cluster has no node with 999 cores"),
        ("slurm", "-p gpus", "did you mean gpu?"),
        ("pbs", "--cores 512", "Too large"),
        ("gridengine", "--gpus 9", "Too large"),
    ],
)
def test_what_could_not_run_needs_force(run, cluster, flags, words):
    argv = ("submit", *source(cluster), "--dry-run", "--wrap", "true", *flags.split())
    assert words in run(*argv, exit_code=1).err
    assert words in run(*argv, "--force").err


def test_a_partition_is_named_only_where_the_default_cannot_serve(draft):
    assert "--partition" not in draft("slurm", "--wrap", "true", "--cores", "4")["script"]
    assert "--partition=gpu" in draft("slurm", "--wrap", "true", "--gpus", "v100:2")["script"]


def test_openpbs_is_asked_in_forms_that_its_server_took(draft):
    """It refused a fraction, days, memory beside select, and an array from 1 to 1."""
    flags = "--mem 1.5G -t 1d --gpus 2 --cores 8 -q gpu --array 1 -d afterok:7.head --force"
    found = draft("pbs", "--wrap", "true", *flags.split())
    assert re.findall("#PBS (.*)", found["script"]) == [
        "-N true",
        "-q gpu",
        "-l select=1:ncpus=8:mem=1536mb:ngpus=2",
        "-l walltime=24:00:00",
        "-j oe",
        "-J 1-2:2",
    ]
    assert "qsub -W depend=afterok:7.head" in found["commands"][0]


@pytest.mark.parametrize(
    ("cluster", "arrays"),
    [("gridengine", ["-t 1-3", "-t 7-20:13"]), ("pbs", ["-J 1-3", "-J 7-20:13"])],
)
def test_scattered_tasks_take_several_arrays(draft, cluster, arrays):
    found = draft(cluster, "--wrap", "true", "--array", "1-3,7,20")
    assert [re.search(r"-[tJ] \S+", command)[0] for command in found["commands"]] == arrays
    assert not re.search(r"(?m)^#\S+ -[tJ] ", found["script"])


def test_oar_gives_its_tasks_their_own_indexes(draft):
    found = draft("oar", "--wrap", 'echo "é $TASK_ID" >seen', "--array", "2,5")
    words = shlex.split(found["commands"][0])
    assert words[words.index("--array") + 1] == "2"
    assert "#OAR --array" not in found["script"]
    Path("SCRIPT").write_text(found["script"])
    execute(words[-1], OAR_ARRAY_INDEX="2", OAR_ARRAY_ID="7")
    assert Path("seen").read_text() == "é 5\n"


def test_an_own_script_is_sent_as_it_is_but_for_its_line_ends(draft):
    Path("job.sh").write_bytes(b"\xef\xbb\xbf\r\n#!/bin/sh\r\n#SBATCH -J mine -t 5\r\ntrue\r\n")
    found = draft("slurm", "job.sh", "--cores", "2")
    assert found["script"] == "#!/bin/sh\n#SBATCH -J mine -t 5\ntrue\n"
    assert "--cpus-per-task=2" in found["commands"][0]
    assert not re.search("job-name|nodes|output", found["commands"][0])


@pytest.mark.parametrize(
    ("content", "words"),
    [(b"", "is empty"), (b"\x7fELF\0", "holds NUL bytes"), (b"\xff\xfe#", "save it as UTF-8")],
)
def test_what_is_no_script(run, content, words):
    Path("job.sh").write_bytes(content)
    assert words in run("submit", *source("slurm"), "--dry-run", "job.sh", exit_code=2).err


def test_a_users_template_extends_the_sites_and_ours(draft, run, tmp_path):
    (site := tmp_path / "site/templates").mkdir()
    (own := tmp_path / "config/cluster-tui/templates").mkdir(parents=True)
    (site / "slurm.sh.j2").write_text(
        '{% extends "builtin/slurm.sh.j2" %}{% block setup %}echo ${#HOME} site\n{% endblock %}'
    )
    (own / "slurm.sh.j2").write_text(
        '{% extends "site/slurm.sh.j2" %}\r\n'
        "{% block setup %}{{ super() }}echo {{ job.name | quote }}\r\n{% endblock %}"
    )
    script = draft("slurm", "--wrap", "echo job", "--name", "a;b")["script"]
    assert execute(script).stdout == "9 site\na;b\njob\n"

    (own / "slurm.sh.j2").write_text("#!/bin/sh\n{{ jbo.name }}")
    error = run("submit", *source("slurm"), "--dry-run", "--wrap", "true", exit_code=2).err
    assert f"{own}/slurm.sh.j2, line 2: 'jbo' is undefined" in error


@pytest.mark.parametrize("preset", ["gaussian", "gromacs", "python"])
def test_the_examples_make_valid_scripts(draft, preset):
    script = draft("slurm", "--preset", preset, "--input", "a.in", "--cores", "3")["script"]
    assert "--cpus-per-task=3" in script
    assert "INPUT=a.in" in script
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_a_wrong_preset_is_named(run):
    argv = ("submit", *source("slurm"), "--dry-run", "--preset")
    Path("p.toml").write_text('Command = "x"\nWalltime = 60')
    assert "p.toml: walltime: 60 is hours on OAR" in run(*argv, "p.toml", exit_code=2).err
    assert "did you mean gaussian?" in run(*argv, "gausian", exit_code=2).err
    assert "--input: the command uses $INPUT" in run(*argv, "gaussian", exit_code=2).err


@pytest.mark.parametrize(
    ("cluster", "directive"),
    [("slurm", "#SBATCH --chdir="), ("gridengine", "#$ -wd "), ("oar", "#OAR -d ")],
)
def test_a_scripts_own_directory_holds_unless_one_is_named(draft, cluster, directive, tmp_path):
    Path("job.sh").write_text(f"#!/bin/sh\n{directive}{tmp_path.parent}\ntrue\n")
    options = draft(cluster, "job.sh")["commands"][0].rpartition("&&")[2]
    assert not re.search(f"-cwd|{tmp_path}", options)
    options = draft(cluster, "job.sh", "-D", tmp_path)["commands"][0].rpartition("&&")[2]
    assert str(tmp_path) in options


@pytest.mark.parametrize("name", ["a\necho b", os.fsdecode(b"caf\xe9")])
def test_the_working_folder_is_checked_too(run, name, monkeypatch):
    Path(name).mkdir()
    monkeypatch.chdir(name)
    argv = ("submit", *source("slurm"), "--dry-run", "--wrap", "true")
    assert "--chdir: " in run(*argv, exit_code=2).err


@pytest.mark.parametrize("output", ["/dev/null", "%x.o%j"])
def test_pbs_gets_no_file_of_its_own_where_that_would_be_in_the_way(draft, output):
    assert "#PBS -o /dev/null" in draft("pbs", "--wrap", "true", "-o", output)["script"]


@pytest.mark.parametrize("cluster", ["pbs", "torque", "gridengine"])
@pytest.mark.parametrize(
    ("start", "flags", "expected"),
    [
        ("2027-01-05 09:00 UTC", (), "&& qsub .*-a 202701051000.00"),
        (
            "2027-01-05 09:00 UTC",
            ("--server-tz=Asia/Tokyo",),
            "TZ=Asia/Tokyo qsub .*-a 202701051800",
        ),
        ("2027-10-31 00:30 UTC", (), "TZ=UTC qsub .*-a 202710310030"),  # 02:30 comes twice
    ],
)
def test_a_start_leaves_the_zone_alone_that_a_job_inherits(
    draft, monkeypatch, cluster, start, flags, expected
):
    monkeypatch.setenv("TZ", "Europe/Paris")
    time.tzset()
    found = draft(cluster, "--wrap", "true", "--start", start, "--force", *flags)
    assert re.search(expected, found["commands"][0])
