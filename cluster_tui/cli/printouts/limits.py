"""`cluster-tui limits`."""

from argparse import Namespace

from cluster_tui.cli.polling import poll_once, remark_on
from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.output import print_document
from cluster_tui.cli.wiring import chosen_sources
from cluster_tui.model.cluster_queries import CONFIGURATION, JOBS, PARTITIONS
from cluster_tui.model.limits import FAIR_SHARES, LIMITS
from cluster_tui.planning.limits.own import OwnLimit, own_limits
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.render.cluster.summary import identity
from cluster_tui.render.documents import list_document
from cluster_tui.render.layout.line import span
from cluster_tui.render.limits.document import limit_record, share_record
from cluster_tui.render.limits.page import limits_page, remarks_on_limits
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.planner import Planner


def run(arguments: Namespace) -> None:
    found: dict[Cluster, list[OwnLimit]] = {}

    async def collect(cluster: Cluster) -> None:
        await cluster.collect((PARTITIONS, CONFIGURATION, JOBS), (JOBS,))
        planner = await Planner.open(cluster)
        found[cluster] = own_limits(LimitUse(cluster.snapshot, planner.now), planner.rules.identity)

    clusters = poll_once(chosen_sources(arguments), collect)
    remark_on(clusters)
    answered = [cluster for cluster in clusters if cluster in found]
    if arguments.json:
        snapshots = {cluster.snapshot: found[cluster] for cluster in answered}
        document = list_document(
            [cluster.snapshot for cluster in clusters],
            limits=[
                limit_record(snapshot.name, each.limit, each.used) | {"held_by": dict(each.by_user)}
                for snapshot, limits in snapshots.items()
                for each in limits
            ],
            fair_share=[
                share_record(snapshot.name, share)
                for snapshot in snapshots
                for share in snapshot.records(FAIR_SHARES)
            ],
            remarks=[words for pair in snapshots.items() for words in remarks_on_limits(*pair)],
        )
        if not all(cluster.snapshot.has(LIMITS) for cluster in clusters):
            document["missing"].append(LIMITS.name)
        print_document(**document)
        return
    for position, cluster in enumerate(answered):
        heading = span(" ") + identity(cluster.snapshot, cluster.title)
        page = limits_page(cluster.snapshot, found[cluster], output.table_width())
        output.write([*([[]] if position else []), heading, [], *page.lines()], arguments.color)
