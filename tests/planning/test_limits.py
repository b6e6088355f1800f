"""Which limit binds a job, and when it has room. The order is that of Slurm's acct_policy.c."""

from dataclasses import replace
from functools import partial

import pytest

from cluster_tui.model.about import About
from cluster_tui.model.access import Identity
from cluster_tui.model.job import Outlook, Wait
from cluster_tui.model.limits import (
    LIMITS,
    QOS,
    Association,
    Limit,
    Measure,
    PriorityWeights,
    Qos,
    Scope,
)
from cluster_tui.model.node import DefaultMemory, GpuDefaults, Gpus, Partition, Reservation, Rule
from cluster_tui.model.snapshot import Reading
from cluster_tui.model.units import GIB, HOUR, MINUTE
from cluster_tui.planning.answer import answer_for
from cluster_tui.planning.limits.never import with_final_limits
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.request import Particulars, PlanRequest, RequestError
from cluster_tui.planning.spec import JobSpec
from cluster_tui.planning.why import why_it_waits
from cluster_tui.render.plan.words import why_then
from tests.support.clusters import NOW, job, node, snapshot
from tests.support.planning import calendar, plan, running

MAYA = Identity("maya").with_associations(
    [Association("maya", "astro", ("normal", "high")), Association("maya", "bio", ("normal",))]
)
MINE = {"account": "astro", "qos": "normal"}
AT_LIMIT = Wait(Outlook.QUEUED, "QOS limit reached", "A limit is reached.", at_limit=True)
ENFORCED = frozenset(["associations", "qos", "limits"])
MAIN = Partition("main", default=True)


def of_qos(name, resource, amount, measure=Measure.AT_ONCE, each="user"):
    return Limit(Scope.QOS, name, resource, amount, measure, each)


def of_account(name, resource, amount, measure=Measure.AT_ONCE, **fields):
    return Limit(Scope.ACCOUNT, name, resource, amount, measure, accounts=("astro",), **fields)


def site(limits=(), jobs=(), nodes=4, qos=(), partitions=(MAIN,), reservations=(), **about):
    """Each node has 16 cores, unless the nodes are given."""
    if isinstance(nodes, int):
        names = [f"n{number}" for number in range(1, nodes + 1)]
        used = {name: sum(each.cores for each in jobs if name in each.nodes) for name in names}
        nodes = [node(name, 16, used[name]) for name in names]
    about = {"hidden": frozenset(), "enforced": frozenset(["limits"])} | about
    return snapshot(
        nodes,
        jobs,
        partitions=tuple(partitions),
        reservations=tuple(reservations),
        about=About(**about),
        other_lists={LIMITS: tuple(limits), QOS: tuple(qos)},
        readings={**snapshot().readings, LIMITS: Reading(NOW), QOS: Reading(NOW)},
    )


def mine(id, on, seconds, cores=8, **fields):
    return running(id, on, seconds, cores, **MINE | fields)


def waiting(id, cores, seconds, **fields):
    return job(id, cores=cores, time_limit=seconds, **MINE | fields)


def planned(found, **fields):
    own = calendar(found, identity=MAYA)
    own = replace(own, rules=replace(own.rules, can_reserve=False))
    return plan(own, **{"nodes": 1, "walltime": "1h"} | fields)


def told(found, **fields):
    """Returns the verdict, the seconds until the start, and the name of the limit."""
    answer = planned(found, **fields).answer
    start = answer.slot.start - NOW if answer.slot else None
    return answer.verdict, start, answer.breach and answer.breach.limit.name


STARTS_NOW = ("now", 0, None)


@pytest.mark.parametrize(
    ("cores", "answer"),
    [
        (2, STARTS_NOW),
        (4, ("later", HOUR, "normal")),
        (8, ("later", 3 * HOUR, "normal")),
        (15, ("never", None, "normal")),
    ],
)
def test_my_running_jobs_free_a_limit_as_they_end(cores, answer):
    jobs = mine("1", "n1", HOUR, 4), mine("2", "n1", 3 * HOUR), mine("3", "n2", 9, user="tomas")
    assert told(site([of_qos("normal", "cores", 14)], jobs), cores=cores) == answer


