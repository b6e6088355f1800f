import pytest

from cluster_tui.schedulers.slurm.site import parse_config, parse_reservations
from tests.support.clusters import reply, saved


@pytest.mark.parametrize("release", ["22.05", "26.05-multiline"])
def test_partitions(release):
    assert [partition[:7] for partition in saved(release).partitions] == [
        ("batch", True, "up", 172_800, None, None, ""),
        ("debug", False, "up", 1_800, 2, 4, ""),
        ("gpu", False, "up", 86_400, None, None, ""),
        ("long", False, "up", None, None, None, "accounts astro"),
        ("private", False, "up", 604_800, None, None, "groups cryoem"),
    ]


@pytest.mark.parametrize("release", ["22.05-states", "26.05-states"])
def test_reservations(release):
    found = {booking.name: booking for booking in saved(release).reservations}
    assert len(found) == 9
    assert found["maintenance"].maintenance
    assert len(found["maintenance"].nodes) == 12
    assert found["workshop"].end - found["workshop"].start == 4 * 3600
    assert found["with space"].access == "not accounts biolab"
    assert (found["nightly"].repeats, found["nightly"].access) == (
        "daily",
        "not users ingrid; accounts astro",
    )
    assert found["licence-only"].nodes == ()
    assert [name for name in found if not found[name].whole_nodes] == ["some-cores"]


def test_an_empty_list_is_a_sentence():
    parsed = parse_reservations(reply("No reservations in the system\n"))
    assert (parsed.records, parsed.notices) == ((), ())


def test_private_data():
    text = "ClusterName = hopper\nPrivateData   = jobs,usage\nSLURM_VERSION = 24.11.5\n"
    assert parse_config(reply(text))[:3] == ("hopper", "24.11.5", {"jobs"})
