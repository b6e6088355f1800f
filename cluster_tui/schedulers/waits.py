"""Reasons for waiting that several schedulers give."""

from cluster_tui.model.job import Outlook, Wait

QUEUED = Wait(Outlook.QUEUED, "queued", "It waits for its turn.")
DEPENDENT = Wait(Outlook.DEFERRED, "after another job", "It depends on another job.")
BEGINS_LATER = Wait(Outlook.DEFERRED, "begins later", "It was submitted with a later start time.")
HELD = Wait(Outlook.HELD, "held", "It is on hold until it is released.")
