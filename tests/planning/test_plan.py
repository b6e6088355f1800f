import pytest

from cluster_tui.model.about import About
from cluster_tui.model.access import Identity
from cluster_tui.model.booking import NetworkCount
from cluster_tui.model.job import JobState, Outlook, Share, Wait
from cluster_tui.model.node import (
    GLOBAL_VLAN,
    VLAN,
    DefaultMemory,
    Gpus,
    Network,
    NodeState,
    Partition,
    Reservation,
    Rule,
)
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import DAY, GIB, HOUR, MINUTE
from cluster_tui.planning.queue import behind_queue
from cluster_tui.planning.request import RequestError
from tests.support.clusters import NOW, job, node, snapshot
from tests.support.planning import calendar, plan, running, wait


def nodes(count, prefix="n", **fields):
    return [node(f"{prefix}{number}", **fields) for number in range(1, count + 1)]


def cluster(name, hosts, jobs=(), **fields):
    found = snapshot(hosts, jobs, **fields)
    return Snapshot(**{**vars(found), "source_name": name})


def booking(start, end, on="n1", **fields):
    return Reservation(fields.pop("name", "r"), NOW + start, NOW + end, tuple(on.split()), **fields)


def test_it_takes_the_same_nodes_throughout():
    """One node or the other is free at every moment of the first four hours."""
    bookings = (
        booking(2 * HOUR, 9 * HOUR),
        booking(-1, 2 * HOUR, "n2"),
        booking(4 * HOUR, 5 * HOUR, "n2"),
    )
    assert wait(snapshot(nodes(2), reservations=bookings), nodes=1, walltime="3h") == 5 * HOUR


def test_a_short_job_inside_a_long_one_frees_nothing():
    jobs = running("1", "n1", 10 * HOUR, 4), running("2", "n1", 15 * MINUTE, 4)
    assert wait(snapshot([node(allocated=8)], jobs)) == 10 * HOUR


@pytest.mark.parametrize(("room", "start"), [(61 + HOUR + 60, 161), (61 + HOUR + 59, 9_061)])
def test_oars_gap_on_both_sides(room, start):
    found = snapshot(
        [node(allocated=8)], [running("1", "n1", 100)], reservations=(booking(100 + room, 9_000),)
    )
    assert wait(calendar(found, gap=60, holds_last_second=True)) == start


@pytest.mark.parametrize(
    "jobs",
    [
        [running("1", "n1", None)],
        [running("1", "n1", -5 * MINUTE)],
        [running("1", "n1", HOUR, state=JobState.SUSPENDED)],
        [running("1", "n1", HOUR, cores=7)],
        [],
    ],
    ids=["unlimited", "overdue", "suspended", "partly hidden", "hidden"],
)
def test_a_job_with_no_known_end_never_reads_as_free(jobs):
    found = plan(snapshot([node(allocated=8)], jobs))
    assert found.slot is None
    assert "no known end" in found.cause


def test_a_job_that_has_just_passed_its_limit_is_about_to_end():
    assert wait(snapshot([node(allocated=8)], [running("1", "n1", -29)])) == MINUTE


@pytest.mark.parametrize(("ended", "expected"), [(0, MINUTE), (-40, MINUTE), (-HOUR, None)])
def test_a_completing_job_soon_frees_its_node_unless_it_is_stuck(ended, expected):
    ending = running("1", "n1", ended, state=JobState.COMPLETING)
    assert wait(snapshot([node()], [ending])) == expected


def test_a_completing_job_holds_none_of_the_memory_in_use():
    ending = running("1", "n1", -2, 4, state=JobState.COMPLETING, memory=60 * GIB)
    jobs = ending, running("2", "n1", HOUR, 1, memory=60 * GIB)
    found = snapshot([node(allocated=1, memory_allocated=60 * GIB)], jobs)
    assert wait(found, cores=1, memory="8G") == HOUR


def test_a_job_that_was_on_time_at_the_last_poll_is_not_overdue():
    found = snapshot([node(allocated=8)], [running("1", "n1", 10)])
    assert plan(calendar(found, now=NOW + 20)).slot.start == NOW + 20


def test_a_besteffort_job_blocks_nothing():
    assert wait(snapshot([node(allocated=8)], [running("1", "n1", DAY, gives_way=True)])) == 0


def test_memory_that_is_not_reported_by_node_is_held_until_its_job_ends():
    hosts = [
        node("n1", 8, 4, memory_allocated=60 * GIB),
        node("n2", 8, 2, memory_allocated=4 * GIB),
    ]
    jobs = (
        running("1", "n1 n2", 5 * HOUR, 4, memory=44 * GIB),
        running("2", "n1", HOUR, 2, memory=20 * GIB),
    )
    found = snapshot(hosts, jobs)
    assert [wait(found, resources="n1", memory=size) for size in ("4G", "24G", "25G")] == [
        0,
        HOUR,
        5 * HOUR,
    ]


