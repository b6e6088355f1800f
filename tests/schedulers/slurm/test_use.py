"""The traps in what sacct, sstat and the GPUs' tools report."""

import base64
import gzip
import json

import pytest

from cluster_tui.model.units import GIB, MIB
from cluster_tui.schedulers.gpu_tools import parse_gpus
from cluster_tui.schedulers.slurm.own_jobs import SACCT_FIELDS, parse_accounting

_USUAL = {"JobIDRaw": 7, "State": "COMPLETED", "ExitCode": "0:0", "NodeList": "n1"}
_USUAL |= {"Submit": 1000, "Start": 1000, "End": 2000, "AllocCPUS": 8, "TotalCPU": "00:00:00"}
_USUAL |= {"AllocTRES": "cpu=8,mem=2G,gres/gpu=1", "Timelimit": "04:00:00", "JobName": "fit"}


def accounted(*steps, **fields):
    rows = [{"JobID": 7, **fields}, *({"JobID": f"7.{n}", **s} for n, s in enumerate(steps))]
    lines = ("|".join(str((_USUAL | row).get(key, "")) for key in SACCT_FIELDS) for row in rows)
    (job,) = parse_accounting(f"{line}\n" for line in lines)
    return job


def step(memory="100M", cpu="16:40", sampled="00:16:30", more="", **fields):
    return {"TRESUsageInTot": f"cpu={sampled},mem={memory}{more}", "TotalCPU": cpu, **fields}


def summary(nodes):
    packed = gzip.compress(json.dumps({"nodes": nodes, "gpus": 2}).encode(), mtime=0)
    return f"JS1:{base64.b64encode(packed).decode()}"


def test_memory_is_that_of_all_tasks():
    assert accounted(step("800M", MaxRSS="100M", NTasks=8)).use.peak_memory == 800 * MIB
    assert accounted({"MaxRSS": "100M", "NTasks": 8}).use.peak_memory == 800 * MIB


def test_steps_add_up_only_while_they_run_side_by_side():
    first = step("300M", End=1500)
    assert accounted(first, step("200M", Start=1500)).use.peak_memory == 300 * MIB
    assert accounted(first, step("200M", Start=1400)).use.peak_memory == 500 * MIB


def test_our_own_step_counts_in_no_figure():
    ours = step("9G", JobName="cluster-tui-look", State="OUT_OF_MEMORY")
    assert accounted(step(), ours) == accounted(step())


def test_a_killed_jobs_time_is_the_last_sample_or_unknown():
    killed = accounted(step(cpu="00:00.004", State="CANCELLED"), State="TIMEOUT")
    assert (killed.cores_busy, killed.use.is_cpu_partial) == (0.99, False)
    assert killed.explanation == "time limit of 4h"
    unsampled = step(cpu="00:00.004", sampled="00:00:00", State="CANCELLED")
    assert accounted(unsampled, State="TIMEOUT").cores_busy is None


def test_a_short_jobs_memory_is_a_lower_bound():
    short = accounted(step("4M", "00:20", "00:00:00", End=1020), End=1020)
    assert short.use.is_memory_partial
    assert not accounted(step()).use.is_memory_partial


@pytest.mark.parametrize(
    ("fields", "last_step", "words"),
    [
        ({"State": "OUT_OF_MEMORY"}, step("2160M"), "out of memory at 2.1G of 2G"),
        ({"State": "FAILED", "ExitCode": "0:9"}, step("2160M"), "out of memory at 2.1G of 2G"),
        ({"State": "FAILED", "ExitCode": "1:0"}, step(State="OUT_OF_MEMORY"), "out of memory"),
        ({"State": "FAILED", "ExitCode": "9:0"}, step("3G", ExitCode="0:9"), "out of memory at 3G"),
        ({"State": "FAILED", "ExitCode": "0:11"}, step(), "segmentation fault"),
        ({"State": "NODE_FAIL"}, step(), "node failure"),
    ],
)
def test_a_cause(fields, last_step, words):
    assert accounted(last_step, **fields).explanation.startswith(words)


def test_full_memory_alone_is_no_cause():
    assert accounted(step("2160M"), State="FAILED", ExitCode="1:0").explanation == ""


def test_gpuutil_is_a_peak_and_no_mean():
    use = accounted(step(more=",gres/gpumem=1G,gres/gpuutil=200")).use
    assert (use.gpu_peak, use.gpus) == (2, ())


def test_jobstats_summary_overrides_the_page_cache():
    gpus = {"gpu_utilization": {"1": 37.5}, "gpu_used_memory": {"1": GIB, "2": MIB}}
    nodes = {"a": {"total_time": 1500.5, "used_memory": 300 * MIB, **gpus}}
    nodes["b"] = {"total_time": 499.5, "used_memory": 100 * MIB}
    job = accounted(step("2G"), AdminComment=summary(nodes), JobName="a|b")
    assert (job.name, job.cores_busy, job.use.peak_memory) == ("a|b", 2, 400 * MIB)
    assert job.use.gpus == (("a", 1, 0.375, GIB, None), ("a", 2, None, MIB, None))


@pytest.mark.parametrize(
    "comment", ["JS1:Short", "JS1:None", "JS1:", "a note", summary({}), summary({"a": 1})]
)
def test_any_other_comment_leaves_slurms_figures(comment):
    assert accounted(step(), AdminComment=comment) == accounted(step())


def test_a_job_that_never_started_has_what_it_asked_for():
    never = {"NodeList": "None assigned", "AllocCPUS": 0, "AllocTRES": "", "Start": "None"}
    job = accounted(State="CANCELLED by 1", ReqTRES="cpu=4,mem=1G", **never)
    assert (job.start, job.cores, job.memory, job.cores_busy) == (None, 4, GIB, None)


@pytest.mark.parametrize(
    ("text", "figures", "cause"),
    [
        ("0, 0, 5, 80", [(0, 0, 5 * MIB)], ""),
        ("0, 99, 5, 80\n2, 87, 7, 80", [(2, 0.87, 7 * MIB)], ""),  # the first is another job's
        ("0, [N/A], [Insufficient Permissions], 80", [(0, None, None)], "as under MIG"),
        ("Failed to initialize NVML: Unknown Error", [], "Failed to initialize NVML"),
        ("", [], "lists no GPU"),
        (
            "device,GPU use (%),VRAM Total Memory (B),VRAM Total Used Memory (B)\ncard0,12,900,40",
            [(0, 0.12, 40)],
            "",
        ),
    ],
)
def test_the_jobs_gpu(text, figures, cause):
    gpus, found = parse_gpus("n1", text.split("\n"), own={2})
    assert [gpu[1:4] for gpu in gpus] == figures
    assert cause in found
    assert bool(found) == bool(cause)


def test_time_spent_suspended_is_not_idle():
    job = accounted(step(cpu="33:20"), Suspended="00:12:30")
    assert (job.cores_busy, job.time_used(0)) == (8, 250)


def test_a_node_without_a_step_makes_the_figures_a_lower_bound():
    extern = step(JobID="7.extern", NodeList="n[1-2]")
    use = accounted(step(), extern, NodeList="n[1-2]").use
    assert (use.has_unseen_nodes, use.is_cpu_partial, use.is_memory_partial) == (True,) * 3
    assert not accounted(step(NodeList="n[1-2]"), NodeList="n[1-2]").use.is_cpu_partial
