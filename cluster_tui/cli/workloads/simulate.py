"""`cluster-tui workload simulate`."""

from argparse import Namespace

from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.asking import fact_lines
from cluster_tui.cli.terminal.progress import Progress
from cluster_tui.model.text import counted
from cluster_tui.render import workloads
from cluster_tui.render.layout import styles
from cluster_tui.workload.entries import Machine
from cluster_tui.workload.files import read_workload
from cluster_tui.workload.outcome import simulate

_POLICIES = {"easy": "EASY backfilling", "fcfs": "first come, first served"}


def run(arguments: Namespace) -> None:
    workload = read_workload(arguments.file).between(arguments.skip, arguments.first)
    given = {key: value for key in Machine._fields if (value := getattr(arguments, key))}
    workload = workload.on(workload.machine._replace(**given))
    total = len(workload.entries)
    with Progress() as progress:

        def show(done: int) -> None:
            progress.show(workloads.progress_line(done / total, f"{done:,} of {total:,} jobs"))

        outcome = simulate(workload, backfill=arguments.policy == "easy", progress=show)
    if arguments.json:
        output.print_document(
            policy=arguments.policy,
            jobs=total,
            skipped=sum(workload.skipped.values()),
            **workloads.outcome_record(outcome),
        )
        return
    machine = workloads.machine_words(workload.machine)
    facts = (
        ("Simulated", f"{counted(total, 'job')} of {workload.name}", styles.PLAIN),
        ("Skipped", workloads.count_words(workload.skipped), styles.WARNING),
        ("On", f"{machine}, with {_POLICIES[arguments.policy]}", styles.PLAIN),
        *workloads.outcome_facts(outcome),
    )
    charts = workloads.outcome_lines(outcome, output.screen_width())
    output.write([*fact_lines(facts), *charts], arguments.color)
