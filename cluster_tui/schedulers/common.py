"""What several schedulers have in common: reasons for waiting, and the POSIX batch commands."""

from cluster_tui.model.job import Outlook, Verb, Wait

QUEUED = Wait(Outlook.QUEUED, "queued", "It waits for its turn.")
DEPENDENT = Wait(Outlook.DEFERRED, "after another job", "It depends on another job.")
BEGINS_LATER = Wait(Outlook.DEFERRED, "begins later", "It was submitted with a later start time.")
THROTTLED = Wait(
    Outlook.DEFERRED, "throttled", "Its array already runs as many tasks at once as it may."
)
ASKED_FOR = (DEPENDENT, BEGINS_LATER, THROTTLED)
"""A job waits for these reasons because its owner said so."""
HELD = Wait(Outlook.HELD, "held", "It is on hold until it is released.")

POSIX_ENV = {"TZ": "UTC", "LC_ALL": "C"}  # times are printed in the client's zone, without its name
POSIX_TIME = "%Y%m%d%H%M.%S"
POSIX_PROGRAMS = {Verb.CANCEL: "qdel", Verb.HOLD: "qhold", Verb.RELEASE: "qrls"}