def test_a_job_gets_the_default_memory_without_asking():
    host = node(allocated=1, memory_allocated=60 * GIB)
    about = About(hidden=frozenset(), default_memory=DefaultMemory(per_core=2 * GIB))
    found = snapshot([host], [running("1", "n1", HOUR, 1, memory=60 * GIB)], about=about)
    assert [wait(found, cores=cores) for cores in (2, 3)] == [0, HOUR]


def test_an_untyped_job_holds_the_type_that_the_node_says():
    host = node(allocated=1, gpus=(Gpus("v100", 2, 1), Gpus("A100-40GB", 1)))
    found = snapshot([host], [running("1", "n1", HOUR, 1, gpus=1)])
    assert [wait(found, gpus=gpus) for gpus in ("a100:1", "v100:1", "v100:2", "3")] == [
        0,
        0,
        HOUR,
        HOUR,
    ]


@pytest.mark.parametrize(
    ("state", "bookings", "expected"),
    [
        (NodeState.RESERVED, (booking(-1, HOUR),), HOUR),
        (NodeState.MAINTENANCE, (booking(-1, HOUR, maintenance=True),), HOUR),
        (NodeState.RESERVED, (booking(-1, HOUR, whole_nodes=False, shares=(Share(4, 0),)),), 0),
        (NodeState.RESERVED, (booking(2 * HOUR, 3 * HOUR, floating=True),), 0),
        (NodeState.RESERVED, (booking(30 * MINUTE, HOUR, floating=True),), None),
        (NodeState.RESERVED, (), None),
        (NodeState.DOWN, (booking(-1, HOUR),), None),
        (NodeState.STANDBY, (), 0),
    ],
)
def test_a_state_passes_only_if_its_end_is_known(state, bookings, expected):
    assert wait(snapshot([node(state=state)], reservations=bookings), cores=4) == expected


def test_a_job_inside_a_reservation_is_not_counted_twice():
    inside = running("1", "n1", HOUR, 4, reservation="r")
    half = booking(-1, 2 * HOUR, whole_nodes=False, shares=(Share(4, 0),))
    assert wait(snapshot([node(allocated=4)], [inside], reservations=(half,)), cores=4) == 0


def test_repeating_maintenance_leaves_no_long_slot():
    nightly = booking(HOUR, 2 * HOUR, name="backup", maintenance=True, rule="FREQ=DAILY")
    found = plan(snapshot(nodes(1), reservations=(nightly,)), nodes=1, walltime="1d")
    assert found.cause.startswith("Maintenance (backup) leaves no 1d free")
    assert [(each.changes, each.slot.start) for each in found.alternatives] == [
        ({"walltime": "23h"}, NOW + 2 * HOUR)
    ]


LIMITED = Partition("main", time_limit=DAY, max_nodes=3)
FOUR = snapshot(
    [*nodes(3, gpus=(Gpus("a100", 4),)), node("n4", state=NodeState.DOWN)], partitions=(LIMITED,)
)


@pytest.mark.parametrize(
    ("words", "cause", "changes"),
    [
        ({"nodes": 9}, "Too large: main has only 4 nodes.", {"nodes": "3"}),
        ({"gpus": "a100:6"}, "Too large: main has no node with 6 a100 GPUs.", {"gpus": "a100:4"}),
        ({"nodes": 4}, "Over the limit: main allows 3 nodes a job.", {"nodes": "3"}),
        ({"nodes": 1, "walltime": "2d"}, "Over the limit: main allows 1d.", {"walltime": "1d"}),
        (
            {"resources": "n[3-4]:2"},
            "Out of service: n4.",
            {"resources": "n[3-4]:1"},
        ),
        (
            {"resources": "n[1-2]:2,all:2"},
            "Too large: the counts add up to 4",
            {"resources": "n[1-2]:1,all:1"},
        ),
        ({"nodes": 1, "end": "+30m"}, "The window of 30m is shorter", {"end": ""}),
        (
            {"nodes": 5, "memory": "99G"},
            "Too large: main has no node with 99G.",
            {"nodes": "3", "memory": "64G"},
        ),
    ],
)
def test_without_a_slot_it_names_the_cause_and_the_nearest_request(words, cause, changes):
    found = plan(FOUR, **words)
    assert (found.slot, found.cause[: len(cause)]) == (None, cause)
    assert found.alternatives[0].changes == changes
    assert plan(FOUR, **words | changes).slot == found.alternatives[0].slot


