"""Slurm before 21.08, listings with relative times, and a configuration that cannot be read."""

import shutil
from datetime import UTC, datetime

import pytest

from cluster_tui.schedulers.slurm.relative_times import with_dates
from tests.support import stand_ins
from tests.support.paths import SLURM

TUESDAY = datetime(2026, 3, 3, 9, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("printed", "meant"),
    [
        ("10:00:05", "2026-03-03T10:00:05"),
        ("Ystday 23:10", "2026-03-02T23:10:00"),
        ("Tomorr 08:00", "2026-03-04T08:00:00"),
        ("Mon 08:00", "2026-03-09T08:00:00"),
        ("1 Feb 08:00", "2026-02-01T08:00:00"),
        ("14 Jun 2027", "2027-06-14T00:00:00"),
        *((same, same) for same in ("2026-03-03T10:00:05", "1772528400", "Unknown", "99:99")),
    ],
)
def test_relative_times(printed, meant):
    line = "RunTime=01:00:00 StartTime={0} Reason=disk [root@{0}]\n"
    assert list(with_dates([line.format(printed)], TUESDAY)) == [line.format(meant)]


@pytest.mark.parametrize(("state", "free"), [("ACTIVE", False), ("INACTIVE", True)])
def test_a_busy_node_in_a_reservation_has_no_free_cores(document, tmp_path, state, free):
    shutil.copytree(SLURM / "small-20.11", site := tmp_path / "old")
    (busy,) = (n for n in document("nodes", "--replay", site)["nodes"] if n["state"] == "mixed")
    (site / "scontrol-reservation.txt").write_text(
        f"ReservationName=course StartTime=1798205485 EndTime=1798241485 Nodes={busy['name']} "
        f"Flags=SPEC_NODES Users=root State={state}\n"
    )
    (node,) = (n for n in document("nodes", "--replay", site)["nodes"] if n["name"] == busy["name"])
    assert (node["cores_free"] > 0, node["cores_allocated"]) == (free, busy["cores_allocated"])


def test_without_the_configuration_jobs_are_still_listed_in_a_way_that_no_name_can_forge(
    document, monkeypatch, tmp_path
):
    forged = {"--version": "echo slurm 23.11.4", "show config": "echo denied >&2; exit 1"}
    kit = {"scontrol": stand_ins.SLURM["scontrol"] | forged, "squeue": {"*": "true"}}
    monkeypatch.setenv("PATH", stand_ins.install(tmp_path / "bin", kit))
    assert document("jobs")["jobs"] == []  # scontrol's list has some
