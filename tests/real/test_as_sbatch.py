"""`submit` gives the job that sbatch gives, and says of it what Slurm says. All jobs are held."""

import re
import shlex
import subprocess

import pytest

from tests.support.slurm_home import USER

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
NOT_COMPARED = re.compile(
    r"\b(JobId|ArrayJobId|HetJobId|HetJobIdSet|\w+Time|LastSchedEval|Sid|Command|Priority)=\S*"
)

# A script's lines, with | between them, and then the variables and flags that both clients get.
SAME = {
    "bare": ("", ""),
    "mpi": ("#SBATCH -N 2|#SBATCH --ntasks-per-node=8|#SBATCH -t 1-0|#SBATCH --mem=8G", ""),
    "open nodes": ("#SBATCH --ntasks=40 --mem-per-cpu 500 --time 45", ""),
    "hybrid": ("#SBATCH -n4 -c4 -N2 -Jhybrid -t1:30", ""),
    "range": ("#SBATCH --nodes=2-4 --exclusive", ""),
    "all memory": ("#SBATCH --mem=0 -o all.out", ""),
    "abbreviated": ("#SBATCH --job=glacier --out=%x-%j.out --part debug --cpus-per-t=2", ""),
    "quotes": ("""#SBATCH -J "two words" --comment='a # b' # -N 3""", ""),
    "too late": ("#SBATCH -J early|echo|#SBATCH -N 2 -J late", ""),
    "commented": ("##SBATCH -N 2| #SBATCH -N 3|# SBATCH -N 4|#SBATCH\t-c\t2", ""),
    "twice": ("#SBATCH -t 10 -c 2|#SBATCH --time=20 -c 3", ""),
    "gres": ("#SBATCH -p gpu --gres=gpu:a100:2 --cpus-per-gpu=4 --mem-per-gpu=8G", ""),
    "gpus in all": ("#SBATCH -p gpu -G 3", ""),
    "gpus a task": ("#SBATCH -p gpu -n 2 --gpus-per-task=1", ""),
    "shard": ("#SBATCH -p gpu --gres=shard:2", ""),
    "array": ("#SBATCH --array=0-20:5%2 -o logs/%A_%a.out -e logs/%A_%a.err", ""),
    "places": ("#SBATCH -w cpu[01-02] -x cpu03 -C intel&ib -D logs", ""),
    "two partitions": ("#SBATCH -p debug,batch -t 2:00:00", ""),
    "shorter if need be": ("#SBATCH -p debug --time=30 --time-min=10", ""),
    "qos": ("#SBATCH --qos=onejob -A biolab --nice=5 --no-requeue", ""),
    "mail": ("#SBATCH --mail-type=END,FAIL --mail-user=a@b.org --signal=B:USR1@60", ""),
    "singleton": ("#SBATCH -J once -d singleton", ""),
    "pbs": ("#PBS -N dunes|#PBS -l nodes=2:ppn=4,walltime=02:00:00|#PBS -o dunes.log", ""),
    "pbs select": ("#PBS -l select=2:ncpus=4:mpiprocs=2|#PBS -l mem=2gb|#SBATCH -J own", ""),
    "pbs ignored": ("#SBATCH --ignore-pbs|#PBS -N dunes -l nodes=2", ""),
    "bsub": ("#BSUB -J lsf|#BSUB -n 4|#BSUB -W 30", ""),
    "heterogeneous": ("#SBATCH -n 1 -c 4 -t 10|#SBATCH hetjob|#SBATCH -n 8 --mem-per-cpu=100", ""),
    "latin-1": ("# r\udce9sum\udce9|#SBATCH -c 2", ""),
    "variables": ("#SBATCH -p batch -t 5 -o a.out", "SBATCH_PARTITION=debug SBATCH_OUTPUT=b-%j"),
    "variable name": ("#SBATCH -J own", "SBATCH_JOB_NAME=other SBATCH_TIMELIMIT=7"),
    "variable memory": ("#SBATCH --mem=2G", "SBATCH_MEM_PER_CPU=100"),
    "flag over variable": ("", "SBATCH_PARTITION=debug SBATCH_TIMELIMIT=7 -p batch --time=45"),
    "time": ("#SBATCH -t 5", "-t 45"),
    "tasks": ("#SBATCH --ntasks=16", "--ntasks=8 --mem-per-cpu=2G"),
    "short flags": ("", "-n 4 -c 2 -N 1 -J short -C intel"),
    "per node": ("#SBATCH -N 2", "--ntasks-per-node 4 --mem 500"),
    "flag range": ("#SBATCH -N 1", "--nodes=2-4 --mem=0"),
    "flag gres": ("#SBATCH -p gpu --gres=gpu:1", "--gres=gpu:v100:2"),
    "passed on": ("", "--export=NONE --comment=x --no-requeue --hint=nomultithread --tmp=0"),
    "flag logs": ("#SBATCH -o a.out", "--output=logs/%j.out --error logs/%j.err"),
    "flag array": ("#SBATCH -a 1-9", "--array=2,4"),
    "flag qos": ("", "--qos onejob --account=biolab --nodelist=cpu03"),
}
# Our flags on a script, and then the script that sbatch needs for the job that they mean.
REPLACING = {
    "threads": ("#SBATCH -N 2 -c 2", "--cores 4", "#SBATCH -N 2 -c 4"),
    "ranks": ("#SBATCH -N 2 -n 16", "--tasks 2", "#SBATCH -N 2 --ntasks-per-node=2"),
    "memory": ("#SBATCH -p gpu -G 1 --mem-per-gpu=8G", "--mem 2G", "#SBATCH -p gpu -G 1 --mem=2G"),
    "memory a core": ("#SBATCH --mem=8G", "--mem-per-cpu=1G", "#SBATCH --mem-per-cpu=1G"),
    "gpus": ("#SBATCH -p gpu -N 1 --gpus=a100:1", "--gpus 2", "#SBATCH -p gpu -N 1 --gres=gpu:2"),
    "of pbs": ("#PBS -N dunes -l mem=2gb", "--mem-per-cpu=9", "#SBATCH -J dunes --mem-per-cpu=9"),
}


