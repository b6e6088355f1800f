"""Commands are killed at random points, several at once, on two login nodes that share a home."""

import random
import re
import signal
import subprocess
from collections import Counter

import pytest

from tests.support.testbeds import wait_until

pytestmark = [pytest.mark.real, pytest.mark.timeout(1800)]
SEED = 1229
SIGNALS = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGHUP)
POINTS = ("before sbatch", "instead-of sbatch", "after sbatch", "after squeue", "any time", "never")
# It signals the command that started it, and has a file for as long as it runs.
WRAPPER = """
here=${0%/bin/*}
strike() { [ "$KILL_AT" = "$1 ${0##*/}" ] && kill -"$KILL_WITH" "$PPID"; }
touch "$here/busy-$$"; trap 'rm "$here/busy-$$"' EXIT; trap '' PIPE
strike before
strike instead-of && exit 1
said=$($real "$@"); status=$?
strike after
printf '%s\\n' "$said"; exit $status
"""


class Victim:
    def __init__(self, home, chance, points=POINTS):
        self.point, self.signal = chance.choice(points), chance.choice(SIGNALS)
        self.delay = chance.uniform(0, 3)
        kill = f"KILL_AT={self.point}", f"KILL_WITH={self.signal:d}"
        self.client = home.client(*kill, "CLUSTER_TUI_TIMEOUT=15", node=chance.choice((1, 2)))

    def begin(self, *argv):
        self.process = self.client.begin(*argv)
        return self

    def strike_if_due(self):
        if self.point == "any time":
            try:
                self.process.wait(self.delay)
            except subprocess.TimeoutExpired:
                self.process.send_signal(self.signal)

    def finish(self):
        self.out, self.err = self.process.communicate(timeout=400)
        assert "Traceback" not in self.err, self.err
        own = re.sub(r".*whose id was not known.*", "", self.err)  # it took up another's job
        told = re.findall(r"(?:submitted again as|job) (\d+)(?: was submitted|$)", own, re.M)
        self.reported = [*re.findall(r"^\d+$", self.out, re.M), *told]


@pytest.fixture(autouse=True)
def _wrappers(home):
    for program in ("sbatch", "squeue"):
        home.wrap(program, WRAPPER)


def no_client_runs(home):
    """A client that its time limit or its caller has killed leaves its file behind."""
    pids = (path.name.removeprefix("busy-") for path in home.folder.glob("busy-*"))
    return all(subprocess.run(["ps", "-p", pid], capture_output=True).returncode for pid in pids)


def test_submissions_are_neither_lost_nor_doubled(home):
    chance, victims = random.Random(SEED), {}
    for batch in range(8):
        names = [f"job-{batch}-{number}" for number in range(4)]
        for name in names:
            flags = ("--name", name, "--start", "+1h", "-t", "1m", "-D", home.folder)
            victims[name] = Victim(home, chance).begin("submit", "--wrap", "true", *flags)
        for name in names:
            victims[name].strike_if_due()
        for name in names:
            victims[name].finish()
    wait_until(lambda: no_client_runs(home))
    home.client().run("log", "1")  # any command takes them up

    queue = home.jobs()
    assert max(Counter(queue.values()).values()) == 1
    assert home.recorded() == sorted(queue)
    for name, victim in victims.items():
        own = [number for number, each in queue.items() if each == name]
        if victim.point == "never":
            assert (victim.process.returncode, len(own)) == (0, 1), victim.err
        if victim.signal == signal.SIGKILL and victim.process.returncode:
            assert set(victim.reported) <= set(own)
        else:
            assert sorted(set(victim.reported)) == own, (victim.point, victim.err)
    unreported = queue.keys() - {number for each in victims.values() for number in each.reported}
    assert unreported, "no kill fell between a job's arrival and its report"
    assert len(queue) < len(victims), "no kill fell before a job was sent"


def test_a_job_never_has_two_live_reruns(home):
    chance, calm, victims, cancelled = random.Random(SEED), home.client(), [], []
    commands = (("resubmit",), ("resubmit",), ("wait", "--retries", "1"))
    fails_once = (
        "[ -e $SLURM_JOB_NAME$TASK_ID ] && exec sleep 600; touch $SLURM_JOB_NAME$TASK_ID; false"
    )
    firsts = [
        calm.submit(fails_once, "--name", f"job{number}-", *["--array", "1-2"] * (number % 2))
        for number in range(5)
    ]
    calm.outcomes(*firsts)
    for first in firsts:
        # Every race may be won by a command that dies before it sends, so the last has none such.
        points = ("after sbatch", "never") if first == firsts[-1] else POINTS
        crowd = [
            Victim(home, chance, points).begin(*chance.choice(commands), first) for _ in range(4)
        ]
        for victim in crowd:
            victim.strike_if_due()
        for victim in crowd:
            if "resubmit" in victim.process.args:
                victim.process.wait(400)
        last = calm.run("resubmit", first)
        assert last.returncode in (0, 1), last.stderr
        assert len(home.active()) <= 1
        done = calm.run("cancel", first)
        cancelled += re.findall(r"cancelled (\d+)", done.stdout)
        assert not home.active(), done.stderr
        victims += crowd
    for victim in victims:
        victim.finish()
    wait_until(lambda: no_client_runs(home))

    queue = home.jobs()
    reruns = sorted(queue.keys() - set(firsts))
    assert max(Counter(queue.values()).values()) == 2
    assert (sorted(cancelled), home.recorded()) == (reruns, sorted(queue))
    assert {number for each in victims for number in each.reported} <= set(reruns)