def test_it_names_the_job_whose_end_makes_enough_room():
    jobs = mine("1", "n1", HOUR, 4), mine("2", "n1", 3 * HOUR), mine("3", "n2", 5 * HOUR, 2)
    breach = planned(site([of_qos("normal", "cores", 14)], jobs), cores=8).answer.breach
    assert ([each.id for each in breach.jobs], breach.used) == (["1", "2"], 14)


@pytest.mark.parametrize(
    ("limits", "flags", "limit"),
    [
        ([of_qos("part", "cores", 16), of_qos("normal", "cores", 4)], (), None),
        ([of_qos("part", "cores", 4), of_qos("normal", "cores", 16)], (), "part"),
        ([of_qos("part", "cores", 4), of_qos("normal", "cores", 16)], ("OverPartQOS",), None),
        ([of_qos("part", "gpus", 16), of_qos("normal", "cores", 4)], (), "normal"),
        ([of_qos("normal", "cores", 16, each=""), of_account("astro", "cores", 4)], (), None),
        ([of_qos("normal", "cores", 16), of_account("astro", "cores", 4)], (), "astro"),
        ([of_account("astro", "cores", 16), of_account("science", "cores", 4)], (), "science"),
        ([of_qos("high", "cores", 4)], (), None),
    ],
)
def test_the_first_level_that_sets_a_limit_wins(limits, flags, limit):
    found = site(limits, qos=[Qos("normal", flags=flags)], partitions=[MAIN._replace(qos="part")])
    assert told(found, cores=8) == (("never", None, limit) if limit else STARTS_NOW)


def test_a_limit_factor_scales_the_accounts_limit():
    found = site([of_account("astro", "cores", 4)], qos=[Qos("high", limit_factor=2)])
    assert (told(found, cores=8)[0], told(found, cores=8, qos="high")) == ("never", STARTS_NOW)


def test_a_qos_can_lift_the_partitions_time_limit():
    partitions = [MAIN._replace(time_limit=MINUTE)]
    found = site(qos=[Qos("high", flags=("PartitionTimeLimit",))], partitions=partitions)
    assert (told(found)[0], told(found, qos="high")) == ("never", STARTS_NOW)


def test_a_node_limit_counts_a_node_once():
    found = site([of_qos("normal", "nodes", 1)], [mine("1", "n2", HOUR)])
    assert planned(found, cores=8).answer.slot.nodes == ("n2",)
    assert (told(found, cores=8), told(found, cores=9)[:2]) == (STARTS_NOW, ("later", HOUR))


def test_a_shorter_job_fits_the_running_time_that_is_left():
    limit = of_account("astro", "cores", 20 * HOUR, Measure.RUNNING_TIME)
    found = site([limit], [mine("1", "n1", 2 * HOUR)], priority=PriorityWeights())
    assert told(found, cores=4) == STARTS_NOW
    assert told(found, cores=4, walltime="2h") == ("later", 30 * MINUTE, "astro")
    assert told(found, cores=4, walltime="6h")[0] == "never"


@pytest.mark.parametrize(
    ("spent", "enforced", "verdict"),
    [(95, "limits", "now"), (100, "limits", "unknown"), (95, "limits safe", "unknown")],
)
def test_a_budget_may_be_renewed_so_it_does_not_mean_never(spent, enforced, verdict):
    budget = of_account(
        "astro", "cores", 100 * HOUR, Measure.BUDGET, reported=(("", spent * HOUR),)
    )
    assert told(site([budget], enforced=frozenset(enforced.split())), cores=8)[0] == verdict


@pytest.mark.parametrize(
    ("weights", "flags", "verdict"),
    [
        (None, (), "now"),
        ((("cores", 1), ("memory", 0.25 / GIB)), (), "never"),
        ((("cores", 1), ("memory", 0.25 / GIB)), ("MAX_TRES",), "now"),
    ],
)
def test_billing_units_follow_the_partitions_weights(weights, flags, verdict):
    found = site(
        [of_account("astro", "billing", 10)],
        partitions=[MAIN._replace(billing=weights)],
        priority=PriorityWeights(flags=flags),
    )
    assert told(found, cores=8, memory="32G")[0] == verdict


def test_a_limit_on_one_type_of_gpu_leaves_the_others():
    nodes = [node(kind, gpus=(Gpus(kind, 4),)) for kind in ("a100", "v100")]
    found = site([of_qos("normal", "gpus:a100", 1)], nodes=nodes)
    assert (told(found, gpus="a100:2")[0], told(found, gpus="v100:2")) == ("never", STARTS_NOW)


