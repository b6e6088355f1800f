import pytest

from cluster_tui.model.cluster_queries import GROUPS, NODES, POLL
from cluster_tui.model.job import Causes, Outlook, Share
from cluster_tui.model.units import GIB
from cluster_tui.schedulers.gridengine import values
from cluster_tui.schedulers.gridengine.causes import parse_causes
from cluster_tui.schedulers.gridengine.jobs import parse_jobs, qstat_records
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.places import open_sources
from cluster_tui.services.settings import Configuration, Place
from tests.support.clusters import reply, saved, selection
from tests.support.paths import FIXTURES

CELL = FIXTURES / "gridengine/8.1.9"


@pytest.fixture
def changed(tmp_path):
    """A copy of the cell with some text replaced."""

    def copy(*replacements):
        for path in CELL.iterdir():
            text = path.read_text()
            for old, new in replacements:
                text = text.replace(old, new)
            (tmp_path / path.name).write_text(text)
        return tmp_path

    return copy


@pytest.mark.parametrize(
    ("text", "size"),
    [("32.0G", 32 * GIB), ("1g", 10**9), ("0.0", 0), ("-2.0G", 0), ("infinity", None)],
)
def test_sizes(text, size):
    assert values.size(text) == size


def test_hosts():
    nodes = saved(CELL).node_by_name
    assert (nodes["node01"].cores_total, nodes["node01"].cores_allocated) == (8, 8)
    assert (nodes["node01"].memory_free, nodes["node01"].load) == (20 * GIB, 5.25)
    assert (nodes["node03"].state, nodes["node03"].reason) == ("mixed", "all.q disabled")
    assert nodes["node03"].room == (0, 0)
    assert (nodes["node04"].state, nodes["node04"].cores_total) == ("down", 8)
    assert tuple(nodes["gpu01"].gpus[0]) == ("", 4, 3, 0, 1)


def test_jobs():
    picture = saved(CELL)
    jobs = picture.job_by_id
    assert (jobs["8"].cores, [share.cores for share in jobs["8"].shares]) == (18, [3, 15])
    assert (jobs["9"].gpus, jobs["9"].memory) == (2, 32 * GIB)
    assert (jobs["11.5,7,11-15:2"].tasks, jobs["11.17,19"].held) == (5, True)
    assert (jobs["15"].status, jobs["15"].wait.outlook) == ("error", Outlook.NEVER)
    assert (jobs["13"].held, jobs["13"].dependency) == (False, "8")
    assert jobs["16"].name == 'a&b<c>"d,e'
    assert jobs["17"].state == "suspended"
    assert picture.cores_unlisted == 0
    assert [(each.name, each.nodes) for each in picture.reservations] == [
        ("1 course", ("node01", "node02")),
        ("2 gpu_now", ("gpu01",)),
    ]


def test_qstat_alone_gives_the_hosts_too():
    totals = selection(saved(FIXTURES / "gridengine/8.1.9-qstat-only")).totals
    assert (totals.nodes, totals.cores_total, totals.cores_allocated, totals.gpus_total) == (
        5,
        56,
        30,
        4,
    )


def test_the_names_of_consumables_are_settings(changed, document, monkeypatch):
    folder = changed(("'gpu'", "'cuda'"), ('"gpu"', '"cuda"'), ("h_vmem", "ram"))

    def gpu01():
        (node,) = document("nodes", "--filter", "node:gpu01", "--replay", folder)["nodes"]
        return node["gpus_total"], node["memory_free"]

    assert gpu01() == (0, None)
    monkeypatch.setenv("CLUSTER_TUI_GPU_RESOURCE", "cuda")
    monkeypatch.setenv("CLUSTER_TUI_MEMORY_RESOURCE", "ram")
    assert gpu01() == (4, 93 * GIB)


def test_a_consumable_of_the_job_is_not_multiplied_by_its_slots(changed):
    folder = changed(("YES         YES        0 ", "YES         JOB        0 "))
    assert saved(folder).job_by_id["9"].gpus == 1


def test_a_job_without_a_limit_has_its_queues(changed):
    job = saved(changed(('name="h_rt"', 'name="other"'))).job_by_id["7"]
    assert (job.partition, job.time_limit, job.end - job.start) == ("short.q", 3600, 3600)


