"""Every key. The keyboard, the footer, the help page and the palette all follow this table."""

from enum import Enum
from typing import NamedTuple

from cluster_tui.model.about import Capability


class Scope(Enum):
    """Names where a key acts. The value is the title of its section on the help page."""

    EVERYWHERE = "Everywhere"
    MOVING = "Moving"
    NODES = "Nodes"
    GPUS = "Free GPUs"
    JOBS = "Jobs"
    USAGE = "Usage"
    PLAN = "Plan"
    FORM = "While editing the request"
    SUBMIT = "Submit"
    JOB_FORM = "While editing the job"
    CHANGE = "Changing a waiting job"
    PRESETS = "Presets"
    MINE = "My jobs"
    LIMITS = "Limits"
    JOB = "On a job, or the marked ones"
    LOG = "Log"
    CONFIRM = "Before anything is changed"
    BOOKINGS = "My reservations"
    CLUSTERS = "Clusters"
    SAVED = "Saved filters"
    PAGE = "Details"
    FILTER = "While typing a filter"
    PROMPT = "While answering a question"


class Key(NamedTuple):
    scope: Scope
    keys: str
    """Spaces separate the keys, each of which is a character or Textual's name for a key."""
    shown: str
    action: str
    help: str
    footer: str = ""
    changes: bool = False
    """The key leads to a change of the cluster, so read-only mode removes it."""

    @property
    def name(self) -> str:
        """Returns the name under which the settings rebind the key, or "" if it is fixed.

        Keys that share a name are rebound together.
        """
        usual = "" if self.scope in TYPING else _NAMES.get(self.action, self.action)
        return _NAMES.get((self.scope, self.action), usual)

    @property
    def needs(self) -> frozenset[Capability]:
        """Returns what a cluster must be capable of, for the key to be offered there."""
        return frozenset(
            capability for capability, actions in _NEEDS.items() if self.action in actions.split()
        )


