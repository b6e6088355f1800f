"""`cluster-tui workload prepare`."""

from argparse import Namespace

from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.asking import fact_lines
from cluster_tui.cli.terminal.output import remark
from cluster_tui.model.errors import InputError
from cluster_tui.model.text import clean, counted
from cluster_tui.render.layout import styles
from cluster_tui.render.workloads import duration, tally_lines
from cluster_tui.workload.files import EXAMPLE, located
from cluster_tui.workload.prepare import prepare, write


def run(arguments: Namespace) -> None:
    if arguments.file.startswith(EXAMPLE) and not arguments.out:
        raise InputError("an example is a part of the program; give --out DIR for the result")
    prepared = prepare(located(arguments.file), arguments.out)
    write(prepared)
    for notice in prepared.notices:
        remark(notice)
    if arguments.json:
        output.print_document(
            jobs=prepared.jobs,
            control=str(prepared.control),
            seed=prepared.seed,
            tallies={
                field: {share.value: share.jobs for share in shares}
                for field, shares in prepared.tallies.items()
            },
        )
        return
    facts = (
        ("Prepared", clean(f"{counted(prepared.jobs, 'job')} in {prepared.folder}"), styles.BOLD),
        ("Listed in", clean(str(prepared.control)), styles.ACCENT),
        ("Submitted", f"over {duration(prepared.span)}", styles.PLAIN),
        ("Seed", str(prepared.seed), styles.PLAIN),
    )
    tallies = tally_lines(prepared.tallies, output.table_width())
    output.write([*fact_lines(facts), *tallies], arguments.color)
