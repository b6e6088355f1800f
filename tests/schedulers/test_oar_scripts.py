"""On OAR anyone can read a job's command, so no script is in it unless the user has allowed it."""

import base64
import json
import re
import subprocess
from itertools import count

import pytest

from tests.support.oar_3 import Oar3
from tests.support.oar_server import Bookable, serve

SECRET = "KEY=s3cret printenv KEY"
SUBMIT = ("submit", "--wrap", SECRET)
BOOK = ("plan", "-N", "1", "--book", "-p", SECRET)


@pytest.fixture(autouse=True)
def _alice(monkeypatch):
    monkeypatch.setenv("CLUSTER_TUI_USERNAME", "alice")


def output_of(server, home):
    """Runs the job as OAR would, after the shell of the interface has taken its backslashes."""
    for name, text in server.home.files.items():
        (path := home / name.removeprefix("~/")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    command = re.sub(r"\\(.)", r"\1", server.posted[0]["command"])
    env = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    return subprocess.check_output(["sh", "-c", command], env=env, text=True)


def in_public(server):
    text = json.dumps([server.posted, server.home.exposed])
    decoded = (base64.b64decode(each).decode() for each in re.findall(r"echo (\S+) \|", text))
    return "s3cret" in "".join([text, *decoded])


@pytest.mark.parametrize("argv", [SUBMIT, BOOK])
def test_the_script_is_a_private_file(run, tmp_path, argv):
    with serve(server := Bookable()) as url:
        run(*argv, "--url", url)
    assert (in_public(server), output_of(server, tmp_path)) == (False, "s3cret\n")


@pytest.mark.parametrize("argv", [SUBMIT, BOOK])
@pytest.mark.parametrize("fault", ["OAR 3", "no uploads", "forbidden", "full home"])
def test_without_a_private_way_it_takes_the_users_word(run, tmp_path, argv, fault):
    if (fault, argv) == ("OAR 3", BOOK):
        pytest.skip("OAR 3 takes no bookings")
    server = Oar3() if fault == "OAR 3" else Bookable()
    server.home.status = {"no uploads": 404, "forbidden": 403}.get(fault)
    server.home.room = 3 if fault == "full home" else None
    with serve(server) as url:
        assert "allow_public_scripts" in run(*argv, "--url", url, exit_code=2).err
        assert server.posted == []
        (file := tmp_path / "c.toml").write_text(
            f'[clusters.lab]\nurl = "{url}"\nallow_public_scripts = true'
        )
        run(*argv, "--config", file)
    assert (in_public(server), output_of(server, tmp_path)) == (True, "s3cret\n")


def test_an_outage_does_not_make_a_script_public(run, tmp_path):
    (server := Bookable()).home.status = 503
    with serve(server) as url:
        (file := tmp_path / "c.toml").write_text(
            f'[clusters.lab]\nurl = "{url}"\nallow_public_scripts = true'
        )
        assert "could not be uploaded" in run(*SUBMIT, "--config", file, exit_code=3).err
    assert server.posted == []


@pytest.mark.parametrize("request_number", range(4))
def test_an_upload_that_meets_oars_restart_is_sent_once_more(run, tmp_path, request_number):
    server, numbers = Bookable(), count()
    post = server.home.post
    server.home.post = lambda *request: (
        (500, "<html>") if next(numbers) == request_number else post(*request)
    )
    with serve(server) as url:
        run(*SUBMIT, "--url", url)
    assert (in_public(server), output_of(server, tmp_path)) == (False, "s3cret\n")
