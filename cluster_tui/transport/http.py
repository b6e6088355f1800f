"""Getting replies from a web service. No message holds a password, or what a server says of one."""

import asyncio
import io
import netrc
import re
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from ipaddress import ip_address
from pathlib import Path

import httpx

from cluster_tui import __version__
from cluster_tui.model import clock
from cluster_tui.model.command import MAX_FILE_REPLY, MAX_REPLY, Command, Printed, Reply
from cluster_tui.model.errors import (
    DeclinedError,
    ForbiddenError,
    InputError,
    LoginError,
    NotFoundError,
    SchedulerError,
    SlowError,
    UnreachedError,
)
from cluster_tui.model.text import clean

_LAST_PORT = 65_535
_OUTAGES = (408, 429, 502, 503, 504)
_RESTART = 0.25  # seconds
_HOW_TO_LOG_IN = "set CLUSTER_TUI_USERNAME and CLUSTER_TUI_PASSWORD, CLUSTER_TUI_TOKEN, or ~/.netrc"


class _InternalError(DeclinedError):
    pass


@dataclass(frozen=True)
class Login:
    username: str = ""
    password: str = field(default="", repr=False)
    token: str = field(default="", repr=False)
    withheld: str = ""
    """Says why a password or token that the user has set is not sent, and how to have it sent."""

    @property
    def has_secret(self) -> bool:
        return bool(self.password or self.token)

    @classmethod
    def from_netrc(cls, host: str) -> "Login":
        """Reads the host's login. The `default` entry is ignored, as it would go to every host."""
        try:
            entries = {name.lower(): entry for name, entry in netrc.netrc().hosts.items()}
        except FileNotFoundError:
            return cls()
        except (OSError, ValueError, netrc.NetrcParseError):  # its message may quote a password
            raise InputError("cannot read ~/.netrc: check its syntax, and chmod 600 it") from None
        username, _, password = entries.get(host, ("", "", ""))
        return cls(username, password or "")


def is_loopback(address: httpx.URL) -> bool:
    try:
        return ip_address(address.host).is_loopback
    except ValueError:
        return address.host == "localhost"


def checked_address(text: str) -> httpx.URL:
    """Parses a server's URL. No error quotes the text, which may hold a password."""
    try:
        address = httpx.URL(text.strip().rstrip("/") + "/")
    except httpx.InvalidURL:
        raise InputError("the URL is not valid") from None
    if "@" in text:
        raise InputError(f"a URL must not hold a login; {_HOW_TO_LOG_IN}")
    named = re.fullmatch(r"[\w.:-]+", address.host)
    if address.scheme not in ("http", "https") or not named or (address.port or 0) > _LAST_PORT:
        raise InputError("the URL must start with https:// or http:// and name a host")
    return address


