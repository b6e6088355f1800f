"""Reading each scheduler's limits. The captures of Slurm are tried in tests/cli."""

import pytest

from cluster_tui.model.limits import LIMITS, Measure
from cluster_tui.model.units import GIB
from cluster_tui.planning.limits.book import Holder, LimitBook
from cluster_tui.schedulers.gridengine.quotas import access_lists, parse_quotas
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.pbs.limits import limits_of
from cluster_tui.schedulers.slurm.gres import generic_resources, parse_tres
from cluster_tui.schedulers.slurm.limits import (
    parse_billing_weights,
    parse_licences,
    without_others,
)
from tests.support.clusters import snapshot

QUOTAS = """\
{
   name         per_user
   description  "Slots to share"
   enabled      TRUE
   limit        users carol to slots=2
   limit        name staff users {@staff} queues all.q,gpu.q to \\
   slots=64,h_vmem=100G
   limit        users {*,!root} to slots=8
}
{
   name         off
   description  NONE
   enabled      FALSE
   limit        to slots=1
}
{
   name         hosts
   description  NONE
   enabled      TRUE
   limit        projects physics to slots=100
   limit        hosts {*} to slots=$num_proc
}
"""


def binding(limits, *holder, **names):
    book = LimitBook(snapshot(other_lists={LIMITS: tuple(limits)}))
    return {(each.resource, each.amount) for each in book.binding(Holder(*holder, **names))}


@pytest.mark.parametrize(
    ("holder", "limits"),
    [
        (("carol", "", "", "all.q"), {("cores", 2)}),
        (("bob", "", "", "gpu.q"), {("cores", 64), ("memory", 100 * GIB)}),
        (("bob", "", "", "short.q"), {("cores", 8)}),
        (("alice", "physics", "", "all.q"), {("cores", 8), ("cores", 100)}),
        (("root", "", "", "all.q"), set()),
    ],
)
def test_of_each_quota_set_the_first_fitting_rule_counts(holder, limits):
    assert access_lists(QUOTAS) == {"staff"}
    found = parse_quotas(QUOTAS, Consumables("", "h_vmem"), {"staff": ["bob", "carol"]})
    assert binding(found, *holder) == limits


def test_on_pbs_a_named_users_limit_replaces_the_generic_one_and_all_levels_hold():
    server = {"max_run": "[u:PBS_GENERIC=4],[u:bob=9],[o:PBS_ALL=50]", "max_queued": "[g:chem=7]"}
    queue = {"max_run_res.ncpus": "[u:PBS_GENERIC=64]", "max_run_res.mem": "[o:PBS_ALL=2gb]"}
    found = [*limits_of(server), *limits_of(queue, "workq")]
    assert binding(found, "bob", group="chem") == {("jobs", 9), ("jobs", 50), ("submitted_jobs", 7)}
    assert binding(found, "alice", partition="workq") == {
        ("jobs", 4),
        ("jobs", 50),
        ("cores", 64),
        ("memory", 2 * GIB),
    }


def test_torques_limits_and_a_soft_limit():
    attributes = {"max_user_run": "3", "max_queuable": "0", "max_run_soft": "[u:PBS_GENERIC=1]"}
    (limit,) = limits_of(attributes, "batch")
    assert limit[2:6] == ("jobs", 3, Measure.AT_ONCE, "user")


def test_slurms_billing_weights_and_further_resources():
    weights = parse_billing_weights("CPU=1.0,Mem=.25G,GRES/gpu:a100=8,license/matlab=3")
    assert weights == (("cores", 1), ("memory", 0.25 / GIB), ("gpus:a100", 8))
    assert parse_billing_weights("") is None
    held = parse_tres("cpu=2,billing=9,gres/gpu:a100=1,gres/shard=4")
    assert (held.billing, held.generic) == (9, (("gres/shard", 4),))
    assert generic_resources("gpu:2,ssd:nvme:1K") == (("gres/ssd", 1024), ("gres/ssd:nvme", 1024))


def test_a_capture_of_slurms_limits_names_no_other_user():
    lines = [
        "ClusterName=c Account=a UserName=maya(1001) Partition= Comment=private\n",
        "QOS=normal(1) User Limits= maya(1001)={MaxJobsPU=4(1)} tomas(1002)={MaxJobsPU=4(2)}\n",
    ]
    saved = "".join(without_others(lines))
    assert "maya(1001)={" in saved
    assert not any(word in saved for word in ("tomas", "1002", "private"))


def test_a_rule_that_cannot_be_counted_keeps_later_ones_from_refusing_a_job():
    text = "{\nname a\nenabled TRUE\nlimit pes mpi to slots=64\nlimit users {*} to slots=4\n}\n"
    book = LimitBook(snapshot(other_lists={LIMITS: parse_quotas(text, Consumables("", ""), {})}))
    assert [(each.amount, each.is_countable) for each in book.binding(Holder("bob"))] == [
        (64, False)
    ]


def test_licences_that_are_reserved_or_used_outside_are_not_free():
    line = (
        "LicenseName=a@db Total=10 Used=1 Free=4 Reserved=2 Remote=yes LastConsumed=4 LastDeficit=3"
    )
    assert [(each.amount, each.elsewhere) for each in parse_licences([line])] == [(10, 5)]