def test_trade_offs_and_what_can_start_now():
    hosts = [*nodes(2), node("n3", allocated=8)]
    bookings = (booking(7 * HOUR + 20 * MINUTE, DAY, "n1"),)
    found = plan(
        snapshot(hosts, [running("1", "n3", 3 * HOUR)], reservations=bookings),
        nodes=2,
        walltime="8h",
    )
    assert found.slot.start == NOW + 3 * HOUR
    assert [(each.words, each.slot.start) for each in found.alternatives] == [
        ("45m shorter (7h15m)", NOW),  # five minutes of it to decide in
        ("1 node", NOW),
    ]
    assert found.rooms[0].job_sizes == ((1, None), (2, 7 * HOUR + 20 * MINUTE))


def queued(id, hours, cores=8, **fields):
    return job(id, cores=cores, time_limit=hours * HOUR, **fields)


def test_behind_the_queue_come_the_jobs_that_are_ready():
    held = Wait(Outlook.HELD, "held", "")
    jobs = [
        running("1", "n1", HOUR),
        queued("2", 2, start=NOW + HOUR, planned_nodes=("n1",), tasks=2),
        queued("3", 1, tasks=3),
        queued("4", 50, wait=held),
        queued("5", 50, partitions=("other",)),
    ]
    found = plan(snapshot([node(allocated=8)], jobs), nodes=1)
    assert (found.slot.start, found.answer.slot.start) == (NOW + 3 * HOUR, NOW + 8 * HOUR)
    assert found.answer.complete


@pytest.mark.parametrize("cores", [8, 2])
def test_the_rest_of_a_long_queue_is_placed_roughly_and_ends_at_about_the_same_time(cores):
    jobs = [queued(str(n), 1 + n % 5, tasks=40, cores=cores) for n in range(12)]
    cluster = calendar(snapshot(nodes(3), jobs))
    ends = []
    for budget in (100, 10**9):
        after, complete, _ = behind_queue(cluster.copy(), ["main"], budget=budget)
        assert (complete, bool(after.roughly_placed)) == (True, budget == 100)
        ends.append(min(max(c.end for c in each.claims) for each in after.node_calendars) - NOW)
    assert ends[0] == pytest.approx(ends[1], rel=0.05)
    assert cluster.node_calendars[0].claims == []


def test_a_hidden_queue_gives_only_a_bound():
    assert not plan(snapshot(nodes(1), about=About(hidden=frozenset({"jobs"})))).answer.complete


PRIVATE = Partition("main", restricted=True, access="accounts a", rules=(Rule("account", ("a",)),))


@pytest.mark.parametrize(
    ("memberships", "named", "cause"),
    [
        ({"account": ["b", "a"]}, "", ""),
        ({"account": ["b"]}, "main", "No access: main is for accounts a."),
        ({}, "", "main is for accounts a; name it if you have access."),
        ({}, "MAIN", ""),
    ],
)
def test_access(memberships, named, cause):
    here = calendar(snapshot(nodes(1), partitions=(PRIVATE,)), identity=Identity("u", memberships))
    assert plan(here, nodes=1, partition=named).cause == cause


def two_clusters(lyon_jobs=(), **fields):
    lyon = [*nodes(4, "nova-", partitions=("nova",)), *nodes(4, "gros-", partitions=("gros",))]
    nancy = nodes(2, "grosminet-", partitions=("grosminet",))
    places = cluster("lyon", lyon, lyon_jobs, **fields), cluster("nancy", nancy)
    return [calendar(each, mixes_partitions=True) for each in places]


def counts(slot):
    return {
        cluster_slot.cluster: len(cluster_slot.node_shares) for cluster_slot in slot.cluster_slots
    }


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ({"resources": "lyon:4,nova:4"}, {"lyon": 8}),
        ({"resources": "grid5000:7"}, {"lyon": 5, "nancy": 2}),
        ({"resources": "all:8,nancy:2"}, {"lyon": 8, "nancy": 2}),
        ({"resources": "lyon,nova", "mode": "max"}, {"lyon": 8}),
        ({"resources": "nova:0,nancy:1"}, {"lyon": 4, "nancy": 1}),
        ({"blacklist": "grosminet"}, {"lyon": 8}),
        ({"blacklist": "gros,Nova-[1-2]"}, {"lyon": 2, "nancy": 2}),
        ({"ratio": "0.4"}, {"lyon": 3}),
        ({"ratio": "0.01"}, {"lyon": 1}),
        ({"nodes": 6}, {"lyon": 6}),
    ],
)
def test_funks_counts(words, expected):
    assert counts(plan(*two_clusters(), **words).slot) == expected


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ({"resources": "lyonn:2"}, "did you mean lyon"),
        ({"resources": "nova-[3-5]"}, "no cluster, partition or node nova-5"),
        ({"resources": "nova-[3"}, "not a host list"),
        ({"blacklist": "grso"}, "did you mean gros"),
        ({"resources": "nova:1", "blacklist": "lyon"}, "leaves nothing of nova"),
        ({"partition": "novaa"}, "did you mean nova"),
        ({"features": "ssd"}, "no feature ssd"),
        ({"gpus": "a100:1"}, "no GPU of type a100"),
        ({"subnet": "nanci:slash_22=1"}, "did you mean nancy"),
    ],
)
def test_a_misspelt_name_is_an_error(words, message):
    with pytest.raises(RequestError, match=message):
        plan(*two_clusters(), **words)


