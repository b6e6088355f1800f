import os
import random

import pytest

from cluster_tui.render.line import plain
from cluster_tui.render.log_text import drawn, raw_lines
from cluster_tui.schedulers.oar.files import OarFiles
from cluster_tui.transport.files import LocalFiles, ShellFiles
from cluster_tui.transport.local import LocalRunner

READERS = pytest.mark.parametrize("files", [LocalFiles(), ShellFiles(LocalRunner(20))])


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("10%\r50%\r100%", "100%"),
        ("10%\r50%\r", "50%"),
        ("50%\r\x1b[0m\x1b[K", "50%"),
        ("a\tb", "a       b"),
        ("ab\x08c", "ac"),
        ("\x1b[2J\x1b[1;1H\x1b[?25l\x1bc\x1b(Bkept", "kept"),
        ("\x1b]52;c;aGk=\x07\x1b]8;;http://x\x1b\\kept", "kept"),
        ("[bold]x[/] \x9b\u202e", "[bold]x[/] \ufffd\ufffd"),
    ],
)
def test_a_line_as_it_is_drawn(text, shown):
    assert [plain(drawn(line)) for line in raw_lines(text)] == [shown]


def test_a_colour_lasts_until_it_is_reset():
    lines = map(drawn, raw_lines("\x1b[31ma\nb\x1b[0m\nc"))
    assert [line[0].style.color and line[0].style.color.number for line in lines] == [1, 1, None]


def test_no_bytes_get_a_control_character_onto_the_screen():
    generator = random.Random(3)
    parts = [*"\x1b\x1b\x1b[[];;m019a\r\x07\x08\t\\\x00\x9b", "38;5;", "48;2;", "999"]
    for _ in range(3_000):
        (line,) = raw_lines("".join(generator.choices(parts, k=14)))
        assert plain(drawn(line)).isprintable()


@READERS
async def test_the_end_of_ten_gigabytes(files, tmp_path):
    with (path := tmp_path / "it's $(big) é.log").open("wb") as file:
        file.seek(10**10)
        file.write(b"\xffthe\rend")
    assert await files.read(str(path), -8, 100) == (b"\xffthe\rend", 10**10, 10**10 + 8, 0)
    assert (await files.read(str(path), 10**10 + 1, 3)).data == b"the"
    assert (await files.read(str(path), 10**11, 3)).data == b""


@READERS
@pytest.mark.parametrize(
    ("name", "words"),
    [("none/log", "No such file"), ("", "a directory"), ("pipe", "not a regular")],
)
async def test_what_is_no_log(files, name, words, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match=words):
        await files.read(str(tmp_path / name), 0, 10)


async def test_oar_is_followed_through_its_last_lines():
    lines, asked = [f"line {n}\n" for n in range(6_000)], []

    async def run(command):
        asked.append(command.argv[1])
        return lines[-5_000:]

    files = OarFiles(run)
    end = (await files.read("~/é.out", -100, 100)).size
    lines += ["new\n", "newer\n"]
    assert (await files.read("~/é.out", end, 100)).data == b"new\nnewer\n"
    with pytest.raises(OSError, match="cannot read a path with a ;"):
        await files.read("/a;b", 0, 1)
    assert asked == ["media/~/%C3%A9.out?tail=5000"] * 2