def test_a_job_that_its_limit_holds_takes_no_nodes():
    jobs = [
        mine("1", "n1", 5 * HOUR, 16, user="tomas"),
        waiting("2", 16, HOUR, user="tomas"),  # the scheduler has not looked at it yet
    ]
    assert told(site([of_qos("normal", "cores", 16)], jobs, nodes=2), cores=16) == STARTS_NOW
    assert told(site([], jobs, nodes=2), cores=16) == ("later", HOUR, None)


def test_my_waiting_job_gets_the_limit_first():
    jobs = mine("1", "n1", HOUR), waiting("2", 8, 2 * HOUR, wait=AT_LIMIT)
    assert told(site([of_qos("normal", "jobs", 1)], jobs), cores=2) == ("later", 3 * HOUR, "normal")


def test_a_job_stands_at_the_priority_that_it_would_have():
    jobs = mine("1", "n1", HOUR, 16), waiting("2", 16, HOUR, user="tomas", priority=500)
    qos = Qos("normal"), Qos("high", priority=10)
    found = site([], jobs, nodes=1, qos=qos, priority=PriorityWeights(qos=1_000))
    assert (told(found)[1], told(found, qos="high")[1]) == (2 * HOUR, HOUR)


def test_it_may_preempt_the_jobs_of_a_lower_qos():
    qos = Qos("normal", preempt_mode="requeue"), Qos("high", preempts=("normal",))
    found = site([], [mine("1", "n1", HOUR, 16, user="tomas")], 1, qos, preemption="qos")
    assert (told(found)[1], told(found, qos="high")) == (HOUR, STARTS_NOW)


def test_another_qos_or_account_is_offered_where_it_starts_sooner():
    found = site([of_account("astro", "cores", 8)], [mine("1", "n1", HOUR)])
    assert planned(found, cores=4).alternatives[0].changes == {"account": "bio"}
    found = site([of_qos("normal", "cores", 8)], [mine("1", "n1", HOUR)])
    assert planned(found, cores=4).alternatives[0].changes == {"qos": "high"}


def test_a_reservation_that_i_may_use_is_offered():
    rules = (Rule("account", ("astro",)),)
    course = Reservation("course", NOW - 9, NOW + 4 * HOUR, ("n1",), rules=rules)
    found = site([of_qos("normal", "cores", 99)], nodes=1, reservations=[course])
    assert (told(found)[1], told(found, reservation="course")) == (4 * HOUR, STARTS_NOW)
    assert "ended early" in planned(found, reservation="course", walltime="5h").remarks[0]
    offered = [
        [each.words for each in planned(found, walltime=w).alternatives] for w in ("1h", "5h")
    ]
    assert ["reservation course" in words for words in offered] == [True, False]


@pytest.mark.parametrize(
    ("rules", "asked", "start"),
    [
        ({"default_memory": DefaultMemory(per_core=GIB)}, {}, 0),
        ({"default_memory": DefaultMemory(whole=True)}, {}, HOUR),
        ({"max_memory_per_core": 4 * GIB}, {"memory": "32G"}, 0),
        ({"max_memory_per_core": 4 * GIB}, {"memory": "36G"}, HOUR),
        ({"gpu_defaults": GpuDefaults(cores=5)}, {"cores": 1, "gpus": 2}, HOUR),
        ({"gpu_defaults": GpuDefaults(memory=32 * GIB)}, {"gpus": 1}, 0),
        ({"gpu_defaults": GpuDefaults(memory=32 * GIB)}, {"gpus": 2}, HOUR),
    ],
)
def test_the_sites_memory_rules(rules, asked, start):
    nodes = [node("n1", 16, 8, memory_allocated=GIB, gpus=(Gpus("a100", 4),))]
    found = site([], [mine("1", "n1", HOUR, memory=GIB)], nodes, **rules)
    assert told(found, **{"cores": 2} | asked)[1] == start


def test_mig_slices_serve_only_a_request_that_names_them():
    nodes = [node("n1", gpus=(Gpus("1g.10gb", 7),))]
    assert planned(site(nodes=nodes), gpus=1).answer.slot is None
    assert told(site(nodes=nodes), gpus="1g.10gb:1") == STARTS_NOW


