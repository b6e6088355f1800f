"""What every adapter must do to submit, follow, cancel and book, with a reply lost at each step."""

import json
from contextlib import ExitStack
from pathlib import Path

import pytest

from cluster_tui.api import Cluster
from cluster_tui.model.command import Printed
from cluster_tui.model.errors import SlowError
from tests.support.fake_posix import FakeGridEngine, FakePbs
from tests.support.fake_slurm import FakeSlurm
from tests.support.oar_3 import Oar3
from tests.support.oar_server import Bookable, serve

SUBMIT = ("submit", "--wrap", "./fit", "-t", "1h")
BOOK = ("plan", "-N", "1", "-s", "+2h", "--book")
# A cluster's clients, and those that submit, list, cancel, book and release.
CLIENTS = {
    "slurm": (lambda: FakeSlurm(idle=True), "sbatch squeue scancel sbatch scancel"),
    "openpbs": (lambda: FakePbs(torque=False), "qsub qstat qdel pbs_rsub pbs_rdel"),
    "torque": (lambda: FakePbs(torque=True), "qsub qstat qdel qsub qdel"),
    "gridengine": (FakeGridEngine, "qsub qstat qdel qrsub qrdel"),
}
SERVERS = {"oar-2": Bookable, "oar-3": Oar3}
STEPS = ("submit", "follow", "cancel", "book", "release")


class WithClients:
    def __init__(self, kind, fake):
        self.fake = fake
        self.flags = ("--scheduler", {"openpbs": "pbs", "torque": "pbs"}.get(kind, kind))
        self.programs = dict(zip(STEPS, CLIENTS[kind][1].split(), strict=True))

    def lose(self, step, how):
        """Of the next command of that step: its `reply`, its `words`, or the `request` itself."""
        program, fake = self.programs[step], self.fake

        def lost(text):
            if program == "qstat" and fake.commands[-1].argv[1] in ("--version", "-help", "-Bf"):
                return text
            del fake.answers[program]
            fake.ignored.discard(program)
            if how == "words":
                return Printed("", "An error that nobody has seen before\n", 1)
            return SlowError(f"{program} gave no answer in 60 s")

        fake.answers[program] = lost
        fake.ignored |= {program} if how == "request" else set()

    def held(self):
        return len(self.fake.active()) + len(self.fake.reservations)

    def finish(self, code):
        for task in self.fake.tasks.values():
            if task.active:
                task.end("FAILED" if code else "COMPLETED", code)

    def add_namesake(self):
        self.fake.add("77", "fit", file="other.sh", directory=str(Path.cwd()))


class OnTheWeb:
    flags = ()

    def __init__(self, server):
        self.server, self.home, self._lost = server, server.home, {}

    def lose(self, step, how):
        self._lost[{"book": "submit", "release": "cancel"}.get(step, step)] = how

    def _unless_lost(self, step, carry_out):
        how = self._lost.pop(step, None)
        reply = None if how == "request" else carry_out()
        unheard_of = 500, {"message": "An error that nobody has seen before"}
        return reply if how is None else unheard_of if how == "words" else (504, "<html>")

    def __call__(self, path, query, headers):
        step = "follow" if query.keys() & {"ids", "job_ids", "user"} else ""
        return self._unless_lost(step, lambda: self.server(path, query, headers))

    def post(self, body):
        return self._unless_lost("submit", lambda: self.server.post(body))

    def delete(self, number):
        return self._unless_lost("cancel", lambda: self.server.delete(number))

    def held(self):
        return len(self.server.jobs)

    def finish(self, code):
        for number in list(self.server.jobs):
            self.server.end(number, "Terminated", exit_code=code << 8)

    def add_namesake(self):
        self.server.enqueue({"name": "fit", "command": "./other"})


