"""Saved folders of any size for each scheduler, after the records in our fixtures.

Each node has 16 cores, two running jobs of 4 cores, and three jobs that wait.
"""

import gzip
import json
import re
from itertools import islice

from cluster_tui.schedulers.slurm.jobs import JobFields
from tests.support.paths import DEMO_TIME, FIXTURES


def _host(node):
    return f"n{node:06}"


def _jobs(nodes):
    """Number, user, name, and node or None."""
    for number in range(5 * nodes):
        node = number // 2 if number < 2 * nodes else None
        yield number + 1, f"user{number % 500}", f"train_{number % 7_000}", node


def _first(path, pattern):
    text = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()).decode()
    return re.search(pattern, text, re.DOTALL)[0]


def _write(path, *pieces):
    with path.open("w") as file:
        for piece in pieces:
            file.writelines(piece)


def slurm(folder, nodes):
    line = _first(FIXTURES / "slurm/big/scontrol-node.txt.gz", r"NodeName.*?\n")
    line = line.replace("CPUAlloc=64", "CPUAlloc=8").replace("=64 ", "=16 ")
    _write(folder / "scontrol-node.txt", (line.replace("c0001", _host(n)) for n in range(nodes)))
    _write(folder / "scontrol-config.txt", "ClusterName = made\nSLURM_VERSION = 22.05.8\n")
    unset = JobFields(*["N/A"] * len(JobFields._fields))

    def record(number, user, name, node):
        start = "N/A" if node is None else str(DEMO_TIME - number % 9_000)
        fields = unset._replace(
            **dict.fromkeys(("priority", "raw_id", "id"), str(number)),
            **dict.fromkeys(("user", "group", "account"), user),
            **dict.fromkeys(("node_count", "processes"), "1"),
            state="PENDING" if node is None else "RUNNING",
            reason="Priority" if node is None else "None",
            nodes="" if node is None else _host(node),
            partition="standard",
            cores="4",
            tres="cpu=4,mem=8G,node=1",
            time_limit="1-00:00:00",
            submit=str(DEMO_TIME - 9_000 - number % 9_000),
            start=start,
            name=name,
        )
        return "".join(f"{field}~0123abcd~" for field in fields) + "$0123abcd$\n"

    _write(folder / "squeue-records.txt", (record(*job) for job in _jobs(nodes)))


def pbs(folder, nodes):
    host = _first(FIXTURES / "pbs/openpbs/pbsnodes.txt", r"node01.*?\n\n")
    host = re.sub(r"     resv = .*\n", "", host).replace(
        "available.ncpus = 8", "available.ncpus = 16"
    )
    host = host.replace("job-busy", "free")

    def node_record(node):
        slots = ", ".join(f"{2 * node + 1 + slot // 4}.head/{slot}" for slot in range(8))
        return re.sub("jobs = .*", f"jobs = {slots}", host).replace("node01", _host(node))

    running = _first(FIXTURES / "pbs/openpbs-answers/qstat-fw.txt", r"Job Id.*?\n\n")
    running = running.replace("ncpus=3", "ncpus=4").replace("= 3\n", "= 4\n").replace("*3", "*4")
    waiting = re.sub(r"    (exec_|stime|resources_used|comment).*\n", "", running)
    waiting = waiting.replace("job_state = R", "job_state = Q").replace(":host=node04", "")

    def job_record(number, user, name, node):
        text = waiting if node is None else running.replace("node04", _host(node))
        return (
            text.replace("6.head", f"{number}.head").replace("bob", user).replace("draining", name)
        )

    _write(folder / "pbsnodes.txt", map(node_record, range(nodes)))
    _write(folder / "qstat-f.txt", (job_record(*job) for job in _jobs(nodes)))


def gridengine(folder, nodes):
    cell = FIXTURES / "gridengine/8.1.9"
    host = _first(cell / "qhost.xml", r" <host name='gpu01'>.*?(?= <queue )")
    host = re.sub(r"   <resourcevalue name='(gpu|slots)'.*\n", "", host)
    values = {"slots_used": 8, "slots": 16, "slots_resv": 0, "state_string": ""}
    host += " <queue name='all.q'>\n"
    for name, value in values.items():
        host += f"   <queuevalue qname='all.q' name='{name}'>{value}</queuevalue>\n"
    host += " </queue>\n </host>\n"
    hosts = (host.replace("gpu01", _host(node)) for node in range(nodes))
    _write(folder / "qhost.xml", "<qhost>\n", hosts, "</qhost>\n")

    running = _first(cell / "qstat.xml", r" *<job_list .*?</job_list>\n").replace("@node01", "")
    waiting = running.replace("running", "pending").replace(">r<", ">qw<")
    waiting = waiting.replace("JAT_start_time", "JB_submission_time")

    def job_record(number, user, name, node):
        text = (waiting if node is None else running).replace(">6<", f">{number}<")
        return text.replace("alice", user).replace("smp4", name)

    jobs = (job_record(*job) for job in _jobs(nodes))
    queues = (
        f"<Queue-List>\n<name>all.q@{_host(node)}</name>\n<slots_used>8</slots_used>\n"
        f"<slots_resv>0</slots_resv>\n<slots_total>16</slots_total>\n"
        f"{next(jobs)}{next(jobs)}</Queue-List>\n"
        for node in range(nodes)
    )
    middle, end = "</queue_info>\n<job_info>\n", "</job_info>\n</job_info>\n"
    _write(folder / "qstat.xml", "<job_info>\n<queue_info>\n", queues, middle, jobs, end)


def oar(folder, nodes):
    resource, running = (
        json.loads(gzip.decompress((FIXTURES / f"oar/2.5.9/{name}.json.gz").read_bytes()))["items"][
            0
        ]
        for name in ("resources", "jobs")
    )

    def core(index):
        host = _host(index // 16)
        place = {"id": index + 1, "core": index + 1, "cpu": index // 8, "cpuset": index % 16}
        return resource | place | {"host": host, "network_address": host}

    def job(number, user, name, node):
        own = running | {"id": number, "array_id": number, "owner": user, "name": name}
        if node is None:
            return own | {"state": "Waiting", "resources": [], "nodes": [], "start_time": 0}
        first = 16 * node + 4 * (number % 2)
        held = [core(index) | {"status": "assigned"} for index in range(first, first + 4)]
        return own | {"resources": held, "nodes": []}

    lists = (
        ("resources", 2_000, 16 * nodes, map(core, range(16 * nodes))),
        ("jobs", 200, 5 * nodes, (job(*each) for each in _jobs(nodes))),
    )
    for name, size, total, items in lists:
        for page, offset in enumerate(range(0, total, size), 1):
            document = {"total": total, "offset": offset, "items": list(islice(items, size))}
            path = folder / (f"{name}.json" if page == 1 else f"{name}-{page}.json")
            path.write_text(json.dumps(document))