def test_a_control_character_in_a_name_costs_nothing(changed):
    assert saved(changed(("smp4", "smp\x1b4"))).job_by_id["6"].name == "smp\ufffd4"


def test_entities_are_refused(changed, run):
    folder = changed(("<qhost ", '<!DOCTYPE q [<!ENTITY a "b">]><qhost '))
    assert "document type" in run("status", "--replay", folder, exit_code=2).err


async def test_gpus_that_are_given_back_before_the_next_job_list_are_not_counted_twice(changed):
    (source,) = open_sources(Configuration(), Place(replay=changed()), (), None)
    cluster = Cluster(source)
    await cluster.collect((*POLL, GROUPS), ())
    changed(("name='gpu' dominance='hc'>1.0", "name='gpu' dominance='hc'>4.0"))
    await cluster.fetch(NODES)
    assert cluster.snapshot.node_by_name["gpu01"].gpus[0][:3] == ("", 4, 0)


def test_why_a_job_waits():
    _, queued, broken = (CELL / "qstat-j.txt").read_text().split("=" * 62)
    assert parse_causes(reply(queued)).words[:3] == (
        '(-l slots=1) cannot run in queue "node01" because it offers only hc:slots=0.000000',
        'cannot run in PE "smp" because it only offers 0 slots',
        'queue instance "all.q@node04" dropped because it is temporarily not available',
    )
    assert parse_causes(reply(broken)).words[0] == (
        'can\'t open output file "/no/such/dir/out": No such file or directory'
    )


def test_the_causes_in_a_large_cell_stay_few():
    full = "".join(f' queue instance "q@n{n}" dropped because it is full\n' for n in range(5000))
    assert parse_causes(reply(f"scheduling info:{full}")).words == (
        'queue instance "q@n0" and 4,999 more dropped because it is full',
    )
    different = "".join(f" cannot run: it offers only {n}\n" for n in range(30))
    *told, rest = parse_causes(reply(f"scheduling info:{different}")).words
    assert (len(told), rest) == (8, "and 22 more; qstat -j lists them")


@pytest.mark.parametrize("date", ["Fri Jan 15 08:00:00 2027", "01/15/2027 08:00:00.000"])
def test_a_later_start(date):
    assert parse_causes(reply(f"execution_time:   {date}\n")) == Causes((), 1_800_000_000)


def test_a_parallel_job_has_its_slots_in_each_queue():
    def instance(name, slots):
        return (
            f"<Queue-List><name>{name}</name><job_list><JB_job_number>7</JB_job_number>"
            "<JB_name>mpi</JB_name><JB_owner>maya</JB_owner><state>r</state>"
            f"<slots>{slots}</slots></job_list></Queue-List>"
        )

    queues = instance("fast@n1", 4) + instance("slow@n2", 8) + instance("fast@n3", 2)
    records = qstat_records([f"<job_info><queue_info>{queues}</queue_info></job_info>"])
    (job,) = parse_jobs(records, Consumables(), None).records
    assert (job.partitions, job.partition_shares) == (("fast", "slow"), (Share(6, 0), Share(8, 0)))


def test_a_long_list_is_read_in_pieces_and_a_job_spans_them():
    def listed(number, slots):
        fields = {"JB_job_number": number, "JB_name": "x", "JB_owner": "maya", "state": "r"}
        inner = "".join(f"<{tag}>{text}</{tag}>\n" for tag, text in fields.items())
        return f"<job_list>\n{inner}<slots>{slots}</slots>\n</job_list>\n"

    queues = "".join(
        f"<Queue-List>\n<name>q@n{n}</name>\n{listed(1, 2)}{listed(n + 2, 1)}</Queue-List>\n"
        for n in range(300)
    )
    waiting = "".join(listed(n, 4) for n in range(1000, 1300))
    text = f"<job_info><queue_info>{queues}</queue_info><job_info>{waiting}</job_info></job_info>"
    wide, *others = parse_jobs(qstat_records(text.splitlines(True)), Consumables(), None).records
    assert (wide.id, wide.cores, wide.node_count) == ("1", 600, 300)
    assert [job.cores for job in others] == [1] * 300 + [4] * 300
