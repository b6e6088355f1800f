import pytest

from cluster_tui.model.node import Partition
from cluster_tui.render.cluster.node_details import node_page
from cluster_tui.render.jobs.details import job_page
from tests.support.clusters import NOW, job, node, saved, snapshot, text_of


def words(page):
    return " ".join(text_of(page).split())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("wants-4-nodes", ["still in use", "About 23:36 (in 11h58m)", "cpu04 planned"]),
        ("behind-it", ["higher priority go first", "Ahead of it in batch: 1 job"]),
        ("after-mpi", ["Depends on afterok:11", "no estimate"]),
        ("never-satisfied", ["Expected Never"]),
        ("held-by-admin", ["only they can release it", "Not until it is released"]),
        ("begins-tomorrow", ["Not before Sat 11:36"]),
        ("over-partition-limit", ["It asks for 2h; debug allows 30m", "Expected Never"]),
        ("hits-maintenance", ["Maintenance begins Mon 11:36", "About Mon 19:36"]),
        ("in-reservation", ["workshop: 17:36 to 21:36"]),
        ("wants-drained-node", ["It asks for cpu05, which is drained"]),
        ("uneven-mpi", ["1m used, limit 5h", "cpu01 10 cores", "cpu02 13 cores"]),
        ("unlimited", ["no limit"]),
    ],
)
def test_a_job_explains_itself(name, expected):
    picture = saved("22.05")
    found = next(job for job in picture.jobs if job.name == name)
    page = words(job_page(found, picture, 80, NOW))
    assert [phrase for phrase in expected if phrase not in page] == []
    assert ("never" in page.lower().replace(name, "")) == ("Expected Never" in expected)


@pytest.mark.parametrize(("partitions", "never"), [(("main",), True), (("main", "long"), False)])
def test_a_job_that_cannot_fit_is_found_out_whatever_its_reason(partitions, never):
    waiting = job(time_limit=7_200, partitions=partitions)
    picture = snapshot([node()], [waiting], partitions=(Partition("main", time_limit=3_600),))
    assert ("Probably never" in words(job_page(waiting, picture, 80, NOW))) == never


@pytest.mark.parametrize(
    ("folder", "name", "expected"),
    [
        (
            "22.05",
            "gpu02",
            ["v100: 0 free, 1 allocated, 1 shared of 2", "a100: 1 free", "GPU shards"],
        ),
        ("22.05", "cpu04", ["15 have no memory left", "intel, avx2, ib", "maintenance: Mon 11:36"]),
        ("22.05", "cpu05", ["drained (IDLE+DRAIN)", "(do not resume) (root, 1m ago)", "No jobs."]),
        ("22.05-private", "cpu03", ["Jobs that are not listed hold 16 cores"]),
        (
            "26.05-states",
            "mig01",
            ["active-now: 11:40 to 13:40, for users maya, tomas", "not available"],
        ),
    ],
)
def test_a_node_explains_itself(folder, name, expected):
    picture = saved(folder)
    page = words(node_page(picture.node_by_name[name], picture, 80, NOW))
    assert [phrase for phrase in expected if phrase not in page] == []


@pytest.mark.parametrize(("configured", "never"), [(1, True), (8, False)])
def test_nodes_that_are_not_listed_may_still_take_a_job(configured, never):
    waiting = job(node_count=4)
    picture = snapshot([node()], [waiting], partitions=(Partition("main", node_count=configured),))
    assert ("Probably never" in words(job_page(waiting, picture, 80, NOW))) == never


@pytest.mark.parametrize(
    ("asked", "told"),
    [
        ({"cores": 9}, "It asks for 9 cores; free for it now: 8, at most 6 on one node."),
        ({"cores": 7}, "It asks for 7 cores; free for it now: 8, at most 6 on one node."),
        ({"cores": 7, "partitions": ()}, "It asks for 7 cores; free for it now: 8,"),
        ({"cores": 7, "node_count": 2}, ""),
        ({"cores": 6}, ""),
    ],
)
def test_a_queued_job_is_held_against_what_is_free(asked, told):
    picture = snapshot([node("a", allocated=2), node("b", allocated=6)], [job(**asked)])
    page = words(job_page(picture.jobs[0], picture, 80, NOW))
    assert told in page if told else "free for it" not in page
