import pytest

from cluster_tui.schedulers.slurm import values


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (values.duration, "0:07", 7),
        (values.duration, "1:02:03", 3_723),
        (values.duration, "2-00:00:00", 172_800),
        (values.duration, "UNLIMITED", None),
        (values.amount, "62.50G", 64_000 * 2**20),
        (values.amount, "2K", 2_048),
        (values.moment, "1798198677", 1_798_198_677),
        (values.moment, "2026-12-25T11:37:57", 1_798_198_677),
        (values.moment, "NONE", None),
        (values.task_count, "5-200%3", 196),
        (values.task_count, "1,3,5-9,100-200:10", 18),
        (values.task_count, "0-4000000", 4_000_001),
        (values.task_count, "1,3,5-9,1...", 7),
        (values.hosts, "(null)", ()),
        (values.load, "N/A", None),
    ],
)
def test_values(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (values.duration, "90"),
        (values.amount, "1e9"),
        (values.count, "-1"),
        (values.count, "²"),
        (values.load, "nan"),
        (values.moment, "9" * 30),
        (values.task_count, "1-5:0"),
    ],
)
def test_nonsense_is_refused(parse, text):
    with pytest.raises(ValueError, match="is not a"):
        parse(text)
