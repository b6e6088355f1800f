"""Which login, if any, goes to a web interface. A login belongs to one host."""

import os
from collections.abc import Collection

import httpx

from cluster_tui.model.errors import InputError
from cluster_tui.services.settings import Settings
from cluster_tui.transport.http import Login, is_loopback


def login_for(
    address: httpx.URL,
    settings: Settings,
    other_addresses: Collection[httpx.URL],
    *,
    in_the_clear: bool,
) -> Login:
    """Chooses the login for an address, or withholds it and says why.

    `other_addresses` are the other known addresses that the login variables could be meant for.
    """
    if settings.login == "none":
        return Login()
    login = _from_variables() if settings.login == "auto" else Login()
    if login.has_secret and (
        why := _reason_to_withhold(address, settings.login_host, other_addresses)
    ):
        login = Login(login.username, withheld=why)
    if not login.has_secret and (stored := Login.from_netrc(address.host)).password:
        login = stored
    if login.has_secret and address.scheme == "http" and not (in_the_clear or is_loopback(address)):
        why = (
            "no login is sent, as http:// would carry it in the clear: use https://, or set "
            "allow_http_login = true in this cluster's table of the settings"
        )
        return Login(login.username, withheld=why)
    return login


def _from_variables() -> Login:
    username, password, token = (
        os.environ.get(f"CLUSTER_TUI_{key}", "") for key in ("USERNAME", "PASSWORD", "TOKEN")
    )
    if password and not username:
        raise InputError("CLUSTER_TUI_PASSWORD is set, but CLUSTER_TUI_USERNAME is not")
    return Login(username, password, token.strip())


def _reason_to_withhold(
    address: httpx.URL, login_host: str, other_addresses: Collection[httpx.URL]
) -> str:
    """Says why the login variables are not sent to this address, or "" if they are meant for it."""
    host = address.netloc.decode()
    if login_host:
        if login_host.strip().lower() in (address.host, host):
            return ""
        return f"no login is sent: the login variables are for {login_host} (login_host)"
    if others := sorted({other.netloc.decode() for other in other_addresses} - {host}):
        return (
            "no login is sent, as the login variables could be for another host: choose between "
            f"{host} and {', '.join(others)} with CLUSTER_TUI_LOGIN_HOST or login_host, or give "
            "each its login in ~/.netrc"
        )
    return ""
