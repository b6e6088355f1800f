"""`plan`, `limits`, `why`, `jobs` and `status` on captures of real sites with limits.

Maya runs two jobs with 40 of the 48 cores of QOS normal, and with both licences. Ingrid has 16
more of the 64 cores of the account science. Slurm gave the reasons that the names tell.
"""

import re
import shutil

import pytest

from cluster_tui.model.units import HOUR
from tests.support.paths import SLURM
from tests.support.pilot import dashboard


@pytest.fixture(params=["22.05", "24.11"])
def site(request, monkeypatch):
    monkeypatch.setenv("LOGNAME", "maya")
    return "--replay", SLURM / f"limits-{request.param}"


@pytest.fixture
def jobs(site, document):
    listed = document("jobs", *site, "--filter", "state:running|pending")["jobs"]
    return {job["name"]: job for job in listed}


def short(limit):
    return tuple(limit[key] for key in ("scope", "name", "resource", "limit", "used"))


def test_limits_lists_each_with_its_use(site, document):
    found = document("limits", *site)
    limits = {short(limit): limit for limit in found["limits"]}
    assert limits.keys() >= {
        ("qos", "normal", "cores", 48, 40),
        ("qos", "normal", "gpus", 2, 0),
        ("qos", "gpuq", "gpus", 3, 0),  # the controller shows no entry for it yet
        ("qos", "gpuq", "walltime", 12 * HOUR, None),
        ("qos", "high", "gpus:a100", 4, 0),
        ("qos", "high", "cores_seconds", 150 * HOUR, 0),
        ("licence", "matlab", "licence:matlab", 2, 2),
    }
    assert limits["account", "science", "cores", 64, 56]["held_by"] == {"maya": 40, "ingrid": 16}
    assert {each["account"]: each["factor"] for each in found["fair_share"]} == {
        "astro": 0.2,
        "biolab": 0.6,
    }


def test_the_plan_waits_for_the_job_that_frees_the_limit(site, jobs, document, run):
    assert document("plan", *site, "--cores", 8, "-w", "10m")["verdict"] == "now"
    request = "plan", *site, "-N", 2, "--cores", 12, "-w", "10m"
    found = document(*request)
    assert (found["verdict"], found["behind_queue"]["start"]) == ("later", jobs["first"]["end"])
    assert short(found["limit"]) == ("qos", "normal", "cores", 48, 40)
    assert found["slot"]["start"] < jobs["second"]["end"]
    printed = run(*request).out
    assert f"when your job {jobs['first']['id']} ends (40 of 48 cores for QOS normal)" in printed
    assert "account biolab and QOS high: starts now" in printed


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("-N 4 --cores 16", "QOS normal allows 48 cores a user"),
        ("--qos high -w 3h --cores 1", "QOS high allows 2h a job"),
        ("-p gpu --cores 1", "QOS gpuq of partition gpu requires at least 1 GPU a job"),
    ],
)
def test_plan_and_submit_agree_on_never(site, run, flags, words):
    assert f"never: {words}" in run("plan", *site, *flags.split()).out
    flags = flags.replace("-w", "-t").split()
    assert words in run("submit", *site, "--wrap=true", "--dry-run", *flags, exit_code=1).err


def test_why_tells_later_from_never_under_one_reason(site, jobs, document):
    found = {each["id"]: each for each in document("why", *site)["jobs"]}
    waits, too_large, licensed = (
        found[jobs[name]["id"]] for name in ("waits", "too-large", "licensed")
    )
    assert waits["reason"] == too_large["reason"] == "QOSMaxCpuPerUserLimit"
    assert (waits["never_starts"], waits["waits_for"]) == (False, [jobs["second"]["id"]])
    assert [each["name"] for each in waits["limits"]] == ["normal", "science"]
    assert (too_large["never_starts"], too_large["waits_for"]) == (True, [])
    assert (licensed["limit"]["name"], licensed["start"]) == ("matlab", jobs["first"]["end"])
    assert (jobs["waits"]["never_starts"], jobs["too-large"]["never_starts"]) == (False, True)


def test_why_of_a_job_that_does_not_wait(site, jobs, document, run):
    found = document("why", jobs["other"]["id"], *site)
    assert (found["state"], found["never_starts"], found["limit"]) == ("running", False, None)
    assert "is not in the queue" in run("why", "99999", *site, exit_code=1).err


def test_limits_that_cannot_be_read_are_unknown(site, run, tmp_path):
    folder = shutil.copytree(site[1], tmp_path / "hidden")
    (folder / "scontrol-assoc_mgr.txt").write_text("Access/permission denied\n")
    assert "could not be read" in run("limits", "--replay", folder).out
    assert "could not be read" in run("plan", "--replay", folder, "--cores", 16).out


def test_an_anonymous_capture_has_the_limits_and_no_names(site, run, document, tmp_path):
    run("capture", tmp_path / "copy", *site, "--anonymize")
    text = "".join(path.read_text() for path in (tmp_path / "copy").iterdir())
    assert not re.findall("maya|ingrid|astro|science|biolab|matlab|gpuq|onejob", text)
    found = document("plan", "--replay", tmp_path / "copy", "-N", 2, "--cores", 12, "-w", "10m")
    assert (found["verdict"], short(found["limit"])[2:]) == ("later", ("cores", 48, 40))


def test_status_lists_what_is_down_and_what_is_coming(site, run, document):
    printed = run("status", *site).out
    assert re.search(r"cpu06 +down +07:0\d +power supply failed", printed)
    assert re.search(r"workshop .* cpu\[01-02\] +accounts biolab", printed)
    (found,) = document("status", *site)["clusters"]
    assert [each["name"] for each in found["reservations"]] == ["workshop", "maintenance"]
    assert len(found["out_of_service"]) == 3


async def test_the_limits_page_and_the_waiting_jobs_page(site):
    async with dashboard(*site) as user:
        await user.press("7")
        await user.wait_for("you 40, ingrid 16")
        assert "40 in use, 8 left" in user.line_with("48 cores a user")
        await user.press("2")
        assert "never: over a limit" in user.line_with("too-large")
        await user.press("/", *"name:waits", "enter", "enter")
        await user.wait_for("with 40 in use; it asks for 16")


async def test_enter_leads_a_user_who_cannot_reserve_to_the_form(site):
    async with dashboard(*site) as user:
        await user.press("4", "tab", "1", "tab", "tab", "4", "enter")
        await user.wait_for("Starts")
        await user.press("enter")
        await user.wait_for("script or command")
