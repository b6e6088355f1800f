import base64
import socket
import ssl
import threading
from itertools import count

import pytest
import trustme

from tests.support.oar_server import guarded, oar_2, serve

PASSWORD = "s3cret-pässword"
BASIC = base64.b64encode(f"maya:{PASSWORD}".encode()).decode()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return tmp_path


@pytest.fixture
def logged_in(monkeypatch):
    monkeypatch.setenv("CLUSTER_TUI_USERNAME", "maya")
    monkeypatch.setenv("CLUSTER_TUI_PASSWORD", PASSWORD)


def one_message(run, url, *argv, exit_code=3):
    printed = run("status", "--url", url, *argv, exit_code=exit_code)
    assert (printed.out, len(printed.err.splitlines())) == ("", 1)
    assert "s3cret" not in printed.err
    assert BASIC not in printed.err
    return printed.err


def test_basic_login_stays_out_of_a_capture(logged_in, run, tmp_path):
    with serve(guarded(oar_2(), f"Basic {BASIC}")) as url:
        run("capture", tmp_path / "saved", "--url", url)
    text = "".join(path.read_text() for path in (tmp_path / "saved").iterdir())
    assert "alder-1" in text
    assert "s3cret" not in text
    assert BASIC not in text


def test_token_login(monkeypatch, run):
    monkeypatch.setenv("CLUSTER_TUI_TOKEN", "a.b.c")
    with serve(guarded(oar_2(), "Bearer a.b.c")) as url:
        assert "OAR 2.5.9" in run("status", "--url", url).out


def test_netrc_login_and_its_opt_out(home, run, monkeypatch):
    (home / ".netrc").touch(0o600)
    (home / ".netrc").write_text(f"machine 127.0.0.1 login maya password {PASSWORD}\n")
    with serve(guarded(oar_2(), f"Basic {BASIC}")) as url:
        assert "OAR 2.5.9" in run("status", "--url", url).out
        monkeypatch.setenv("CLUSTER_TUI_LOGIN", "none")
        assert "a login is needed" in one_message(run, url)


def test_a_broken_netrc_is_not_quoted(home, run):
    (home / ".netrc").write_text("machine a login b password two s3cret\n")
    assert "cannot read ~/.netrc" in one_message(run, "http://127.0.0.1:1", exit_code=2)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (guarded(None, "something else"), "the login was refused: HTTP 401"),
        (lambda *_: (200, "<html>Maintenance</html>"), "a web page"),
        (lambda *_: (200, '{"oar_version": "2'), "cut off"),
        (lambda *_: (200, {"hello": 1}), "not OAR's interface"),
        (lambda *_: (500, "<html>s3cret</html>"), "HTTP 500"),
        (lambda *_: (404, {}), "HTTP 404"),
        (lambda *_: (302, "http://127.0.0.1:99999"), "a port that cannot exist"),
    ],
)
def test_a_bad_answer(logged_in, run, answer, words):
    with serve(answer) as url:
        assert words in one_message(run, url)


def test_a_question_that_meets_oars_restart_is_asked_once_more(logged_in, document):
    answer, asked = oar_2(), count(1)
    with serve(lambda *request: answer(*request) if next(asked) % 5 else (500, "<html>")) as url:
        assert document("status", "--url", url)["clusters"][0]["notices"] == []


def test_a_refused_connection(run):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert "connection refused" in one_message(
            run, f"http://127.0.0.1:{unheard.getsockname()[1]}"
        )


def test_a_stalled_server(run):
    over = threading.Event()
    with serve(lambda *_: (over.wait(30), (200, {}))[1]) as url:
        try:
            assert "no answer in 1 s" in one_message(run, url, "--timeout", "1")
        finally:
            over.set()


@pytest.mark.parametrize(
    "url", ["http://maya:s3cret@127.0.0.1:1/", "maya:s3cret@host", "ftp://host", "http://[", ""]
)
def test_a_bad_url_is_not_quoted(run, url):
    assert "URL" in one_message(run, url, exit_code=2)


def test_the_login_does_not_follow_a_redirect_elsewhere(logged_in, run):
    with (
        serve(guarded(oar_2(), None)) as other,
        serve(guarded(lambda *_: (302, other), f"Basic {BASIC}")) as url,
    ):
        assert "OAR 2.5.9" in run("status", "--url", url).out


def test_tls_is_verified_against_the_authority_given(run, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with serve(oar_2(), tls) as url:
        assert "certificate is not trusted" in one_message(run, url)
        assert "OAR 2.5.9" in run("status", "--url", url, "--ca-file", tmp_path / "ca.pem").out
        assert "as a CA file" in one_message(run, url, "--ca-file", tmp_path / "none", exit_code=2)


def test_a_proxy_that_cannot_be_used(run, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", "ftp://maya:s3cret@127.0.0.1:1")
    assert "the proxy" in one_message(run, "http://127.0.0.1:1")
