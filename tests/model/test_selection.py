import signal

import pytest

from cluster_tui.model.cluster_queries import GROUPS, Membership
from cluster_tui.model.filter import Filter, exact_filter, parse_filter, search_terms
from cluster_tui.model.node import Gpus, NodeState, Partition
from cluster_tui.model.pattern import Pattern, PatternError
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import select
from tests.support.clusters import job, node, saved, selection, snapshot

CLUSTER = snapshot(
    [
        node("c1", allocated=4),
        node("c2", allocated=8, state=NodeState.DRAINING),
        node("c10", features=("ib",)),
        node("g1", allocated=2, partitions=("gpu", "main"), gpus=(Gpus("a100", 4, 1),)),
    ],
    [
        job("1", "maya", "c1 c2", name="Train", account="astro", group="staff", cores=10),
        job("2", "tomas", "c1", name="test", account="bio", cores=2),
        job(
            "7_3",
            "tomas",
            "g1",
            array_id="7",
            raw_id="9",
            gpus=1,
            gpu_types=("a100",),
            cores=2,
            partitions=("gpu",),
        ),
        job("7_[4-6]", "tomas", array_id="7", tasks=3, partitions=("gpu",)),
    ],
    other_lists={GROUPS: (Membership("tomas", ("tomas", "cryoem")),)},
)


def names(found):
    return " ".join(n.name for n in found.nodes), " ".join(j.id for j in found.jobs)


@pytest.mark.parametrize(
    ("text", "nodes", "jobs"),
    [
        ("maya", "c1 c2", "1"),
        ("ast", "c1 c2", "1"),
        ("staff", "c1 c2", "1"),
        ("train", "c1 c2", "1"),
        ("Train", "c1 c2", "1"),
        ("Test", "", ""),
        (r"\Sain", "c1 c2", "1"),
        ("c2", "c2", "1"),
        ("node:^c1$", "c1", "1 2"),
        ("USER:maya|tomas", "c1 c2 g1", "1 2 7_3 7_[4-6]"),
        ("user:astro", "", ""),
        ("account:bio", "c1", "2"),
        ("group:cryoem", "c1 g1", "2 7_3 7_[4-6]"),
        ("cryoem", "", ""),
        ("id:^7$", "g1", "7_3 7_[4-6]"),
        ("id:9", "g1", "7_3"),
        ("partition:gpu", "g1", "7_3 7_[4-6]"),
        ("state:pending", "", "7_[4-6]"),
        ("state:drain", "c2", "1"),
        ("state:idle", "c10", ""),
        ("free:core", "c1 c10 g1", ""),
        ("free:a100", "g1", ""),
        ("state:PD", "", "7_[4-6]"),
        ("7_[4-6]", "", "7_[4-6]"),
        ("node:c[05-10]", "c10", ""),
        ("gpu:a100", "g1", "7_3"),
        ("feature:ib", "c10", ""),
        ("cluster:test maya", "c1 c2", "1"),
        ("cluster:other", "", ""),
        ("!maya", "c10 g1", "2 7_3 7_[4-6]"),
        ("!partition:gpu", "c1 c2 c10", "1 2"),
        ("user:maya name:test", "", ""),
        ("user:tomas !name:train node:c", "c1", "2"),
        ("! user: maya", "c1 c2", "1"),
    ],
)
def test_filter(text, nodes, jobs):
    assert names(selection(CLUSTER, text)) == (nodes, jobs)


@pytest.mark.parametrize(
    ("arguments", "nodes"),
    [
        ((["c1"],), "c1"),
        ((["may"],), ""),
        ((["c10", "maya"],), "c1 c2 c10"),
        ((["7"],), "g1"),
        ((["7_3"],), "g1"),
        ((["cryoem"],), "c1 g1"),
        ((["test"],), ""),
        (([], ["staff"]), "c1 c2"),
        (([], ["maya"]), ""),
        ((["c10"], [], ["bio"]), "c1 c10"),
    ],
)
def test_gnodes_search_is_any_whole_string(arguments, nodes):
    assert names(select(SearchIndex(CLUSTER), Filter(search_terms(*arguments))))[0] == nodes