NETWORKS = (
    *(Network(VLAN, (1,)), Network(GLOBAL_VLAN, (2,))),
    *(Network("slash_22", (3,)), Network("slash_22", (4,)), Network("slash_21", (3, 4))),
)


@pytest.mark.parametrize(
    ("words", "hours", "extras"),
    [
        ({"resources": "nova:1", "vlan": "yes"}, 1, [NetworkCount(VLAN, 1)]),
        ({"resources": "nova:1,nancy:1", "vlan": "yes"}, 2, [NetworkCount(GLOBAL_VLAN, 1)]),
        ({"resources": "nova:1", "subnet": "slash_22=1"}, 0, [NetworkCount("slash_22", 1)]),
        ({"resources": "nova:1", "subnet": "slash_22=2"}, 3, [NetworkCount("slash_22", 2)]),
        ({"resources": "nancy:1", "subnet": "lyon:slash_21=1"}, 3, [NetworkCount("slash_21", 1)]),
    ],
)
def test_networks_must_be_free_too(words, hours, extras):
    jobs = [running(str(n), "elsewhere", n * HOUR, 0, networks=(n,)) for n in (1, 2, 3)]
    slot = plan(*two_clusters(jobs, networks=NETWORKS), **words).slot
    assert slot.start == NOW + hours * HOUR
    assert {
        cluster_slot.cluster: list(cluster_slot.extras)
        for cluster_slot in slot.cluster_slots
        if cluster_slot.extras
    } == {"lyon": extras}


def test_a_network_that_is_not_there_is_the_cause():
    calendars = two_clusters(networks=NETWORKS)
    assert (
        plan(*calendars, resources="nancy:1", vlan="yes").cause
        == "No VLAN is free together with the nodes."
    )
    assert "subnets" in plan(*calendars, resources="lyon:1", subnet="slash_22=3").cause


def test_production_nodes_serve_only_their_queue():
    found = snapshot([node("n1"), node("n2", features=("production",), time_limit=DAY)])
    here = calendar(found, mixes_partitions=True, queue_features={"abaca": "production"})
    assert plan(here).slot.nodes == ("n1",)
    assert plan(here, queue="abaca").slot.nodes == ("n2",)
    assert plan(here, queue="abaca", walltime="2d").cause == "Over the limit: main allows 1d."


def test_a_type_that_a_job_has_on_another_node_is_not_taken_here():
    """Slurm names only the types that the site tracks."""
    hosts = [
        node("n1", allocated=1, gpus=(Gpus("a100", 1, 1),)),
        node("n2", allocated=1, gpus=(Gpus("v100", 1, 1), Gpus("a100", 1))),
    ]
    found = snapshot(hosts, [running("1", "n1 n2", HOUR, 2, gpus=2, gpu_types=("a100",))])
    assert [wait(found, resources="n2", gpus=gpus) for gpus in ("1", "a100:1", "v100:1")] == [
        0,
        0,
        HOUR,
    ]


def test_an_estimated_share_does_not_swallow_a_hidden_job():
    hosts = [node("n1", 16, 8), node("n2", 16, 12)]
    private = About(hidden=frozenset({"jobs"}))
    assert wait(snapshot(hosts, [running("1", "n1 n2", HOUR, 16)], about=private)) is None


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"planned_nodes": ("n2",), "tasks": 2},
        {"planned_nodes": ("n2",), "partitions": ("other", "main")},
    ],
    ids=["no plan", "array", "two partitions"],
)
def test_a_node_that_is_planned_for_an_unnamed_job_is_free_only_until_a_job_ends(fields):
    jobs = running("1", "n1", HOUR, 4), job("2", **fields)
    found = snapshot([node(allocated=4, planned=True)], jobs)
    assert [wait(found, cores=4, walltime=walltime) for walltime in ("1h", "2h")] == [0, None]
    too_long = plan(found, cores=4, walltime="2h")
    assert too_long.cause == "The nodes are kept for a waiting job, and its end is not known."
    assert list(too_long.remarks) == [
        "The scheduler keeps n1 for waiting jobs that it does not name."
    ]


