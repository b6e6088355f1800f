"""Submitting in the demo: the script is Slurm's, and is read, never run."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from cluster_tui.batch.request import JobRequest
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.units import GIB, HOUR
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.demo.scenario import Family, JobKind
from cluster_tui.schedulers.demo.traffic import Traffic
from cluster_tui.schedulers.responses import Response
from cluster_tui.schedulers.slurm.submitter import SlurmSubmitter
from cluster_tui.schedulers.submitter import Option, Problem, SubmitCommand
from cluster_tui.workload.simulator import Resources

_USUAL_RUNTIME = 20
_MOST_TASKS = 200


class DemoSubmitter(SlurmSubmitter):
    dialect = "demo"
    fields = SlurmSubmitter.fields - {
        *("qos", "constraint", "start", "reservation", "dependency", "mail", "mail_events")
    }
    flags: ClassVar = SlurmSubmitter.flags | {
        "--partition": "partition",
        "--nodes": "nodes",
        "--nodelist": "hosts",
        "--ntasks-per-node": "tasks",
        "--cpus-per-task": "cores",
        "--mem": "memory",
        "--gres": "gpus",
        "--time": "walltime",
        "--exclusive": "exclusive",
    }

    def __init__(self, traffic: Traffic | None) -> None:
        self._traffic = traffic

    def problems(self, job: JobRequest) -> Iterator[Problem]:
        if job.throttle or len(job.indexes) > _MOST_TASKS:
            yield "array", f"the demo takes up to {_MOST_TASKS} tasks, and no throttle"

    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        real = super().command(job, options, script)
        return replace(real, argv=("demo-sbatch", *real.argv[2:]))

    async def send(self, run: Runner, submit_command: SubmitCommand, mark: str) -> Response:
        script = submit_command.command.stdin
        declared = self.declared(script, [(word,) for word in submit_command.command.argv])
        job, problems = JobRequest.read(
            declared | {"exclusive": "exclusive" in declared, "output": ""}
        )
        traffic = self._traffic
        families = traffic.hosts if traffic else ()
        needs = {family: _need(family, job) for family in families if _serves(family, job)}
        if problems or not (needs and traffic):
            message = next(iter(problems.values()), "no node of the demo can serve that")
            return Response(message, refused=True)
        limit = job.spec.walltime or HOUR
        roomy = (
            family
            for family, need in needs.items()
            if traffic.could_start(family, job.spec.node_count, need, limit)
        )
        family = next(roomy, next(iter(needs)))
        need = needs[family]
        sleep = re.search(r"^sleep (\d{1,6})\b", script, re.MULTILINE)
        ending = re.search(r"(?:\bexit (\d{1,3})|^(false))\s*\Z", script, re.MULTILINE)
        kind = JobKind(job.name, scenario.USER, family, (), (), 0, (), job.spec.gpus)._replace(
            tasks=1 + len(submit_command.tasks), exit_code=int(ending[1] or 1) if ending else 0
        )
        runtime = int(sleep[1]) if sleep else _USUAL_RUNTIME
        tasks = submit_command.tasks or (1,)
        number = traffic.enter(
            kind, job.spec.node_count, need, limit, runtime, tasks, job.spec.hosts
        )
        return Response(ids=(str(number),), succeeded=True, certain=True)


def _need(family: Family, job: JobRequest) -> Resources:
    cores = family.cores if job.exclusive else job.spec.cores_per_node
    return Resources(cores, job.spec.memory or min(cores, family.gigabytes) * GIB, job.spec.gpus)


def _serves(family: Family, job: JobRequest) -> bool:
    names = set(family.names)
    return (
        family.partition in (job.partition or scenario.PARTITIONS[0].name).split(",")
        and job.spec.gpu_type.lower() in family.gpu_type
        and names >= set(job.spec.hosts)
        and len(names) >= job.spec.node_count
        and Resources(family.cores, family.gigabytes * GIB, family.gpus).covers(
            Resources(job.spec.cores_per_node, job.spec.memory, job.spec.gpus)
        )
    )
