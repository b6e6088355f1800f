"""What PBS and Grid Engine have in common, from the POSIX batch commands."""

from cluster_tui.model.job import Verb

ENV = {"TZ": "UTC", "LC_ALL": "C"}  # times are printed in the client's zone, without its name
STAMP = "%Y%m%d%H%M.%S"
PROGRAMS = {Verb.CANCEL: "qdel", Verb.HOLD: "qhold", Verb.RELEASE: "qrls"}
