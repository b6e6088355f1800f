"""The submit view's request, field by field."""

import shlex
from collections.abc import Mapping, Sequence

from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import clean
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.own_script import script_words
from cluster_tui.services.jobs.session import FormRules
from cluster_tui.ui.views.form import NEWLINE, Form, FormField

_COMMON = (
    FormField(
        "command",
        "Run",
        "script or command",
        "A job script with its arguments, or a command as in a shell. → completes a path",
    ),
    FormField("walltime", "Walltime", "default", "90m, 4h, 1d12h or 2:00:00"),
    FormField("gpus", "GPUs", "none", "On each node: 2, or TYPE:2"),
    FormField("cores", "Cores", "1", "On each node; with MPI ranks, for each rank"),
    FormField("memory", "Memory", "default", "On each node, such as 64G"),
    FormField("array", "Array", "no", "1-100, or 1-100%10 for ten at once; each has its $TASK_ID"),
    FormField("nodes", "Nodes", "1", "A command runs on the first, unless it has MPI ranks"),
    FormField("tasks", "MPI ranks", "none", "MPI processes on each node"),
    FormField("partition", "Partition", "default", "If the default cannot run it, one that can"),
    FormField("account", "Account", "default", "What it is charged to"),
    FormField("name", "Name", "", "What the queue and My jobs call it"),
    FormField("modules", "Modules", "none", "To load first"),
)
_FOLDED = (
    FormField("qos", "QOS", "default", "The class of service"),
    FormField("constraint", "Constraint", "none", ""),
    FormField("hosts", "Only on", "any node", "Just these nodes, as in cpu[01-04]"),
    FormField("exclusive", "Whole", "no", "yes keeps other jobs off its nodes"),
    FormField("start", "Start", "when it can", "Not before 19:00, tomorrow 9:00 or +2h"),
    FormField("reservation", "Reserved", "no", "The reservation to run in"),
    FormField(
        "dependency", "After", "no job", "Ids that must end first; afterok:ID if they must succeed"
    ),
    FormField("directory", "Directory", "", "Where it runs"),
    FormField("output", "Output", "", "With %j for the id, %a for the task and %x for the name"),
    FormField("error", "Errors", "with the output", "A file of their own"),
    FormField(
        "input", "Input", "none", "A file, which the command knows as $INPUT; %a is the task"
    ),
    FormField(
        "result", "Result", "none", "A file, which it knows as $RESULT; %s is the input's stem"
    ),
    FormField(
        "scratch", "Scratch", "no", "yes runs it on the node's disk, and copies the results back"
    ),
    FormField("stage", "Copy in", "the input", "More files to copy to scratch"),
    FormField("mail", "Mail to", "nobody", "An address"),
    FormField("mail_events", "Mail on", "end,fail", "begin, end, fail or all"),
    FormField("script", "Script", "none", "A file to submit that Run would take for a command"),
    FormField("extra", "Extra", "none", "More directives, as the scheduler takes them"),
)
FIELDS = {field.key: field for field in (*_COMMON, *_FOLDED)}
_PLACEMENT_FIELDS = ("partition", "hosts", "nodes", "exclusive", "start")
_MOST_CHOICES = 50
_PATH_FIELDS = ("command", "script", "directory", "output", "error", "input", "result", "stage")
_CHOSEN_BY_US = ("partition", "name", "directory", "output")


