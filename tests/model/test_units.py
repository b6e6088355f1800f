import pytest

from cluster_tui.model.hosts import compress_hosts, expand_hosts
from cluster_tui.model.text import clean, natural_key
from cluster_tui.model.units import DAY, GIB, MIB, TIB, format_duration, format_size, format_time
from tests.support.clusters import NOW, job


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (0, "0G"),
        (500 * MIB, "500M"),
        (2 * GIB - 1, "1.9G"),
        (2 * GIB, "2G"),
        (TIB, "1024G"),
        (24 * TIB, "24T"),
    ],
)
def test_sizes_round_down(size, text):
    assert format_size(size) == text


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-3, "0s"), (59, "59s"), (600, "10m"), (3_900, "1h05m"), (DAY, "1d"), (100_800, "1d4h")],
)
def test_durations(seconds, text):
    assert format_duration(seconds) == text


@pytest.mark.parametrize(
    ("days", "text"),
    [
        (0, "11:37"),
        (1, "Sat 11:37"),
        (-1, "24 Dec 11:37"),
        (7, "01 Jan 11:37"),
        (365, "2027-12-25 11:37"),
    ],
)
def test_a_weekday_always_means_the_coming_one(days, text):
    assert format_time(NOW + days * DAY, NOW) == text


@pytest.mark.parametrize("bad", ["\x1b", "\n", "\t", "\x9b", "\u202e", "\udce9"])
def test_clean_replaces_what_could_drive_a_terminal(bad):
    assert clean(f"größe {bad}[b]") == "größe \ufffd[b]"


def test_natural_order():
    assert sorted(["n10", "n9", "10", "9_2", "9_10"], key=natural_key) == [
        "9_2",
        "9_10",
        "10",
        "n9",
        "n10",
    ]


def test_host_lists_go_both_ways():
    assert expand_hosts("r[1-2]n[09-10],x") == ("r1n09", "r1n10", "r2n09", "r2n10", "x")
    assert compress_hosts(("n01", "n02", "n04")) == "n[01-02,04]"


@pytest.mark.parametrize(
    ("text", "words"),
    [("n[1-", "bad host list"), ("n[1-999999999]", "100,000 hosts"), ("n" + "[1]" * 3000, "255")],
)
def test_bad_host_lists(text, words):
    with pytest.raises(ValueError, match=words):
        expand_hosts(text)


def test_time_spent_suspended_is_not_time_used():
    resumed = job(on="n1", start=NOW - 1000, time_limit=3600, end=NOW + 3000)
    assert resumed.time_used(NOW) == 600
    assert job(start=NOW - 5).time_used(NOW) is None
