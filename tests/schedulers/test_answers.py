"""What each client's words mean. The texts are from real replies and the schedulers' sources."""

import pytest

from cluster_tui.model.command import Command, Printed
from cluster_tui.model.errors import UnreachedError
from cluster_tui.schedulers.gridengine import phrases as gridengine
from cluster_tui.schedulers.oar import web
from cluster_tui.schedulers.pbs import phrases as pbs
from cluster_tui.schedulers.responses import response_to
from cluster_tui.schedulers.slurm import phrases as slurm
from cluster_tui.transport.local import LocalRunner
from tests.support.paths import FIXTURES

CLIENTS = {
    "sbatch": slurm.SBATCH,
    "scontrol": slurm.CREATE_RESERVATION,
    "pbs": pbs.QSUB,
    "pbs_rsub": pbs.RSUB,
    "gridengine": gridengine.QSUB,
    "qrsub": gridengine.QRSUB,
}
FAILED = "sbatch: error: Batch job submission failed: "


def replying(printed):
    async def run(command):
        return printed

    return run


async def answer(client, output="", errors="", status=1):
    program = "qsub" if client in ("pbs", "gridengine") else client
    run = replying(Printed(output, errors, status))
    return await response_to(run, Command((program,)), CLIENTS[client])


def saved(name):
    return (FIXTURES / "pbs/openpbs-answers" / name).read_text()


@pytest.mark.parametrize(
    ("client", "text", "id"),
    [
        ("sbatch", "58\n", "58"),
        ("sbatch", "59;birch\n", "59@birch"),
        ("sbatch", "Submitted batch job 57\r\n", "57"),
        ("sbatch", "\x1b[32mSubmitted batch job 60 on cluster birch\x1b[0m\n", "60@birch"),
        ("scontrol", "Reservation created: slot-1\n", "slot-1"),
        ("pbs", saved("qsub-ok.out"), "0.head"),
        ("pbs", saved("qsub-array.out"), "4[].head"),
        ("pbs_rsub", "R16.head CONFIRMED\n", "R16.head"),
        ("gridengine", "11.1-20:2\n", "11"),
        ("gridengine", 'Your job-array 3.1-3:1 ("a") has been submitted\n', "3"),
        ("qrsub", "Your advance reservation 2 has been granted\n", "2"),
    ],
)
async def test_an_id(client, text, id):
    found = await answer(client, text, status=0)
    assert (found.ids, found.bare, found.words) == ((id,), True, "")


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("sbatch", f"{FAILED}Invalid qos specification"),
        ("sbatch", f"{FAILED}Requested node configuration is not available"),
        ("sbatch", f"{FAILED}Job violates accounting/QOS policy (job submit limit, user's size"),
        ("sbatch", f"sbatch: error: Please contact support\n{FAILED}Unspecified error"),
        ("sbatch", "sbatch: error: Invalid --time specification"),
        ("sbatch", "sbatch: unrecognized option '--no-such-option'"),
        (
            "sbatch",
            "sbatch: fatal: --mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive.",
        ),
        ("scontrol", "Error creating the reservation: Requested nodes are busy"),
        ("pbs", saved("qsub-bad-queue.err")),
        ("pbs", saved("qsub-over-limit.err")),
        ("pbs", saved("qsub-name-space.err")),
        ("pbs", "qsub: submit error (Job exceeds queue resource limits MSG=cannot locate nodes)"),
        ("pbs_rsub", "R18.head DENIED"),
        ("gridengine", 'Unable to run job: unknown resource "nosuch"\nExiting.'),
        ("gridengine", "Unable to run job: error: no suitable queues\nExiting."),
        ("qrsub", "advance_reservation: no suitable queues"),
        ("qrsub", 'Job was rejected because job requests unknown queue "nope"'),
        ("gridengine", "Unable to run job: the advance reservation id 999 is invalid"),
        ("sbatch", "allocation failure: Job violates accounting/QOS policy"),
        ("qrsub", 'denied: "nobody" must be manager or in userset "arusers"'),
    ],
)
async def test_a_known_refusal(client, text):
    found = await answer(client, errors=text)
    assert (found.refused, found.ids, "usage:" in found.words) == (True, (), False)
    assert text.splitlines()[0] in found.words


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("sbatch", f"{FAILED}Socket timed out on send/recv operation"),
        ("sbatch", f"{FAILED}Connection reset by peer"),
        ("sbatch", f"{FAILED}Unexpected message received"),
        ("sbatch", f"{FAILED}Unexpected missing socket error"),
        ("sbatch", f"{FAILED}Protocol authentication error"),
        ("sbatch", f"{FAILED}Invalid authentication credential"),
        ("sbatch", f"{FAILED}Unable to contact slurm controller (receive failure)"),
        ("sbatch", "hook: No space left on device"),
        ("sbatch", "curl: (7) Failed to connect to localhost port 9: Connection refused"),
        ("sbatch", ""),
        ("pbs", "qsub: Premature end of message"),
        ("pbs", "qsub: Protocol failure in commit"),
        ("pbs_rsub", "R17.head UNCONFIRMED"),
        ("gridengine", "Unable to run job: failed receiving gdi request response for mid=1"),
    ],
)
async def test_anything_else_is_no_refusal(client, text):
    found = await answer(client, errors=text)
    assert (found.refused, found.ids, bool(found.words)) == (False, (), True)