class JobForm(Form):
    title = "Job"

    def __init__(self) -> None:
        super().__init__([*_COMMON, *_FOLDED])
        self.unfolded = False
        self.draft: Draft | None = None
        self._undo_texts = self.texts
        self._hidden = 0
        self._scripts: set[str] = set()
        """These paths were put into the first field as scripts, so they are not commands."""
        self._choices: dict[str, list[str]] = {}
        self._cluster: tuple[Snapshot, FormRules] | None = None
        self.fit_to(None)

    @property
    def values(self) -> dict[str, str]:
        values = {key: text.replace(NEWLINE, "\n") for key, text in self.texts.items() if text}
        path, arguments = script_words(values.get("command", ""))
        if path in self._scripts and "script" not in values:
            values |= {"command": "", "script": path, "arguments": arguments}
        return {key: text for key, text in values.items() if text}

    def replace(self, values: Mapping[str, str]) -> None:
        """Replaces the text of all fields, in one step that can be undone."""
        if (script := values.get("script")) and not values.get("command"):
            self._scripts.add(script)
            command = f"{shlex.quote(script)} {values.get('arguments', '')}".strip()
            values = {**values, "command": command, "script": ""}
        texts = {
            key: clean(values.get(key, "").replace("\n", NEWLINE).expandtabs(4))
            for key in self.texts
        }
        self._undo_texts, self.texts = self.texts, texts

    def place(self, values: Mapping[str, str]) -> None:
        """Takes where and when to run from a node or a slot. The other fields are kept."""
        self.replace(self.values | dict.fromkeys(_PLACEMENT_FIELDS, "") | dict(values))

    def undo(self) -> None:
        self._undo_texts, self.texts = self.texts, self._undo_texts

    def fit_to(self, rules: FormRules | None, snapshot: Snapshot | None = None) -> None:
        """Hides the fields that are folded or that the scheduler lacks, unless they hold text."""
        faults = self.draft.problems.keys() | self.draft.refusals.keys() if self.draft else set()
        faults.discard("script")  # it is shown at the first field
        offered = [
            field._replace(label=rules.labels.get(field.key, field.label)) if rules else field
            for field in (*_COMMON, *_FOLDED)
            if not rules or field.key in rules.fields or self.texts[field.key]
        ]
        in_sight = {self.field.key, *faults, *(field.key for field in _COMMON)}
        if self.draft and self.draft.job.script:
            in_sight.update(self._said)
        self.fields = [
            field
            for field in offered
            if self.unfolded or field.key in in_sight or self.texts[field.key]
        ]
        self._hidden = len(offered) - len(self.fields)
        self.go_to(self.field.key)
        if rules and snapshot and self._cluster != (snapshot, rules):
            self._cluster, self._choices = (snapshot, rules), {}

    def step(self, fields: int) -> None:
        """Moves to another field. A step past the last one unfolds the hidden fields."""
        if self._hidden and fields > 0 and self.field is self.fields[-1]:
            self.unfolded, self.field = True, _COMMON[-1]
            self.fit_to(self._cluster[1] if self._cluster else None)
        super().step(fields)

    def default(self, field: FormField) -> str:
        """Returns the placeholder: what the script or the environment says, or what we chose."""
        if not self.draft:
            return field.default
        chosen = getattr(self.draft.job, field.key) if field.key in _CHOSEN_BY_US else ""
        said = self._said.get(field.key)
        if field.key == "nodes" and not said and (size := self.draft.effective.components[0].size):
            said = "as needed" if len(size.node_counts) > 1 else str(size.node_counts[0])
        return said or clean(chosen) or field.default

    @property
    def _said(self) -> dict[str, str]:
        return self.draft.effective.texts() if self.draft else {}

    @property
    def takes_a_path(self) -> bool:
        return self.field.key in _PATH_FIELDS

    def choices(self) -> Sequence[str]:
        key = self.field.key
        if key not in self._choices and self._cluster:
            snapshot, rules = self._cluster
            self._choices[key] = field_choices(key, snapshot, rules)[:_MOST_CHOICES]
        return self._choices.get(key, ())

    def hint(self) -> str:
        constraint_hint = self._cluster[1].constraint_hint if self._cluster else ""
        hint = self.field.hint or constraint_hint
        if choices := self.choices():
            return f"Here: {', '.join(choices)}. {hint}"
        return hint

    def lines(self, width: int, faults: Mapping[str, str], *, editing: bool) -> list[Line]:
        lines = super().lines(width, faults, editing=editing)
        if self._hidden:
            advice = "tab past the last" if editing else "folded away"
            lines.append(span(f" {self._hidden} more: {advice}", styles.FAINT))
        return lines


def field_choices(key: str, snapshot: Snapshot, rules: FormRules) -> list[str]:
    identity = rules.identity
    nodes, memberships = snapshot.nodes, identity.memberships.get(key)
    match key:
        case "partition":
            return [
                partition.name
                for partition in snapshot.partition_by_name.values()
                if identity.admitted_to(partition) is not False
            ]
        case "account" | "qos":
            used = (getattr(job, key) for job in snapshot.jobs if job.user == identity.user)
            return list(memberships or sorted(set(filter(None, used))))
        case "gpus":
            types = {gpus.type for node in nodes for gpus in node.gpus if gpus.type}
            return [f"{name}:1" for name in sorted(types)]
        case "constraint" if rules.by_features:
            return sorted(set().union(*{node.features for node in nodes}))
        case "reservation":
            usable = (
                reservation for reservation in snapshot.reservations if not reservation.maintenance
            )
            return [
                reservation.id
                for reservation in usable
                if identity.user in reservation.owners or not reservation.owners
            ]
        case "exclusive" | "scratch":
            return ["yes"]
    return []