def write_script(home, lines):
    text = "\n".join(["#!/bin/sh", *lines.split("|"), "true", ""])
    (home.folder / "job.sh").write_bytes(text.encode(errors="surrogateescape"))


def start(home, variables, *argv):
    """Returns the id and the errors that a client prints in the user's folder."""
    state = f"XDG_STATE_HOME={home.state}"
    argv = home.slurm.command(USER, "env", "-C", home.folder, state, *variables, *argv)
    done = subprocess.run(argv, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr


def shown(home, job):
    return home.run("scontrol", "show", "job", job)


def comparable(home, job):
    words = NOT_COMPARED.sub("", shown(home, job)).split()
    ids = rf"\b({job}|{int(job) + 1})(?=[._]|$)"  # a second component has the next id
    return [re.sub(ids, "ID", word) if word.startswith("Std") else word for word in words]


def check_totals(said, fields):
    """Slurm's own count is for the fewest nodes that it may use, so only fixed totals compare."""
    cores = [int(count) for count in re.findall(r"(\d+) cores?(?:,| \+)", said)]
    requested = re.findall(r"\b(?:Req)?TRES=(cpu=\S+)", fields)
    if cores and "GPU" not in said and "whole" not in said:
        assert cores == [int(re.match(r"cpu=(\d+)", tres)[1]) for tres in requested], said
    if gpus := re.search(r"(\d+) (?:\w+ )?GPUs?,", said):
        assert re.search(rf"gres/gpu(:\w+)?={gpus[1]}\b", requested[0]), said
    if minutes := re.search(r"for (\d+)m\.", said):
        assert f"TimeLimit=00:{int(minutes[1]):02}:00" in fields, said


@pytest.fixture
def home(home):
    (home.folder / "logs").mkdir()
    home.slurm.give(USER, home.folder / "logs")
    return home


@pytest.mark.parametrize("case", SAME)
def test_the_same_job(home, case):
    lines, words = SAME[case][0], shlex.split(SAME[case][1])
    variables = [word for word in words if word.startswith("SBATCH_")]
    flags = ["--hold", *words[len(variables) :], "job.sh"]
    write_script(home, lines)
    if case == "singleton":  # Slurm clears the dependency of the first job at a time of its own
        start(home, variables, "sbatch", *flags)
    theirs, _ = start(home, variables, "sbatch", "--parsable", *flags)
    ours, said = start(home, variables, home.slurm.program, "submit", *flags)
    assert comparable(home, ours) == comparable(home, theirs)
    check_totals(said, fields := shown(home, ours))
    if "ArrayTaskId" not in fields:
        (record,) = home.records()
        assert record["name"] == re.search("JobName=(.*)", fields)[1]
        pattern = record["output"].replace("%j", ours).replace("%x", record["name"])
        assert pattern == re.search("StdOut=(.*)", fields)[1]
    home.run("scancel", ours, theirs)  # the fixture would name each component, which Slurm refuses


@pytest.mark.parametrize("case", REPLACING)
def test_a_flag_replaces_what_it_means(home, case):
    lines, flags, meant = REPLACING[case]
    write_script(home, meant)
    theirs, _ = start(home, (), "sbatch", "--parsable", "--hold", "job.sh")
    write_script(home, lines)
    ours, said = start(home, (), home.slurm.program, "submit", "--hold", *flags.split(), "job.sh")
    assert comparable(home, ours) == comparable(home, theirs)
    check_totals(said, shown(home, ours))