KEYS = (
    Key(Scope.NODES, "enter", "enter", "open", "Details of the node", "details"),
    Key(Scope.NODES, "*", "*", "free_gpus", "List the nodes with a free GPU", "GPUs"),
    Key(Scope.NODES, "$", "$", "shell_here", "A shell on it, with a GPU if free", "shell", True),
    Key(Scope.NODES, "z -", "z", "zoom", "Zoom out: cores, bars, one cell a node", "zoom"),
    Key(Scope.NODES, "Z +", "Z", "zoom_in", "Zoom in"),
    Key(Scope.NODES, "p", "p", "plan_here", "Plan on this node", "plan"),
    Key(Scope.NODES, "s", "s", "submit_here", "Submit a job to this node", "submit", changes=True),
    Key(Scope.NODES, "o", "o", "owners", "Letter and colour the cores by owner", "owners"),
    Key(Scope.NODES, "P", "P", "plan_partition", "Plan in this node's partition"),
    Key(Scope.NODES, "u", "u", "who", "Who uses this node's partition", "who"),
    Key(Scope.NODES, "f", "f", "only_matches", "Hide or show the nodes that do not match", "hide"),
    Key(Scope.NODES, "n", "n", "next_match", "Next matching node", "next"),
    Key(Scope.NODES, "N", "N", "previous_match", "Previous matching node"),
    Key(Scope.GPUS, "$", "$", "shell_here", "A shell with one of them", "shell", changes=True),
    Key(Scope.GPUS, "s", "s", "submit_here", "Submit a job with one", "submit", changes=True),
    Key(Scope.GPUS, "p", "p", "plan_here", "Plan on this node", "plan"),
    Key(Scope.GPUS, "enter", "enter", "open", "Details of the node", "details"),
    Key(Scope.GPUS, "*", "*", "free_gpus", "Back to all nodes"),
    Key(Scope.JOBS, "enter", "enter", "open", "Details of the job; unfold an array", "details"),
    Key(Scope.JOBS, "space", "space", "fold", "Unfold or fold an array (also → ←)", "tasks"),
    Key(Scope.MINE, "enter", "enter", "open", "Details of the job; unfold an array", "details"),
    Key(Scope.MINE, "space", "space", "fold", "Unfold or fold an array (also → ←)", "tasks"),
    Key(Scope.MINE, "i", "i", "details", "Its page; of an array, the failures by cause", "summary"),
    Key(Scope.JOB, "o", "o", "log", "Follow its output", "log"),
    Key(Scope.JOB, "$", "$", "enter_job", "A shell inside it, while it runs", "shell", True),
    Key(Scope.JOB, "x delete", "x", "cancel", "Cancel it", "cancel", changes=True),
    Key(Scope.JOB, "R", "R", "resubmit", "Resubmit it; of an array, what failed", "rerun", True),
    Key(Scope.JOB, "H", "H", "hold", "Hold it", "hold", changes=True),
    Key(Scope.JOB, "U", "U", "release", "Release it from its hold", "release", changes=True),
    Key(
        Scope.JOB,
        "E",
        "E",
        "edit_again",
        "Change it while it waits; else edit and rerun",
        "edit",
        True,
    ),
    Key(Scope.JOB, "A", "A", "take_advice", "Rerun it with the advised size", "advice", True),
    Key(Scope.MINE, "f", "f", "only_failed", "Only what failed", "failed"),
    Key(Scope.MINE, "t", "t", "period", "Another period, user or account", "period"),
    Key(Scope.JOB, "v", "v", "mark", "Mark it, or unmark it; esc unmarks all", "mark"),
    Key(Scope.JOB, "y", "y", "copy_id", "Copy its id"),
    Key(Scope.JOBS, "s", "s", "sort", "Sort by the next column (or click its title)", "sort"),
    Key(Scope.JOBS, "S", "S", "reverse", "Reverse the order", "reverse"),
    Key(Scope.USAGE, "enter", "enter", "open", "A row's jobs; a partition's users", "open"),
    Key(Scope.USAGE, "b", "b", "group", "Group by user, account or partition", "group by"),
    Key(Scope.USAGE, "s", "s", "sort_usage", "Sort by the next column", "sort"),
    Key(Scope.USAGE, "t", "t", "period", "What was held and used over a period", "period"),
    Key(Scope.USAGE, "p", "p", "plan_partition", "Plan in this partition", "plan"),
    Key(Scope.PLAN, "tab e /", "tab", "edit_request", "Edit the request (also e)", "edit"),
    Key(Scope.PLAN, "enter", "enter", "open", "Submit a job, or reserve if you may", "take it"),
    Key(Scope.PLAN, "s", "s", "submit_slot", "Submit a job of this size", "submit", changes=True),
    Key(Scope.PLAN, "$", "$", "shell_in_slot", "A shell of this size", "shell", changes=True),
    Key(Scope.PLAN, "B", "B", "book_slot", "Book the slot", "book", changes=True),
    Key(Scope.PLAN, "b", "b", "bookings", "My reservations", "booked"),
    Key(Scope.PLAN, "t", "t", "charts", "Give the charts the whole screen", "charts"),
    Key(Scope.PLAN, "right l", "←→", "right", "Pan the time axis; home returns to the slot", "pan"),
    Key(Scope.PLAN, "z -", "z", "zoom", "Zoom out of the time axis", "zoom"),
    Key(Scope.PLAN, "Z +", "Z", "zoom_in", "Zoom in"),
    Key(Scope.FORM, "enter escape", "enter", "leave_form", "Go to the slots (also esc)", "slots"),
    Key(Scope.FORM, "tab down", "tab ↓", "next_field", "Next field", "next"),
    Key(Scope.FORM, "shift+tab up", "↑", "previous_field", "Previous field", "previous"),
    Key(Scope.SUBMIT, "tab e", "tab", "edit_request", "Edit the job (also e)", "edit"),
    Key(Scope.SUBMIT, "enter", "enter", "review", "Look it over, and submit it", "submit", True),
    Key(Scope.SUBMIT, "$", "$", "shell_from_form", "A shell of this size", "shell", changes=True),
    Key(Scope.SUBMIT, "x", "x", "clear", "Clear the form", "clear"),
    Key(Scope.SUBMIT, "p", "p", "presets", "Load a preset", "presets"),
    Key(Scope.SUBMIT, "E", "E", "editor", "Open the script in $EDITOR", "editor"),
    Key(Scope.SUBMIT, "w", "w", "save_script", "Write the script to a file", "save"),
    Key(Scope.SUBMIT, "a", "a", "fold", "Show all fields, or only the common ones", "all fields"),
    Key(Scope.SUBMIT, "P", "P", "save_preset", "Save the fields as a preset", "save preset"),
    Key(Scope.SUBMIT, "u", "u", "undo", "Undo a clearing, preset, slot or edit", "undo"),
    Key(Scope.CHANGE, "tab e", "tab", "edit_request", "Edit the changes (also e)", "edit"),
    Key(Scope.CHANGE, "enter", "enter", "review", "Look them over, and make them", "change", True),
    Key(Scope.JOB_FORM, "enter", "enter", "review", "Look it over, and send it", "review", True),
    Key(Scope.JOB_FORM, "tab down", "tab ↓", "next_field", "Next field", "next"),
    Key(Scope.JOB_FORM, "shift+tab up", "↑", "previous_field", "Previous field", "previous"),
    Key(Scope.JOB_FORM, "ctrl+n", "ctrl+n", "next_choice", "Next choice; → completes", "choose"),
    Key(Scope.JOB_FORM, "escape", "esc", "leave_form", "Stop editing", "more keys"),
    Key(Scope.PRESETS, "enter", "enter", "open", "Fill the form with it", "load"),
    Key(Scope.LOG, "/", "/", "search", "Search upwards for a text", "search"),
    Key(Scope.LOG, "N", "N", "previous_match", "The match above", "above"),
    Key(Scope.LOG, "n", "n", "next_match", "The match below", "below"),
    Key(Scope.LOG, "e", "e", "stream", "Errors or output", "errors/output"),
    Key(Scope.LOG, "end G", "end", "last", "Follow the end", "follow"),
    Key(Scope.LOG, "right l", "←→", "right", "Scroll along lines that are cut off", "scroll"),
    Key(Scope.LOG, "R", "R", "resubmit", "Resubmit the job", "rerun", changes=True),
    Key(Scope.LOG, "Y", "Y", "copy_path", "Copy the path", "copy path"),
    Key(Scope.LOG, "y", "y", "copy_id", "Copy the job's id"),
    Key(Scope.CONFIRM, "y", "y", "confirm", "Do it", "yes", changes=True),
    Key(Scope.CONFIRM, "K", "K", "keep_shell", "Keep the shell, or do not", "keep", changes=True),
    Key(Scope.CONFIRM, "A", "A", "take_advice", "Rerun it with the advised size", "advice", True),
    Key(Scope.CONFIRM, "o", "o", "log", "Follow the new job's output", "log"),
    Key(Scope.CONFIRM, "6", "6", "show_mine", "My jobs", "my jobs"),
    Key(Scope.CONFIRM, "b", "b", "bookings", "My reservations", "booked"),
    Key(Scope.CONFIRM, "n", "n", "back", "Do not"),
    Key(Scope.BOOKINGS, "x delete", "x", "open", "Cancel it, after a question", "cancel", True),
    Key(Scope.CLUSTERS, "enter", "enter", "open", "Go to the cluster", "open"),
    Key(Scope.SAVED, "enter", "enter", "open", "Apply it", "apply"),
    Key(Scope.PAGE, "enter", "enter", "open", "Open the job or node under the cursor", "open"),
    Key(Scope.FILTER, "enter tab down", "enter", "keep_filter", "Keep it", "keep"),
    Key(Scope.FILTER, "escape", "esc", "clear_filter", "Clear it", "clear"),
    Key(Scope.PROMPT, "enter", "enter", "answer", "Go on", "go on"),
    Key(Scope.PROMPT, "escape", "esc", "back_out", "Back out", "back"),
    Key(Scope.EVERYWHERE, "1", "1", "show_nodes", "Nodes: what is free"),
    Key(Scope.EVERYWHERE, "2", "2", "show_jobs", "Jobs: the queue"),
    Key(Scope.EVERYWHERE, "3", "3", "show_usage", "Usage: who holds how much"),
    Key(Scope.EVERYWHERE, "4", "4", "show_plan", "Plan: when can I run"),
    Key(Scope.EVERYWHERE, "5", "5", "show_submit", "Submit: run it", changes=True),
    Key(Scope.EVERYWHERE, "6", "6", "show_mine", "My jobs: how did it go"),
    Key(Scope.EVERYWHERE, "7", "7", "show_limits", "Limits: how much may I have"),
    Key(Scope.EVERYWHERE, "0", "0", "show_clusters", "All clusters side by side"),
    Key(Scope.EVERYWHERE, "c", "c", "next_cluster", "Next cluster", "cluster"),
    Key(Scope.EVERYWHERE, "C", "C", "previous_cluster", "Previous cluster"),
    Key(Scope.EVERYWHERE, "escape", "esc", "back", "Go back; then clear the filter", "back"),
    Key(Scope.EVERYWHERE, "/", "/", "edit_filter", "Filter, as you type", "filter"),
    Key(Scope.EVERYWHERE, "F", "F", "saved_filters", "Saved filters"),
    Key(Scope.EVERYWHERE, "m", "m", "mine", "Only mine", "mine"),
    Key(Scope.EVERYWHERE, "r", "r", "poll", "Refresh now"),
    Key(Scope.EVERYWHERE, "L", "L", "log_in", "Log in again over SSH"),
    Key(Scope.EVERYWHERE, "!", "!", "notices", "Notices, and recent commands"),
    Key(Scope.EVERYWHERE, "?", "?", "help", "Keys, symbols and filter syntax", "help"),
    Key(Scope.EVERYWHERE, "ctrl+p", "ctrl+p", "palette", "Commands by name, and themes"),
    Key(Scope.EVERYWHERE, "q", "q", "quit", "Quit", "quit"),
    Key(Scope.MOVING, "up k", "↑ k", "up", "Up"),
    Key(Scope.MOVING, "down j", "↓ j", "down", "Down"),
    Key(Scope.MOVING, "left h", "← h", "left", "Left; in Usage, the previous partition"),
    Key(Scope.MOVING, "right l", "→ l", "right", "Right; in Usage, the next partition"),
    Key(Scope.MOVING, "pageup", "pgup", "page_up", "A page up"),
    Key(Scope.MOVING, "pagedown", "pgdn", "page_down", "A page down"),
    Key(Scope.MOVING, "home g", "home g", "first", "The start"),
    Key(Scope.MOVING, "end G", "end G", "last", "The end"),
)
JOB_ACTIONS = frozenset(key.action for key in KEYS if key.scope is Scope.JOB)
UNFILTERED = (Scope.PLAN, Scope.SUBMIT, Scope.LIMITS)
TYPING = (Scope.FILTER, Scope.FORM, Scope.JOB_FORM, Scope.PROMPT)
_NEEDS = {
    Capability.PLAN: "show_plan plan_here plan_partition bookings book_slot",
    Capability.LIMITS: "show_limits",
    Capability.SHELL: "shell_here shell_in_slot shell_from_form",
    Capability.ENTER: "enter_job keep_shell",
    Capability.SUBMIT: "show_submit submit_here submit_slot resubmit edit_again take_advice",
    Capability.FOLLOW: "show_mine log cancel hold release resubmit edit_again take_advice period",
}
# These actions cannot be rebound: they are on enter, esc or tab, or a message names their key.
_FIXED = "open review edit_request back confirm undo save_preset log_in notices palette"
_NAMES: dict[str | tuple[Scope, str], str] = {
    **dict.fromkeys(_FIXED.split(), ""),
    **dict.fromkeys(("submit_here", "submit_slot"), "submit"),
    **dict.fromkeys(("shell_here", "shell_in_slot", "shell_from_form", "enter_job"), "shell"),
    **dict.fromkeys(("edit_filter", "search"), "filter"),
    "plan_here": "plan",
    "poll": "refresh",
    "show_mine": "show_my_jobs",
    "bookings": "reservations",
    (Scope.USAGE, "plan_partition"): "plan",
    (Scope.BOOKINGS, "open"): "cancel",
    (Scope.SUBMIT, "fold"): "all_fields",
}
