"""A password or token reaches the one host that it belongs to, and no other."""

from contextlib import ExitStack
from typing import NamedTuple

import pytest

from tests.support.oar_server import guarded, oar_2, serve

TOKEN = "Bearer a.b.c"
FAR = "http://oar.site.test/oarapi"


class Host(NamedTuple):
    url: str
    logins: set


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CLUSTER_TUI_TOKEN", "a.b.c")

    def host(answer=None):
        logins, answer = set(), answer or oar_2()

        def noting(path, query, headers):
            logins.add(headers.get("Authorization"))
            return answer(path, query, headers)

        return Host(stack.enter_context(serve(noting)), logins)

    with ExitStack() as stack:
        yield host


@pytest.fixture
def configure(tmp_path):
    (folder := tmp_path / "config/cluster-tui").mkdir(parents=True)
    return (folder / "config.toml").write_text


@pytest.fixture
def two(host, configure):
    a, b = host(), host()
    configure(f'[clusters.a]\nurl = "{a.url}"\n[clusters.b]\nurl = "{b.url}"\n')
    return a, b


@pytest.fixture
def proxy(host, monkeypatch):
    """It stands for the network: what it sees has left the machine."""
    proxy = host(oar_2("/oarapi"))
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("http_proxy", proxy.url)
    return proxy


@pytest.mark.parametrize("flags", [(), ("--cluster", "a")])
def test_among_two_hosts_none_gets_it(two, run, flags):
    assert "CLUSTER_TUI_LOGIN_HOST" in run("status", *flags).err
    assert two[0].logins | two[1].logins == {None}


def test_a_bound_login_goes_to_its_host_alone(two, host, run, monkeypatch):
    monkeypatch.setenv("CLUSTER_TUI_LOGIN_HOST", two[1].url.removeprefix("http://"))
    run("status")
    run("status", "--url", (third := host()).url)
    assert [each.logins for each in (*two, third)] == [{None}, {TOKEN}, {None}]


def test_a_cluster_that_takes_no_variables_is_no_rival(host, configure, run):
    a, b = host(), host()
    configure(f'[clusters.a]\nurl = "{a.url}"\n[clusters.b]\nurl = "{b.url}"\nlogin = "netrc"')
    run("status")
    assert (a.logins, b.logins) == ({TOKEN}, {None})


def test_a_host_that_needs_the_login_says_how_to_bind_it(two, host, run):
    closed = host(guarded(oar_2(), TOKEN))
    assert "CLUSTER_TUI_LOGIN_HOST" in run("cancel", "1", "--url", closed.url, exit_code=3).err


def test_the_default_entry_of_netrc_belongs_to_no_host(host, run, tmp_path, monkeypatch):
    monkeypatch.delenv("CLUSTER_TUI_TOKEN")
    (tmp_path / ".netrc").touch(0o600)
    (tmp_path / ".netrc").write_text("default login maya password s3cret\n")
    run("status", "--url", (only := host()).url)
    assert only.logins == {None}


def test_plain_http_carries_a_login_only_where_the_table_allows(proxy, configure, run):
    assert "allow_http_login" in run("status", "--url", FAR).err
    assert proxy.logins == {None}
    configure("allow_http_login = true")
    assert "for one cluster" in run("status", "--url", FAR, exit_code=2).err
    configure(f'[clusters.far]\nurl = "{FAR}"\nallow_http_login = true')
    for flags in ((), ("--url", FAR)):
        proxy.logins.clear()
        run("status", *flags)
        assert proxy.logins == {TOKEN}


def test_a_login_for_this_machine_goes_through_no_proxy(proxy, host, run):
    run("status", "--url", (near := host()).url)
    assert (near.logins, proxy.logins) == ({TOKEN}, set())
