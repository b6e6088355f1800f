import random
from types import SimpleNamespace

import pytest

from cluster_tui.render.layout.line import plain
from cluster_tui.render.logs import text as log_text
from cluster_tui.render.logs.text import drawn, raw_lines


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


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Total 10 items" + "\b" * 8 + "99 items", "Total 99 items"),
        ("10%\b\b\b\x1b[32m20%\x1b[0m\b\b\b30%", "30%"),
        ("item\b\bs", "itsm"),
        ("\b\b_\bX|\b/\b-", "X-"),
    ],
)
def test_backspaces_move_left_as_on_a_terminal(text, shown):
    assert [plain(drawn(line)) for line in raw_lines(text)] == [shown]


def test_a_bar_that_is_only_about_to_be_redrawn_is_searched_once(monkeypatch):
    searched, colour = [], log_text._COLOUR
    counting = SimpleNamespace(
        sub=lambda new, text: searched.append(len(text)) or colour.sub(new, text),
        findall=colour.findall,
    )
    monkeypatch.setattr(log_text, "_COLOUR", counting)
    text = "done" + "\r\x1b[0m" * 2_000
    assert [plain(drawn(line)) for line in raw_lines(text)] == ["done"]
    assert sum(searched) <= len(text)
