"""Every key. The bindings, the footer, the help page and the palette all come from this table."""

from collections.abc import Sequence
from enum import Enum
from functools import cache
from typing import NamedTuple


class Scope(Enum):
    EVERYWHERE = "Everywhere"
    MOVING = "Moving"
    NODES = "Nodes"
    JOBS = "Jobs"
    USAGE = "Usage"
    PLAN = "Plan"
    FORM = "While editing the request"
    CONFIRM = "Before booking or cancelling"
    BOOKINGS = "My reservations"
    CLUSTERS = "Clusters"
    PAGE = "Details"
    FILTER = "While typing a filter"


class Key(NamedTuple):
    scope: Scope
    keys: str
    """Textual's names, separated by commas."""
    shown: str
    action: str
    help: str
    footer: str = ""


KEYS = (
    Key(Scope.NODES, "enter", "enter", "open", "Details of the node", "details"),
    Key(Scope.NODES, "z", "z", "zoom", "Zoom out: cores, bars, one cell a node", "zoom"),
    Key(Scope.NODES, "Z", "Z", "zoom_in", "Zoom in"),
    Key(Scope.NODES, "o", "o", "owners", "Letter and colour the cores by owner", "owners"),
    Key(Scope.NODES, "p", "p", "plan_here", "Plan on this node", "plan"),
    Key(Scope.NODES, "P", "P", "plan_partition", "Plan in this node's partition"),
    Key(Scope.NODES, "u", "u", "who", "Who uses this node's partition", "who"),
    Key(Scope.NODES, "f", "f", "only_matches", "Hide or show the nodes that do not match", "hide"),
    Key(Scope.NODES, "n", "n", "next_match", "Next matching node", "next"),
    Key(Scope.NODES, "N", "N", "previous_match", "Previous matching node"),
    Key(Scope.JOBS, "enter", "enter", "open", "Details of the job; unfold an array", "details"),
    Key(Scope.JOBS, "space", "space", "fold", "Unfold or fold an array (also → ←)", "tasks"),
    Key(Scope.JOBS, "s", "s", "sort", "Sort by the next column (or click its title)", "sort"),
    Key(Scope.JOBS, "S", "S", "reverse", "Reverse the order", "reverse"),
    Key(Scope.USAGE, "enter", "enter", "open", "A row's jobs; a partition's users", "open"),
    Key(Scope.USAGE, "b", "b", "group", "Group by user, account or partition", "group by"),
    Key(Scope.USAGE, "p", "p", "plan_partition", "Plan in this partition", "plan"),
    Key(Scope.PLAN, "tab,e,slash", "tab", "edit_request", "Edit the request (also e)", "edit"),
    Key(Scope.PLAN, "enter", "enter", "open", "Book the slot; take an alternative", "book"),
    Key(Scope.PLAN, "b", "b", "bookings", "My reservations", "mine"),
    Key(Scope.PLAN, "t", "t", "charts", "Give the charts the whole screen", "charts"),
    Key(Scope.PLAN, "right,l", "←→", "right", "Pan the time axis; home returns to the slot", "pan"),
    Key(Scope.PLAN, "z,minus", "z", "zoom", "Zoom out of the time axis", "zoom"),
    Key(Scope.PLAN, "Z,plus", "Z", "zoom_in", "Zoom in"),
    Key(Scope.FORM, "enter,escape", "enter", "leave_form", "Go to the slots (also esc)", "slots"),
    Key(Scope.FORM, "tab,down", "tab ↓", "next_field", "Next field", "next"),
    Key(Scope.FORM, "shift+tab,up", "↑", "previous_field", "Previous field", "previous"),
    Key(Scope.CONFIRM, "y", "y", "confirm", "Do it", "yes"),
    Key(Scope.CONFIRM, "b", "b", "bookings", "My reservations", "mine"),
    Key(Scope.CONFIRM, "n", "n", "back", "Do not"),
    Key(Scope.BOOKINGS, "x,delete", "x", "open", "Cancel it, after a question", "cancel"),
    Key(Scope.CLUSTERS, "enter", "enter", "open", "Go to the cluster", "open"),
    Key(Scope.PAGE, "enter", "enter", "open", "Open the job or node under the cursor", "open"),
    Key(Scope.FILTER, "enter,tab,down", "enter", "keep_filter", "Keep it", "keep"),
    Key(Scope.FILTER, "escape", "esc", "clear_filter", "Clear it", "clear"),
    Key(Scope.EVERYWHERE, "1", "1", "show_nodes", "Nodes: what is free"),
    Key(Scope.EVERYWHERE, "2", "2", "show_jobs", "Jobs: the queue"),
    Key(Scope.EVERYWHERE, "3", "3", "show_usage", "Usage: who holds how much"),
    Key(Scope.EVERYWHERE, "4", "4", "show_plan", "Plan: when can I run"),
    Key(Scope.EVERYWHERE, "0", "0", "show_clusters", "All clusters side by side"),
    Key(Scope.EVERYWHERE, "c", "c", "next_cluster", "Next cluster", "cluster"),
    Key(Scope.EVERYWHERE, "C", "C", "previous_cluster", "Previous cluster"),
    Key(Scope.EVERYWHERE, "escape", "esc", "back", "Go back; then clear the filter", "back"),
    Key(Scope.EVERYWHERE, "slash", "/", "edit_filter", "Filter, as you type", "filter"),
    Key(Scope.EVERYWHERE, "m", "m", "mine", "Only mine", "mine"),
    Key(Scope.EVERYWHERE, "r", "r", "poll", "Refresh now"),
    Key(Scope.EVERYWHERE, "L", "L", "log_in", "Log in again over SSH"),
    Key(Scope.EVERYWHERE, "exclamation_mark", "!", "notices", "Notices, and the age of the data"),
    Key(Scope.EVERYWHERE, "question_mark", "?", "help", "Keys, symbols and filter syntax", "help"),
    Key(Scope.EVERYWHERE, "q", "q", "quit", "Quit", "quit"),
    Key(Scope.MOVING, "up,k", "↑ k", "up", "Up"),
    Key(Scope.MOVING, "down,j", "↓ j", "down", "Down"),
    Key(Scope.MOVING, "left,h", "← h", "left", "Left; in Usage, the previous partition"),
    Key(Scope.MOVING, "right,l", "→ l", "right", "Right; in Usage, the next partition"),
    Key(Scope.MOVING, "pageup", "pgup", "page_up", "A page up"),
    Key(Scope.MOVING, "pagedown", "pgdn", "page_down", "A page down"),
    Key(Scope.MOVING, "home,g", "home g", "first", "The start"),
    Key(Scope.MOVING, "end,G", "end G", "last", "The end"),
)


@cache
def active_keys(scope: Scope) -> Sequence[Key]:
    """A view's own keys stand over the common ones."""
    own = [key for key in KEYS if key.scope is scope]
    if scope in (Scope.FILTER, Scope.FORM):
        return own
    taken = {name for key in own for name in key.keys.split(",")}
    common = (key for key in KEYS if key.scope in (Scope.EVERYWHERE, Scope.MOVING))
    return own + [key for key in common if taken.isdisjoint(key.keys.split(","))]