def test_totals_follow_the_filter_and_count_a_host_once():
    assert tuple(selection(CLUSTER).totals) == (4, 32, 14, 18, 4, 1, 3, 3, 3)
    assert tuple(selection(CLUSTER, "partition:gpu").totals) == (1, 8, 2, 6, 4, 1, 3, 1, 3)
    assert selection(CLUSTER, partitions=("gpu",)).totals.nodes == 1


def test_an_ignored_partition_is_shown_when_named():
    ignored = Pattern("^g")
    assert [p.name for p in selection(CLUSTER, ignored=ignored).partitions] == ["main"]
    named = selection(CLUSTER, ignored=ignored, partitions=("gpu",))
    assert [p.name for p in named.partitions] == ["gpu"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cpu[", "unterminated character set"),
        ("a{99999999999999999999}", "not a valid pattern"),
        ("(" * 900, "not a valid pattern"),
        ("usr:maya", "did you mean user:"),
        ("a" * 3000, "at most 2,000"),
    ],
)
def test_a_bad_filter_says_why(text, words):
    with pytest.raises(PatternError, match=words):
        parse_filter(text)


def test_a_runaway_pattern_is_stopped():
    picture = snapshot(jobs=[job(name="an_ordinary_job_name_of_39_characters_-")])
    with pytest.raises(PatternError, match="takes too long"):
        selection(picture, r"^(\w+_?)+$")
    assert signal.getitimer(signal.ITIMER_VIRTUAL) == (0, 0)


def test_an_exact_filter_takes_the_value_as_text():
    picture = snapshot(jobs=[job("1", "a.b (x)"), job("2", "axb (x)"), job("3", "a.b (x)y")])
    assert names(selection(picture, exact_filter("user", "a.b (x)")))[1] == "1"


def test_an_index_built_on_an_older_one_sees_the_new_jobs():
    before = SearchIndex(CLUSTER)
    query = Filter(parse_filter("user:ingrid"))
    assert not select(before, query).jobs
    assert select(SearchIndex(snapshot(jobs=[job(user="ingrid")]), before), query).jobs


@pytest.mark.parametrize(
    ("text", "nodes", "jobs"),
    [
        ("free:v100", "", ""),
        ("free:a100", "gpu01 gpu02", ""),
        ("gpu:v100", "gpu02", "19 20"),
        ("25+1", "mig01", "25+1"),
        ("id:^25$", "fat01 mig01", "25+0 25+1"),
        ("node:cpu[05-06]", "cpu05 cpu06", ""),
    ],
)
def test_filter_on_the_testbed(text, nodes, jobs):
    assert names(selection(saved("22.05"), text)) == (nodes, jobs)


def test_free_totals_heed_closed_and_capped_partitions():
    partitions = (Partition("closed", state="down"), Partition("capped", max_cores_per_node=3))
    nodes = [
        node("a", partitions=("closed",), gpus=(Gpus("", 2),)),
        node("b", partitions=("closed", "capped"), allocated=1),  # by a job that is not listed
        node("c", partitions=("capped", "main")),
        node("d", partitions=()),
    ]
    picture = snapshot(nodes, partitions=partitions)
    totals = selection(picture).totals
    assert (totals.cores_free, totals.gpus_free) == (2 + 8, 0)
    assert selection(picture, partitions=("capped",)).totals.cores_free == 2 + 3
    assert names(selection(picture, "free:."))[0] == "b c"


@pytest.mark.parametrize(
    ("text", "nodes"),
    [
        ("free:gpus>=2", "mig01"),
        ("free:gpus>2", ""),
        ("free:gpus>=", "gpu01 gpu02 mig01"),
        ("free:^1g>=2", "mig01"),
        ("free:cores>26", "fat01"),
        ("free:2", ""),
    ],
)
def test_so_many_free(text, nodes):
    assert names(selection(saved("22.05"), text))[0] == nodes


@pytest.mark.parametrize(
    ("name", "word"),
    [("RUN-2", "run-2"), ("RUN-2", "RUN"), ("\u0130zmir", "izmir"), ("mi\u017ft", "mist")],
)
def test_a_plain_word_matches_all_that_it_does_as_a_pattern(name, word):
    picture = snapshot(jobs=[job("1", name=name), job("2", name="other")])
    assert names(selection(picture, word)) == names(selection(picture, f"({word})")) == ("", "1")