@pytest.mark.parametrize(
    ("client", "text"),
    [
        ("sbatch", f"{FAILED}Unable to contact slurm controller (connect failure)"),
        ("pbs", "Connection refused\nqsub: cannot connect to server head (errno=15010)"),
        ("gridengine", "error: unable to send message to qmaster using port 6444 on host"),
    ],
)
async def test_a_server_that_was_not_reached(client, text):
    assert isinstance((await answer(client, errors=text)).refusal(), UnreachedError)


@pytest.mark.parametrize("place", ["stdout", "before", "after", "same line", "as errors"])
@pytest.mark.parametrize("cause", ["Invalid qos specification", "Connection reset by peer"])
async def test_the_schedulers_error_outlasts_any_banner(place, cause):
    banner, error = "Welcome to the cluster. Mind the quota.\n" * 200, f"{FAILED}{cause}\n"
    output, errors = {
        "stdout": (banner, error),
        "before": ("", banner + error),
        "after": ("", error + banner),
        "same line": ("", banner.replace("\n", " ") + error),
        "as errors": ("", banner.replace("Welcome", "sbatch: error: Welcome") + error),
    }[place]
    words = (await answer("sbatch", output, errors)).words
    assert (error.strip() in words, len(words) < 700) == (True, True)


@pytest.mark.parametrize(
    ("status", "message", "refused"),
    [
        (400, "Oarsub command exited with status 8: There are not enough resources", True),
        (500, "Oarsub command exited with status 248: ERROR : The queue x does not exist", True),
        (500, "Oarsub command exited with status 254: [ADMISSION RULE] Only member of", True),
        (500, "Oarsub command exited with status 3: [ADMISSION RULE] Set default walltime", False),
        (500, "Job submitted but the id could not be parsed.", False),
    ],
)
async def test_oar_refuses_by_its_message(status, message, refused):
    run = replying(Printed(f'{{"message": "{message}"}}', status=status))
    assert (await web.send(run, Command(("POST", "jobs")))).refused is refused


async def test_no_change_gets_the_login(monkeypatch):
    monkeypatch.setenv("CLUSTER_TUI_TOKEN", "s3cret")
    command = Command(("sh", "-c", 'echo "<$CLUSTER_TUI_TOKEN>"'))
    assert (await response_to(LocalRunner(20), command)).words == "<>"


async def test_what_a_client_printed_before_its_time_ran_out_is_kept():
    command = Command(("sh", "-c", "echo 7; echo queue full, retrying >&2; sleep 99"))
    found = await response_to(LocalRunner(1), command, slurm.SBATCH)
    assert (found.ids, found.bare) == (("7",), False)
    assert found.words == "sh gave no answer in 1 s; 7; queue full, retrying"
