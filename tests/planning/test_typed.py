import time
from datetime import UTC, datetime

import pytest

from cluster_tui.model.booking import Need, NetworkCount
from cluster_tui.model.errors import InputError
from cluster_tui.model.units import DAY, GIB, HOUR
from cluster_tui.planning.request import Element, Mode, RequestError
from cluster_tui.planning.typed_request import TypedRequest
from cluster_tui.planning.typed_values import parse_duration, parse_moment


def utc(*parts):
    return int(datetime(*parts, tzinfo=UTC).timestamp())


NOW = utc(2027, 1, 4, 12)  # a Monday; 13:00 in Paris


@pytest.fixture(autouse=True)
def _in_paris(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Paris")
    time.tzset()


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("2:00:00", 7_200),
        ("100:0:5", 360_005),
        ("90m", 5_400),
        ("1d12h", 129_600),
        ("1-12:00:00", 129_600),
        ("1-12", 129_600),
        (" 1H 30 Min ", 5_400),
        ("1h30", 5_400),
        ("1.5 hours", 5_400),
        ("45s", 45),
    ],
)
def test_walltimes(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2", "2h, 2m or 2s"),
        ("1:30", r"1h30m \(1:30:00\) or 1m30s"),
        ("2 months", "not a duration"),
        ("5ms", "not a duration"),
        ("-1h", "not a duration"),
        ("1" * 5_000, "not a duration"),
        ("1" * 5_000 + "x!", "not a duration"),
    ],
    ids=lambda value: value[:12],
)
def test_a_walltime_that_could_be_misread_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        parse_duration(text)


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("2027-01-04 19:00:00", utc(2027, 1, 4, 18)),
        ("2027/1/4 9:05", utc(2027, 1, 4, 8, 5)),
        ("2027-07-04T19:00", utc(2027, 7, 4, 17)),
        ("2027-01-05", utc(2027, 1, 4, 23)),
        ("2027-01-04T19:00:00+09:00", utc(2027, 1, 4, 10)),
        ("2027-01-04t19:00z", utc(2027, 1, 4, 19)),
        ("2027-01-04 19:00 UTC", utc(2027, 1, 4, 19)),
        ("23:00 Asia/Tokyo", utc(2027, 1, 4, 14)),
        ("1799000000", 1_799_000_000),
        ("19:00", utc(2027, 1, 4, 18)),
        ("9:00", utc(2027, 1, 5, 8)),
        ("Tomorrow 9:00", utc(2027, 1, 5, 8)),
        ("fri 18:00", utc(2027, 1, 8, 17)),
        ("monday 9:00", utc(2027, 1, 11, 8)),
        ("+2h", NOW + 2 * HOUR),
        ("now + 1d", NOW + DAY),
    ],
)
def test_dates(text, moment):
    assert parse_moment(text, NOW, NOW) == moment


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2027-03-28 02:30", "the clocks skip it"),
        ("2027-10-31 02:30", r"02:30:00\+02:00 or .*02:30:00\+01:00"),
        ("04/01/2027", "not a date"),
        ("25:00", "not a date"),
        ("soon", "not a date"),
        ("0001-01-01", "not a date"),
        ("+2", "2h, 2m or 2s"),
    ],
)
def test_a_date_that_could_be_misread_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        parse_moment(text, NOW, NOW)


def test_tomorrow_keeps_its_time_of_day_across_a_clock_change():
    saturday = utc(2027, 3, 27, 12)
    assert parse_moment("tomorrow 13:00", saturday, saturday) == saturday + 23 * HOUR


@pytest.mark.parametrize(
    ("words", "mode", "nodes"),
    [
        ({}, Mode.DATE, 0),
        ({"mode": "MAX", "resources": "a,b"}, Mode.MAX, 0),
        ({"mode": "max", "resources": "a:4"}, Mode.FREE, 0),
        ({"mode": "date", "nodes": "3"}, Mode.FREE, 3),
        ({"gpus": "2"}, Mode.FREE, 1),
        ({"gpus": "2", "resources": "a"}, Mode.DATE, 0),
    ],
)
def test_a_count_selects_free(words, mode, nodes):
    request = TypedRequest(**words).request(NOW)
    assert (request.mode, request.nodes) == (mode, nodes)


def test_a_whole_request():
    typed_request = TypedRequest(
        resources="a:4, cpu[1-3,7]:2 a:1",
        gpus="gpu:A100:2",
        memory="1.5GB",
        features="ib & a | b",
        start="19:00",
        end="9:00",
        subnet="lyon:slash_22=2,slash_19=1",
    )
    request = typed_request.request(NOW)
    assert request.elements == (Element("a", 5), Element("cpu[1-3,7]", 2))
    assert request.need == Need(1, 3 * GIB // 2, 2, "A100")
    assert request.features == (("ib",), ("a", "b"))
    assert request.end - request.start == 14 * HOUR
    assert request.subnets == (
        ("lyon", NetworkCount("slash_22", 2)),
        ("", NetworkCount("slash_19", 1)),
    )


@pytest.mark.parametrize(
    ("words", "field", "message"),
    [
        ({"mode": "free"}, "resources", "all needs a count"),
        ({"resources": "a:4,b"}, "resources", "b needs a count"),
        ({"resources": "a:4", "nodes": "2"}, "nodes", "one or the other"),
        ({"mode": "fre"}, "mode", "did you mean free"),
        ({"nodes": "0"}, "nodes", "from 1 on"),
        ({"memory": "64"}, "memory", "64M or 64G"),
        ({"ratio": "1.5"}, "ratio", "up to 1"),
        ({"ratio": "0"}, "ratio", "above 0"),
        ({"walltime": "0s"}, "walltime", "one second"),
        ({"start": "+2h", "end": "+1h"}, "end", "is not after"),
        ({"start": "2999-01-01"}, "start", "a year ahead"),
        ({"name": "a\n#SBATCH -N9"}, "name", "line break"),
        ({"options": "-t 'deploy"}, "options", "quotation"),
        ({"subnet": "22"}, "subnet", "slash_22=1"),
    ],
)
def test_a_mistake_names_its_field(words, field, message):
    with pytest.raises(RequestError, match=message) as caught:
        TypedRequest(**words).request(NOW)
    assert caught.value.field == field