@pytest.fixture(params=[*CLIENTS, *SERVERS])
def site(request, as_this_machines, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLUSTER_TUI_INTERVAL", "1")
    with ExitStack() as stack:
        if request.param in CLIENTS:
            yield WithClients(request.param, as_this_machines(CLIENTS[request.param][0]()))
            return
        monkeypatch.setenv("CLUSTER_TUI_USERNAME", "alice")
        url = stack.enter_context(serve(server := OnTheWeb(SERVERS[request.param]())))
        table = f'[clusters.lab]\nurl = "{url}"\nallow_public_scripts = true'
        (tmp_path / "site/config.toml").write_text(table)
        yield server


@pytest.fixture
def do(site, run):
    return lambda *argv, exit_code=0: run(*argv, *site.flags, exit_code=exit_code)


@pytest.fixture
def bookable(site):
    if isinstance(site, OnTheWeb) and isinstance(site.server, Oar3):
        pytest.skip("OAR 3 takes no bookings")


def states(printed):
    return [job["state"] for job in json.loads(printed.out)["jobs"]]


@pytest.mark.parametrize("lost", [None, "reply", "words"])
def test_a_job_is_submitted_once_and_followed_to_its_end(site, do, lost):
    if lost:
        site.lose("submit", lost)
    job = do(*SUBMIT).out.strip()
    assert site.held() == 1
    site.finish(3)
    assert states(do("wait", job, "--json", exit_code=1)) == ["failed"]


def test_a_job_that_was_lost_on_its_way_is_not_claimed_and_nor_is_a_namesake(site, do):
    site.lose("submit", "request")
    assert "not known whether the job was submitted" in do(*SUBMIT, exit_code=3).err
    site.add_namesake()
    assert "is job" not in do("cancel", "99999", exit_code=1).err


def test_a_job_is_found_although_the_first_look_is_lost_too(site, do):
    site.lose("submit", "reply")
    site.lose("follow", "reply")
    job = do(*SUBMIT).out.strip()
    assert "still" in do("resubmit", job, exit_code=1).err


def test_following_outlasts_a_lost_reply(site, do):
    job = do(*SUBMIT).out.strip()
    site.finish(0)
    site.lose("follow", "reply")
    printed = do("wait", job, "--json")
    assert (states(printed), "trying on" in printed.err) == (["completed"], True)


@pytest.mark.parametrize("lost", [None, "reply", "words"])
def test_a_failed_job_is_rerun_once_and_cancelled_by_its_first_id(site, do, lost):
    job = do(*SUBMIT).out.strip()
    site.finish(3)
    if lost:
        site.lose("submit", lost)
    assert do("resubmit", job).out.strip() != job
    do("resubmit", job, exit_code=1)
    assert site.held() == 1
    if lost:
        site.lose("cancel", lost)
    do("cancel", job)
    assert site.held() == 0


def test_a_cancellation_that_was_lost_on_its_way_is_not_called_done(site, do):
    job = do(*SUBMIT).out.strip()
    site.lose("cancel", "request")
    assert (do("cancel", job, exit_code=1).out, site.held()) == ("", 1)


@pytest.mark.parametrize("lost", [None, "reply", "words"])
def test_a_slot_is_booked_listed_and_given_up(site, bookable, do, lost):
    (booked,) = json.loads(do(*BOOK, "--json").out)["booked"]
    listed = json.loads(do("plan", "--list", "--json").out)["reservations"]
    assert ([each["id"] for each in listed], site.held()) == ([booked], 1)
    if lost:
        site.lose("release", lost)
    do("plan", "--cancel", booked, "-y")
    assert site.held() == 0


@pytest.mark.parametrize("lost", ["reply", "words", "request"])
def test_after_a_lost_booking_just_what_is_reported_is_held(site, bookable, do, lost):
    """A job can be known for ours, and is kept. A reservation that is not confirmed is released."""
    is_a_job = isinstance(site, WithClients) and site.programs["book"] in ("sbatch", "qsub")
    is_kept = is_a_job and lost != "request"
    site.lose("book", lost)
    printed = do(*BOOK, "--json", exit_code=0 if is_kept else 3)
    assert len(json.loads(printed.out)["booked"]) == site.held() == int(is_kept)
    assert ("may still be carried out" in printed.err) == (lost == "request")


def test_a_slots_program_is_a_job_like_any_other(site, do, tmp_path):
    if isinstance(site, OnTheWeb):
        pytest.skip("OAR's reservation runs the program itself")
    (folder := tmp_path / "site/templates").mkdir()
    for name in ("slurm", "pbs", "torque", "gridengine"):
        template = (
            f'{{% extends "builtin/{name}.sh.j2" %}}{{% block setup %}}: site\n{{% endblock %}}'
        )
        (folder / f"{name}.sh.j2").write_text(template)
    do(*BOOK, "--cores", "2", "-p", "./fit")
    (script,), (job,) = site.fake.scripts, site.fake.active()
    assert script.endswith(": site\n./fit\n")
    assert "NEW-ID" not in script
    assert all(id.removesuffix(".head") in script for id in site.fake.reservations)
    site.finish(3)
    do("resubmit", job)
    assert site.fake.scripts == [script, script]


def test_the_demo_keeps_the_contract_too():
    """It runs no command, so it has no reply to lose. tests/cli/test_plan.py books on it."""
    with Cluster(demo=True) as cluster:
        job = cluster.submit(command="./fit")
        cluster.cancel(job)
        again = cluster.resubmit(job)
        assert [(each.id, each.end) for each in cluster.status(job)] == [(again.id, None)]