def test_what_the_site_hides_is_said_beside_the_answer():
    limit = of_account("astro", "cores", 16, reported=(("", 16),))
    answer = planned(site([limit], hidden=frozenset(["jobs"])), cores=2).answer
    assert (answer.verdict, answer.slot, answer.breach.used) == ("later", None, 16)
    hiding = planned(site([of_account("astro", "energy", 5)], hides_usage=True), cores=2).answer
    assert hiding.unknowns == [
        "This site hides the limits of accounts.",
        "Not counted: account astro may have 5 energy.",
    ]


def why(found, id):
    return why_it_waits(found.job_by_id[id], LimitUse(found, NOW))


def test_why_shows_the_limit_behind_the_one_that_is_named():
    jobs = mine("1", "n1", HOUR), mine("2", "n2", 4 * HOUR, user="ingrid")
    limits = of_qos("normal", "jobs", 1), of_account("astro", "cores", 16)
    found = why(site(limits, [*jobs, waiting("3", 12, HOUR, wait=AT_LIMIT)]), "3")
    assert [each.limit.name for each in found.breaches] == ["astro", "normal"]
    assert (found.waits_for, found.start - NOW, found.never_starts) == (["1", "2"], 4 * HOUR, False)


def test_never_is_said_only_of_a_job_that_no_partition_and_no_spread_can_serve():
    limits = of_qos("part", "cores", 4), of_qos("normal", "cores", 12, Measure.NODE, "")
    partitions = MAIN._replace(qos="part"), Partition("other")
    jobs = [
        waiting("1", 16, HOUR, wait=AT_LIMIT),
        waiting("2", 16, HOUR, wait=AT_LIMIT, partitions=("main", "other")),
    ]
    found = with_final_limits(site(limits, jobs, partitions=partitions), NOW)
    assert [each.stuck for each in found.jobs] == [True, False]
    assert [why(found, id).never_starts for id in "12"] == [True, False]
    assert why(found, "1").waits_for == ()


def for_a_script(found, user=MAYA, partitions=(), **particulars):
    request = PlanRequest.for_job(JobSpec(cores=2, walltime=HOUR, partitions=partitions), NOW)
    request = replace(request, particulars=Particulars(**particulars))
    return answer_for([calendar(found, identity=user)], request)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ({"qos": "hihg"}, "The QOS hihg is not one of yours; did you mean high?"),
        ({"qos": "high", "account": "bio"}, "not one of yours in account bio"),
        ({"account": "chem"}, "The account chem is not one of yours"),
    ],
)
def test_a_qos_or_account_that_is_not_mine_never_starts(names, words):
    answer = planned(site(enforced=ENFORCED), **names).answer
    assert (answer.verdict, words in answer.cause) == ("never", True)


def test_an_association_can_be_for_one_partition_only():
    user = Identity().with_associations([Association("maya", "astro", ("normal",), partition="a")])
    partitions = [Partition("a"), Partition("b")]
    found = site(nodes=[node(partitions=("a", "b"))], partitions=partitions, enforced=ENFORCED)
    assert [for_a_script(found, user, (name,)).verdict for name in "ab"] == ["now", "never"]


def test_each_task_of_an_array_is_a_submitted_job():
    found = site([of_qos("normal", "submitted_jobs", 4)], [mine("1", "n1", HOUR)])
    assert [for_a_script(found, tasks=n).verdict for n in (3, 4, 5)] == ["now", "later", "never"]
    full = planned(site([of_qos("normal", "submitted_jobs", 1)], [mine("1", "n1", HOUR)]))
    assert why_then(full.answer, full).startswith("it cannot be submitted until your job 1 ends")


def test_what_only_a_script_can_say():
    nodes = [node("plain"), node("shards", generic=(("gres/shard", 4),))]
    licence = Limit(Scope.LICENCE, "matlab", "licence:matlab", 2, elsewhere=1)
    found = site([licence, of_qos("normal", "cores", HOUR, Measure.JOB_TIME)], nodes=nodes)
    assert for_a_script(found).verdict == "never"
    short = partial(for_a_script, found, least_walltime=MINUTE)
    assert (short().verdict, short(is_held_back=True).verdict) == ("now", "unknown")
    assert short(generic=(("gres/shard", 4),)).slot.nodes == ("shards",)
    assert short(generic=(("gres/shard", 5),)).verdict == "never"
    verdicts = [
        short(licences=(each,)).verdict for each in (("matlab", 1), ("matlab", 2), ("x", 1))
    ]
    assert verdicts == ["now", "later", "never"]


