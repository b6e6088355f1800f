from cluster_tui.model.job import Share
from cluster_tui.model.usage import Grouping, Holder, usage
from tests.support.clusters import job, node, saved, selection, snapshot


def cores(rows):
    return {row.name: row.cores for row in rows}


def test_every_grouping_adds_up_to_the_allocation():
    everything = selection(saved("22.05"))
    assert cores(usage(everything, Grouping.USER)) == {"maya": 58, "ingrid": 18, "tomas": 18}
    for by in Grouping:
        rows = usage(everything, by)
        assert sum(row.cores for row in rows) == 94
        assert sum(row.gpus for row in rows) == 7


def test_a_job_that_runs_in_two_partitions_is_divided_between_them():
    shares = Share(6, 1), Share(2, 0)
    both = job(on="n1", cores=8, gpus=1, memory=80, partitions=("a", "b"), partition_shares=shares)
    everything = selection(snapshot([node(allocated=8, partitions=("a", "b"))], [both]))
    rows = usage(everything, Grouping.PARTITION)
    assert [(row.cores, row.gpus, row.memory) for row in rows] == [(6, 1, 60), (2, 0, 20)]
    assert cores(usage(everything, Grouping.USER, "b")) == {"maya": 2}
    assert cores(usage(everything, Grouping.USER)) == {"maya": 8}


def test_array_tasks_count_one_by_one():
    (row,) = usage(selection(saved("cases/array-throttle"), "linnea"), Grouping.USER)
    assert (row.jobs_running, row.jobs_pending, row.cores_pending) == (3, 196, 392)


def test_a_partition_filled_through_others_says_so():
    rows = usage(selection(saved("22.05")), Grouping.USER, "debug")
    assert cores(row for row in rows if row.holder is Holder.OVERLAP) == {"batch": 29, "gpu": 9}
    assert rows[0].capacity.cores == 64


def test_hidden_jobs_hold_the_rest():
    picture = saved("22.05-private")
    mine, hidden = usage(selection(picture), Grouping.USER)
    assert (mine.name, hidden.holder) == ("ingrid", Holder.UNLISTED)
    assert mine.cores + hidden.cores == selection(picture).totals.cores_allocated
    assert f"{hidden.cores} allocated cores belong to jobs not listed" in picture.notices


def test_jobs_of_one_size_all_count():
    running = [job(str(n), on="c1", cores=2, gpus=1, memory=10) for n in range(3)]
    waiting = [job(f"{n}_[1-5]", cores=2, tasks=5, partitions=("a", "b")) for n in (3, 4)]
    everything = selection(snapshot([node("c1")], running + waiting))
    (row,) = usage(everything, Grouping.USER)
    assert (row.cores, row.gpus, row.memory, row.jobs_running) == (6, 3, 30, 3)
    assert (row.jobs_pending, row.cores_pending) == (10, 20)
    pending = {row.name: row.jobs_pending for row in usage(everything, Grouping.PARTITION)}
    assert pending == {"main": 0, "a": 10, "b": 10}
