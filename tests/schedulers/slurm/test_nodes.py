import pytest

from cluster_tui.model.errors import UnreadableError
from cluster_tui.model.node import Gpus
from cluster_tui.model.units import MIB
from cluster_tui.schedulers.slurm.nodes import parse_nodes
from tests.support.clusters import reply, saved, saved_text

LINE = "NodeName=n1 CPUAlloc={} CPUTot=8 CPULoad=1.00 RealMemory=900 AllocMem=0 State={} {}\n"


def one(state="IDLE", allocated=0, rest=""):
    (node,) = parse_nodes(reply(LINE.format(allocated, state, rest))).records
    return node


@pytest.mark.parametrize(
    ("native", "allocated", "state", "free"),
    [
        ("IDLE", 0, "idle", 8),
        ("MIXED+COMPLETING+SOMETHING_NEW", 2, "mixed", 6),
        ("ALLOCATED+", 8, "allocated", 0),
        ("IDLE+CLOUD+POWERED_DOWN", 0, "standby", 8),
        ("IDLE+POWER", 0, "standby", 8),
        ("IDLE~", 0, "standby", 8),
        ("MIXED+CLOUD+NOT_RESPONDING+POWERING_UP", 2, "mixed", 6),
        ("DOWN+CLOUD+POWERED_DOWN", 0, "down", 0),
        ("DOWN*", 0, "down", 0),
        ("IDLE+DRAIN", 0, "drained", 0),
        ("IDLE*+DRAIN", 0, "drained", 0),
        ("MIXED+DRAIN", 2, "draining", 0),
        ("MIXED+FAIL", 2, "draining", 0),
        ("MIXED+MAINTENANCE+RESERVED", 2, "maintenance", 0),
        ("MAINT", 0, "maintenance", 0),
        ("MIXED$", 2, "maintenance", 0),
        ("MIXED+RESERVED", 2, "reserved", 0),
        ("IDLE+PLANNED", 0, "planned", 0),
        ("MIXED+PLANNED", 2, "mixed", 6),
        ("IDLE+NOT_RESPONDING", 0, "unknown", 0),
        ("UNKNOWN*", 0, "unknown", 0),
        ("FUTURE", 0, "unknown", 0),
        ("NEVER_HEARD_OF", 0, "unknown", 0),
    ],
)
def test_states(native, allocated, state, free):
    node = one(native, allocated)
    assert (node.state, node.cores_free, node.native_state) == (state, free, native)


def test_a_node_that_one_user_has_to_themselves():
    node = one("MIXED", 2, "Owner=maya(1001)")
    assert (node.state, node.reason) == ("reserved", "only for jobs of maya")


@pytest.mark.parametrize("rest", ["CoreSpecCount=1 ThreadsPerCore=2", "CPUSpecList=6-7"])
def test_old_releases_leave_the_systems_cores_to_us(rest):
    assert one(rest=rest).cores_total == 6


@pytest.mark.parametrize("release", ["22.05", "26.05", "22.05-multiline", "26.05-multiline"])
def test_the_testbed(release):
    nodes = saved(release).node_by_name
    assert (nodes["smt01"].cores_total, nodes["smt01"].memory_free) == (28, 118_000 * MIB)
    assert (nodes["cpu04"].cores_allocated, nodes["cpu04"].cores_free) == (1, 0)
    assert nodes["cpu04"].comment == "rack 4 CPUAlloc=99"
    assert nodes["cpu05"].reason == "DIMM B2 errors=17 ticket=4711 State=IDLE (do not resume)"
    assert nodes["cpu05"].reason_by == "root"
    assert nodes["old-7"].load is None
    assert nodes["gpu02"].gpus == (Gpus("v100", 2, 1, shared=1), Gpus("a100", 1))
    assert nodes["gpu02"].gpus_idle == 1
    assert nodes["mig01"].gpus == (Gpus("1g.10gb", 4, 2), Gpus("3g.40gb", 1, 1))


def test_a_reason_of_two_lines_is_kept_whole():
    reason = saved("cases/multiline-reason").node_by_name["tern01"].reason
    assert reason.startswith("health check: saw CPUTot=24")
    assert reason.endswith("ticket=8812 second line: swap the riser, then set State=RESUME")


def test_untracked_gpus_without_details_are_not_called_free():
    node = one("MIXED", 2, "Gres=gpu:4 CfgTRES=cpu=8 AllocTRES=cpu=2")
    assert (node.gpus_total, node.gpus_allocated, node.gpus_idle) == (4, None, None)


@pytest.mark.parametrize(
    "bad", ["garbage\n", "NodeName=cut CPUAlloc=1 CPUT\n", LINE.format("x", "IDLE", "")]
)
def test_a_bad_line_costs_only_itself(bad):
    first, *rest = saved_text("22.05/scontrol-node.txt").splitlines(keepends=True)
    parsed = parse_nodes([first, bad, *rest])
    assert len(parsed.records) == 12
    assert parsed.notices[0].startswith("skipped 1 unreadable node record")


def test_a_reply_of_another_kind_is_an_error():
    with pytest.raises(UnreadableError, match="not a list of nodes"):
        parse_nodes(reply("<html>\n</html>\n"))
