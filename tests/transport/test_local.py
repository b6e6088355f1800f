import asyncio
import os
import sys

import pytest

from cluster_tui.model.command import Command
from cluster_tui.model.errors import NotInstalledError, SchedulerError
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.transport.local import LocalRunner


def shell(script, *arguments, **options):
    return Command(("sh", "-c", script, "sh", *map(str, arguments)), "", **options)


async def test_bytes_that_are_not_utf8_are_replaced():
    assert list(await LocalRunner(20)(shell(r"printf 'a\351\nb'"))) == ["a\ufffd\n", "b"]


async def test_the_environment_is_cleaned_and_set(monkeypatch):
    monkeypatch.setenv("SQUEUE_USERS", "maya")
    monkeypatch.setenv("KEPT", "kept")
    command = shell('echo "$SQUEUE_USERS,$KEPT,$SET"', env={"SET": "set"}, unset=("SQUEUE_",))
    assert list(await LocalRunner(20)(command)) == [",kept,set\n"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (r"printf 'first\n\033[31mdown\n' >&2; exit 1", "sh failed: \ufffd\\[31mdown$"),
        ("echo on stdout; exit 2", "sh failed: on stdout$"),
        ("exit 2", "sh failed: exit code 2$"),
        ("kill -9 $$", "sh was killed by signal 9$"),
        ("yes", "sh printed more than 100,000 bytes"),
    ],
)
async def test_a_failure_names_its_cause(script, words):
    with pytest.raises(SchedulerError, match=words):
        await LocalRunner(20, max_reply=100_000)(shell(script))


async def test_a_missing_program():
    with pytest.raises(NotInstalledError, match="no-such-program is not on the PATH"):
        await LocalRunner(20)(Command(("no-such-program",), ""))


async def test_a_time_out():
    with pytest.raises(SchedulerError, match=r"no answer in 0\.05 s"):
        await LocalRunner(0.05)(
            Command((sys.executable, "-c", "import signal; signal.pause()"), "")
        )


async def test_cancelling_ends_a_wrapper_and_its_child(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    task = asyncio.create_task(LocalRunner(60)(shell('sleep 60 > "$1" & wait', pipe)))
    with await asyncio.to_thread(pipe.open) as held_by_child:
        task.cancel()
        assert await asyncio.wait_for(asyncio.to_thread(held_by_child.read), 20) == ""
    with pytest.raises(asyncio.CancelledError):
        await task


async def test_a_long_reply_is_parsed_while_it_arrives(tmp_path):
    def parse(reply):
        lines = []
        for line in reply:
            if not lines:
                (tmp_path / "begun").touch()
            lines.append(line)
        return lines

    script = f"seq -f é%g 300000; until [ -e {tmp_path}/begun ]; do sleep 0.01; done; printf end"
    lines = await run_and_parse(LocalRunner(20), Command(("sh", "-c", script)), parse)
    assert lines == [*(f"é{number}\n" for number in range(1, 300_001)), "end"]


async def test_a_long_reply_that_ends_badly_counts_for_nothing():
    command = Command(("sh", "-c", "seq 900000; echo lost the socket >&2; exit 1"))
    with pytest.raises(SchedulerError, match="sh failed: lost the socket"):
        await run_and_parse(LocalRunner(20), command, list)