def test_a_node_may_be_planned_for_a_hidden_job():
    private = About(hidden=frozenset({"jobs"}))
    assert wait(snapshot([node(state=NodeState.PLANNED)], about=private), cores=4) is None


@pytest.mark.parametrize(
    "waiting",
    [
        [],
        [job("2", partitions=("other",))],
        [job("2", planned_nodes=("n2",))],
        [job("2", wait=Wait(Outlook.HELD, "held", "Held."))],
    ],
    ids=["none", "other partition", "planned elsewhere", "held"],
)
def test_the_mark_of_a_plan_means_nothing_if_no_job_waits_for_the_node(waiting):
    """Slurm takes the mark off only in its next backfill cycle."""
    started = snapshot([node(allocated=4, planned=True)], [running("1", "n1", HOUR, 4), *waiting])
    cancelled = snapshot([node(state=NodeState.PLANNED)], waiting)
    assert (wait(started, cores=8), wait(cancelled, cores=8)) == (HOUR, 0)


def test_memory_of_unknown_size_is_held_until_its_job_ends():
    hosts = [node("n1", 8, 2, memory_allocated=60 * GIB), node("n2", 8, 1)]
    jobs = running("1", "n1", 10 * HOUR, 1), running("2", "n1 n2", HOUR, 2)
    assert wait(snapshot(hosts, jobs), resources="n1", memory="32G") == 10 * HOUR


def test_any_type_that_matches_will_do():
    host = node(allocated=1, gpus=(Gpus("a100-40", 1, 1), Gpus("a100-80", 1)))
    slot = plan(snapshot([host], [running("1", "n1", DAY, 1, gpus=1)]), gpus="a100:1").slot
    assert (slot.start, next(slot.node_shares).need.gpu_type) == (NOW, "a100-80")


def test_any_queue_with_slots_left_will_do():
    host = node(allocated=4, partitions=("a", "b"), quotas=(4, 2))
    found = snapshot([host], [running("1", "n1", DAY, 4, partitions=("a",))])
    slot = plan(found, resources="n1:1", cores=2).slot
    assert (slot.start, next(slot.node_shares).partition.name) == (NOW, "b")


def test_whole_nodes_count_against_a_limit_on_cores():
    found = snapshot(nodes(2), partitions=(Partition("main", max_cores=8),))
    assert plan(found, nodes=2).cause == "Over the limit: main allows 8 cores a job."


def test_an_exclusive_partition_takes_the_node_but_asks_for_what_was_wanted():
    found = snapshot(
        [node(allocated=1)],
        [running("1", "n1", HOUR, 1)],
        partitions=(Partition("main", exclusive=True),),
    )
    slot = plan(found, memory="8G").slot
    assert (slot.start, next(slot.node_shares).need.memory) == (NOW + HOUR, 8 * GIB)


def test_the_cause_is_the_most_generous_limit():
    limits = Partition("a", time_limit=2 * DAY), Partition("b", time_limit=DAY)
    found = snapshot([node(partitions=("a",)), node("n2", partitions=("b",))], partitions=limits)
    assert plan(found, nodes=1, walltime="3d").cause == "Over the limit: a allows 2d."


def test_a_job_that_waits_for_its_slot_keeps_it():
    later = Wait(Outlook.DEFERRED, "later", "")
    holder = queued("1", 1, wait=later, booked=True, start=NOW + MINUTE, required_nodes=("n1",))
    assert wait(snapshot(nodes(1), [holder])) == HOUR + MINUTE


def test_subnets_add_up_and_are_of_one_size():
    calendars = two_clusters(networks=NETWORKS)
    assert plan(*calendars, resources="lyon:1", subnet="slash_22=2,slash_22=1").slot is None
    with pytest.raises(RequestError, match="one size"):
        plan(*calendars, resources="lyon:1", subnet="slash_22=2,slash_21=1")


def test_best_effort_jobs_may_have_any_node():
    found = snapshot([node("n1"), node("n2", features=("production",))])
    rules = {"queue_features": {"p1": "production"}, "queues_of_all_nodes": ("besteffort",)}
    here = calendar(found, mixes_partitions=True, **rules)
    assert plan(here, queue="besteffort", nodes="2").slot.nodes == ("n1", "n2")
