"""The plan view's request, field by field."""

from dataclasses import replace

from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.typed_request import TypedRequest
from cluster_tui.ui.views.form import Form, FormField

_FIELDS = (
    FormField(
        "nodes", "Nodes", "1", "A number; or max, the most at once; or all, all that are free first"
    ),
    FormField("walltime", "Walltime", "1h", "90m, 1d12h, 2:00:00 or 1-12:00:00"),
    FormField("cores", "Cores", "all", "On each node. With no cores, memory or GPUs: whole nodes"),
    FormField("memory", "Memory", "any", "On each node, such as 64G"),
    FormField("gpus", "GPUs", "any", "On each node: 2, or TYPE:2"),
    FormField("partition", "Partition", "any", "One or several"),
    FormField("qos", "QOS", "default", "Its limits and its priority count"),
    FormField("account", "Account", "default", "Its limits and your fair share in it count"),
    FormField("features", "Features", "any", "All of a,b; either of a|b"),
    FormField(
        "resources",
        "Only on",
        "anywhere",
        "Clusters, partitions, host lists or all; with counts: a:4,b:2",
    ),
    FormField("blacklist", "Not on", "", "Clusters, partitions or host lists"),
    FormField("reservation", "Reserved", "no", "The name of a reservation that you may use"),
    FormField("start", "From", "now", "19:00, tomorrow 9:00, +2h or 2027-01-04 19:00"),
    FormField("end", "Until", "3 weeks on", "The latest end: fri 18:00, +3d or 2027-01-04"),
    FormField("charter", "Off hours", "no", "yes keeps it out of the site's working hours"),
    FormField("vlan", "VLAN", "no", "yes books one too"),
    FormField("subnet", "Subnets", "none", "slash_22=1, or SITE:slash_22=2"),
    FormField("queue", "Queue", "default", "The queue to book in"),
    FormField("name", "Name", "", "Of the booking"),
    FormField("program", "Program", "none", "A command to run in the slot"),
    FormField("options", "Options", "", "More for the booking command"),
)
_NETWORK_FIELDS = ("vlan", "subnet", "queue")
_BOOKING_FIELDS = ("charter", "name", "program", "options")
_MODES = {"max": "max", "all": "date"}
_PLACEMENT_FIELDS = (
    "nodes",
    "cores",
    "memory",
    "gpus",
    "partition",
    "features",
    "resources",
    "blacklist",
)


class PlanForm(Form):
    title = "Request"

    def __init__(self) -> None:
        super().__init__(_FIELDS)

    def fit_to(self, snapshot: Snapshot, *, can_reserve: bool) -> None:
        """Hides the fields that the cluster has no use for, unless something is typed in them."""
        unused = set() if snapshot.networks else set(_NETWORK_FIELDS)
        if not can_reserve:
            unused.update(_BOOKING_FIELDS)
        if not snapshot.about.enforced:
            unused.update(("qos", "account"))
        if not any(reservation.rules for reservation in snapshot.reservations):
            unused.add("reservation")
        self.fields = [each for each in _FIELDS if each.key not in unused or self.texts[each.key]]
        if self.field not in self.fields:
            self.field = self.fields[0]

    def aim_at(self, partition: str, node: str, **needs: str) -> None:
        """Clears the fields that say how much and where, and asks for this partition and node."""
        self.texts |= dict.fromkeys(_PLACEMENT_FIELDS, "") | {
            "partition": partition,
            "resources": node,
            **needs,
        }

    def typed_request(self) -> TypedRequest:
        typed_request = TypedRequest(**self.texts)
        if mode := _MODES.get(typed_request.nodes.strip().lower()):
            return replace(typed_request, nodes="", mode=mode)
        has_count = typed_request.nodes.strip() or ":" in typed_request.resources
        return typed_request if has_count else replace(typed_request, nodes="1")

    def label_of(self, key: str) -> str:
        return next((field.label for field in _FIELDS if field.key == key), key)

    def hint(self, snapshot: Snapshot) -> str:
        choices: set[str] = set()
        if self.field.key == "partition":
            choices = set(snapshot.partition_by_name)
        elif self.field.key == "features":
            choices = choices.union(*{node.features for node in snapshot.nodes})
        elif self.field.key == "gpus":
            choices = {gpus.type for node in snapshot.nodes for gpus in node.gpus if gpus.type}
        return self.field.hint + (f". Here: {', '.join(sorted(choices))}" if choices else "")

    def default(self, field: FormField) -> str:
        texts = self.texts
        if field.key == "cores" and (texts["memory"] or texts["gpus"]):
            return "1"
        return "as counted" if field.key == "nodes" and ":" in texts["resources"] else field.default
