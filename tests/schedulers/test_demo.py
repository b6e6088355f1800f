from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.schedulers.answering import DirectConnection
from cluster_tui.schedulers.demo.adapter import Demo
from cluster_tui.schedulers.demo.everyday import Everyday
from tests.support.clusters import NOW, selection, snapshot


async def poll(demo):
    connection = DirectConnection(None, demo)
    return snapshot((await connection.need(NODES)).records, (await connection.need(JOBS)).records)


async def test_the_seed_decides_the_picture():
    first, again, other = [await poll(Demo(lambda: NOW, Everyday(NOW, seed))) for seed in (1, 1, 2)]
    assert (first.nodes, first.jobs) == (again.nodes, again.jobs)
    assert first.jobs != other.jobs


async def test_it_moves_and_stays_consistent():
    now = NOW
    demo = Demo(lambda: now, Everyday(NOW))
    seen = []
    for step in [0, *[60] * 10, *[7_200] * 3]:
        now += step
        picture = await poll(demo)
        totals = selection(picture).totals
        running = [job for job in picture.jobs if job.state == "running"]
        assert totals.nodes == 60
        assert totals.jobs_pending > 5
        assert len(picture.job_by_id) == len(picture.jobs)
        assert sum(job.cores for job in running) == totals.cores_allocated
        assert sum(job.gpus for job in running) == totals.gpus_allocated
        assert all(node.cores_allocated <= node.cores_total for node in picture.nodes)
        assert all(job.start <= now < job.end for job in running)
        assert all(picture.node_by_name[name].usable for job in running for name in job.nodes)
        assert {job.id for job in running} not in seen
        seen.append({job.id for job in running})