class HttpRunner:
    """This runner sends each command as a request to one web service."""

    def __init__(
        self,
        address: httpx.URL,
        login: Login,
        timeout: float,
        ca_file: Path | None = None,
        max_reply: int = MAX_REPLY,
    ) -> None:
        if not (login.token.isascii() and login.token.isprintable()):
            raise InputError("the token holds characters that a token cannot have")
        self._address = address
        self._login = login
        self._timeout = timeout
        self._ca_file = ca_file
        self._max_reply = max_reply

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._ca_file)
        except OSError as error:
            raise InputError(
                f"cannot use {self._ca_file} as a CA file: {error.strerror}"
            ) from error

    async def __call__(self, command: Command) -> Reply:
        host = self._address.netloc.decode()
        try:
            async with asyncio.timeout(self._timeout):
                status, body = await self._send_past_a_restart(command, host)
        except TimeoutError:
            raise SlowError(f"{host} gave no answer in {self._timeout:g} s") from None
        except httpx.ConnectError as error:
            raise UnreachedError(f"cannot reach {host}: {_cause(error)}") from None
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise SchedulerError(f"cannot reach {host}: {_cause(error)}") from None
        except (ImportError, ValueError):  # not quoted: a proxy's address can hold a password
            raise UnreachedError(
                f"cannot reach {host}: the proxy that *_PROXY names cannot be used"
            ) from None
        newline = "" if command.file else None
        text = io.TextIOWrapper(
            body, "utf-8-sig", "replace", newline
        )  # whatever charset is claimed
        return Printed(text.read(), status=status) if command.changes else text

    async def _send_past_a_restart(self, command: Command, host: str) -> tuple[int, io.BytesIO]:
        """Sends the request so that it survives a restart of the server.

        OAR 2 ends its process after every 51 requests, and a request that comes just then gets a
        500. So it is sent once more. A change to a job is never repeated, so it waits beforehand.
        """
        if not command.changes:
            with suppress(_InternalError):
                return await self._send(command, host)
        await clock.sleep(_RESTART)
        return await self._send(command, host)

    async def _send(self, command: Command, host: str) -> tuple[int, io.BytesIO]:
        method, url, login = command.argv[0], self._address.join(command.argv[1]), self._login
        headers = {"Accept": "application/json", "User-Agent": f"cluster-tui/{__version__}"}
        auth = (login.username, login.password) if login.password and not login.token else None
        if login.token:
            headers["Authorization"] = f"Bearer {login.token}"
        if command.stdin:
            headers["Content-Type"] = "application/" + ("octet-stream" if command.file else "json")
        # httpx drops the Authorization header when a redirect leaves the host.
        client = httpx.AsyncClient(
            auth=auth,
            verify=self._tls,
            follow_redirects=method == "GET",  # a change goes where it was meant to, or nowhere
            timeout=None,
            # A proxy would take a login that is in the clear off this machine.
            trust_env=not (login.has_secret and url.scheme == "http" and is_loopback(url)),
            event_hooks={"request": [_check_port]},
        )
        request = client.stream(method, url, headers=headers, content=command.stdin or None)
        async with client, request as response:
            explains = response.is_error and response.status_code != httpx.codes.UNAUTHORIZED
            wants_errors = command.changes or command.lenient
            if not (response.is_success or (wants_errors and explains)):
                raise self._refusal(response.status_code, f"{host}{url.path}")
            body = io.BytesIO()
            most = MAX_FILE_REPLY if command.file else self._max_reply
            async for chunk in response.aiter_bytes():
                body.write(chunk)
                if body.tell() > most:
                    raise SchedulerError(f"{host} sent more than {most:,} bytes")
        body.seek(0)
        return response.status_code, body

    def _refusal(self, status: int, where: str) -> SchedulerError:
        message = f"HTTP {status} {httpx.codes.get_reason_phrase(status)} from {where}"
        if status == httpx.codes.UNAUTHORIZED:
            if self._login.has_secret:
                return LoginError(f"the login was refused: {message}")
            return LoginError(
                f"a login is needed: {message}; {self._login.withheld or _HOW_TO_LOG_IN}"
            )
        if status in _OUTAGES:
            return SchedulerError(message)
        kinds = {403: ForbiddenError, 404: NotFoundError, 500: _InternalError}
        return kinds.get(status, DeclinedError)(message)


async def _check_port(request: httpx.Request) -> None:
    if (request.url.port or 0) > _LAST_PORT:
        raise httpx.InvalidURL("it redirects to a port that cannot exist")


def _cause(error: BaseException) -> str:
    """Describes a failed connection. The system's own error lies at the bottom of the chain."""
    link: BaseException | None = error
    while link:
        if isinstance(link, ssl.SSLCertVerificationError):
            return f"its certificate is not trusted ({link.verify_message}); see --ca-file"
        if isinstance(link, ConnectionRefusedError):
            return "connection refused"
        link = link.__cause__ or link.__context__
    if isinstance(error, httpx.ProtocolError):  # its message quotes what was sent or received
        return "the reply is broken or cut off"
    return clean(str(error))[:200] or type(error).__name__