@pytest.mark.parametrize(
    ("factor", "flags", "verdict"),
    [(0.5, (), "never"), (0.5, ("UsageFactorSafe",), "now"), (0, (), "now")],
)
def test_a_qos_can_charge_less_for_its_time(factor, flags, verdict):
    limit = of_account("astro", "cores", 5 * HOUR, Measure.RUNNING_TIME)
    found = site([limit], qos=[Qos("normal", flags=flags, usage_factor=factor)])
    assert told(found, cores=8)[0] == verdict


@pytest.mark.parametrize(
    ("delays", "start"), [({"grace": 600}, 600), ({"exempt": 1_000}, 900), ({"exempt": 50}, 0)]
)
def test_preemption_waits_for_the_grace_and_the_exempt_time(delays, start):
    qos = Qos("normal", preempt_mode="cancel", **delays), Qos("high", preempts=("normal",))
    found = site([], [mine("1", "n1", HOUR, 16, user="tomas")], 1, qos, preemption="qos")
    assert told(found, qos="high")[1] == start  # it has run for 100 seconds


def test_a_magnetic_reservation_draws_a_job_and_another_accounts_is_refused():
    rules = (Rule("account", ("astro",)),)
    course = Reservation("course", NOW - 9, NOW + 4 * HOUR, ("n1",), rules=rules, magnetic=True)
    found = site(nodes=1, reservations=[course])
    assert (told(found), told(found, account="bio")[1]) == (STARTS_NOW, 4 * HOUR)
    with pytest.raises(RequestError, match="course is for"):
        told(found, reservation="course", account="bio")


def test_a_job_that_waits_for_whole_nodes_counts_with_all_their_cores():
    jobs = [waiting("1", 1, HOUR, wait=AT_LIMIT, exclusive=True)]
    assert why(site([of_qos("normal", "cores", 8)], jobs), "1").never_starts


@pytest.mark.parametrize(
    ("limit", "fields"),
    [
        (of_qos("normal", "submitted_jobs", 0), {"wait": AT_LIMIT}),
        (of_qos("normal", "cores", 32, Measure.MINIMUM), {"wait": AT_LIMIT}),
        (of_qos("normal", "cores", 1), {"reason": "Resources"}),
        (of_qos("normal", "cores", 1), {"wait": AT_LIMIT, "qos": "normal,high"}),
    ],
)
def test_a_job_that_the_scheduler_may_yet_start_is_not_called_never(limit, fields):
    found = with_final_limits(site([limit], [waiting("1", 2, HOUR, **fields)]), NOW)
    assert not why(found, "1").never_starts


@pytest.mark.parametrize(("is_old", "verdict"), [(True, "now"), (False, "never")])
def test_before_24_11_the_cores_that_memory_costs_are_rounded_down_to_tasks(is_old, verdict):
    limit = of_qos("normal", "cores", 12, Measure.JOB)
    found = site([limit], max_memory_per_core=4 * GIB, adds_whole_tasks=is_old)
    assert told(found, cores=12, memory="52G")[0] == verdict


@pytest.mark.parametrize(("admits_subaccounts", "hours"), [(False, 1), (True, 3)])
def test_a_job_that_its_partition_bars_takes_no_turn(admits_subaccounts, hours):
    """Where the accounts above its own count and are not known, it may be admitted."""
    closed = Partition("closed", rules=(Rule("account", ("other",)),))
    barred = waiting("2", 8, 2 * HOUR, wait=AT_LIMIT, partitions=("closed",))
    nodes = [node("n1", 32, 8, partitions=("main", "closed"))]
    about = {"enforced": ENFORCED, "admits_subaccounts": admits_subaccounts}
    jobs = [mine("1", "n1", HOUR), barred]
    found = site([of_qos("normal", "jobs", 1)], jobs, nodes, partitions=(MAIN, closed), **about)
    assert told(found, cores=1)[1] == hours * HOUR
    assert why_it_waits(barred, LimitUse(found, NOW)).never_starts == (not admits_subaccounts)
    assert with_final_limits(found, NOW).job_by_id["2"].stuck == (not admits_subaccounts)
