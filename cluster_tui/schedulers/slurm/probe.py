"""One step inside a running job, which reports the job's processes and GPUs on each node."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, Sequence
from contextlib import closing, suppress

from cluster_tui.model.about import About
from cluster_tui.model.command import Channel, ChannelOpener, Command
from cluster_tui.model.errors import BAD_RECORD, MissingError, SchedulerError
from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import cluster_of
from cluster_tui.model.node import is_mig_slice
from cluster_tui.model.text import clean
from cluster_tui.model.use import NodeSample
from cluster_tui.schedulers.gpu_tools import READ_GPUS, parse_gpus
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.clients import OF_AN_OUTER_JOB
from cluster_tui.schedulers.slurm.use import PROBE_NAME

MOST_NODES = 32
_FIRST_THAT_SHARES_ALL = (22, 5)  # before that, such a step kept the job's GPUs from its own steps
_MARK = "CLUSTER_TUI_LOOK=1"
_PATIENCE = 20  # seconds
# It answers each line of its input, and so ends with whoever asks. It always exits with 0.
# A process of the job has the job's variables, or is in its cgroup. Ours have the mark too.
_SCRIPT = rf"""
trap 'exit 0' TERM INT HUP PIPE
echo 1000 2>/dev/null >/proc/self/oom_score_adj
export LC_ALL=C
node=$SLURMD_NODENAME tick=$(getconf CLK_TCK) page=$(getconf PAGESIZE)
environments() {{
    grep -lszx "SLURM_JOB_ID=$SLURM_JOB_ID" /proc/[0-9]*/environ |
        xargs -r grep -lszx "SLURMD_NODENAME=$node"
    grep -ls "/job_$SLURM_JOB_ID/step_" /proc/[0-9]*/cgroup | sed 's/cgroup$/environ/'
}}
echo "@$node ready"
while read -r _; do
    {{
        environments | sort -u | xargs -r grep -Lszx {_MARK} | sed 's/environ$/stat/' |
            xargs -r cat 2>/dev/null | sed 's/.*) //' |
            awk -v tick="$tick" -v page="$page" -v at="$(cut -d' ' -f1 /proc/uptime)" '
                {{ cpu += $12 + $13 + $14 + $15; pages += $22 }}
                END {{ printf "load %s %.2f %.0f\n", at, cpu / tick, pages * page }}'
        if [ "$1" = gpus ]; then
            echo "own $SLURM_STEP_GPUS"
            {READ_GPUS}
        fi
        echo end
    }} 2>&1 </dev/null | sed "s/^/@$node /"
done
exit 0
"""


async def node_samples(
    job: Job, about: About, open_channel: ChannelOpener
) -> AsyncGenerator[list[NodeSample], None]:
    if values.release(about.version) < _FIRST_THAT_SHARES_ALL:
        raise MissingError("looking inside a job needs Slurm 22.05")
    if cluster_of(job.id):
        raise MissingError("it runs on another cluster")
    nodes = job.nodes[:MOST_NODES]
    with closing(await open_channel(_command(job, nodes))) as channel:
        await _lines_until(channel, "ready", len(nodes))
        while True:
            channel.send("")
            by_node = await _lines_until(channel, "end", len(nodes))
            yield [_sample(name, lines, job) for name, lines in by_node.items()]


def _command(job: Job, nodes: Sequence[str]) -> Command:
    """The script goes with the login's variables, since a module may provide the GPU's tool."""
    options = (
        *(f"--jobid={job.raw_id or job.id}", "--overlap", "--immediate=10", "--mem=0"),
        *(f"--nodes={len(nodes)}", f"--ntasks={len(nodes)}", "--ntasks-per-node=1"),
        *(f"--nodelist={','.join(nodes)}", f"--job-name={PROBE_NAME}", "--chdir=/"),
        *("--mpi=none", "--cpu-bind=none", "--kill-on-bad-exit=0", "--quiet"),
        f"--export=ALL,{_MARK}",
    )
    script = "sh", "-c", _SCRIPT, "sh", "gpus" if job.gpus else ""
    return Command(("srun", *options, *script), unset=OF_AN_OUTER_JOB, as_login=True)


async def _lines_until(channel: Channel, last: str, nodes: int) -> dict[str, list[str]]:
    """Returns what each node has printed, once so many have printed that last line."""
    by_node: dict[str, list[str]] = defaultdict(list)
    complaints = []
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            while (line := await channel.receive()) is not None:
                node, _, words = line.partition(" ")
                if not line.startswith("@"):
                    complaints += [clean(line)[:200]] if "error" in line else []
                elif words != last:
                    by_node[clean(node[1:])].append(words)
                elif (nodes := nodes - 1) == 0:
                    return by_node
            raise SchedulerError(next(iter(complaints), "the step that looks has ended"))
    raise SchedulerError(next(iter(complaints), f"its nodes gave no answer in {_PATIENCE} s"))


def _sample(node: str, lines: Sequence[str], job: Job) -> NodeSample:
    with suppress(StopIteration, *BAD_RECORD):
        _, at, cpu, memory = next(line for line in lines if line.startswith("load ")).split()
        sample = NodeSample(node, float(at), float(cpu), int(memory))
        if not job.gpus:
            return sample
        if any(map(is_mig_slice, job.gpu_types)):
            return sample._replace(gpu_cause="the driver reports no load for a MIG slice")
        position = next(n for n, line in enumerate(lines) if line.startswith("own "))
        own = {int(word) for word in lines[position][4:].split(",") if word.isdecimal()}
        gpus, cause = parse_gpus(node, lines[position + 1 :], own)
        return sample._replace(gpus=tuple(gpus), gpu_cause=cause)
    raise SchedulerError(f"on {node}: {clean(lines[0])[:200]}")
