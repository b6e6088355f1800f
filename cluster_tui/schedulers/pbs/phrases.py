"""How qsub and pbs_rsub word their answers, on OpenPBS, PBS Pro and Torque."""

import re

from cluster_tui.schedulers.responses import Phrases

# The starts of the errors with which the client or the server rejects a request. Those of the
# protocol, such as "Premature end of message", can come after the server has accepted one.
_REJECTIONS = (
    r"[Ii]llegal|[Ii]nvalid (?:option|Account|Job Dependency|usage|attribute)|directive error"
    r"|Unknown (?:queue|resource|node|Job Id)|Undefined attribute|Unauthorized Request"
    r"|Queue is not enabled|Access (?:to queue|from host)|Bad (?:UID|GID|time|effective)"
    r"|Job (?:violates|exceeds|rejected)|would exceed|Maximum number of jobs|No default queue"
    r"|Resource (?:limit|invalid)|Array job exceeds|jobscript size|hook rejected|too late for"
    r"|request rejected as filter hook|Cannot (?:be used with|have|set attribute)"
    r'|"-lresource=" cannot|Your job has been administratively rejected'
)
_REFUSED = rf"\b(?:qsub|pbs_rsub): (?:submit error \()?(?:{_REJECTIONS})"
_UNREACHED = re.compile(r"\b(?:qsub|pbs_rsub): cannot connect to (?:server|host)")

QSUB = Phrases(re.compile(r"(\d{1,15}(?:\[\])?(?:\.\w[\w.-]*)?)"), re.compile(_REFUSED), _UNREACHED)
RSUB = Phrases(
    re.compile(r"(R\d+\S*) CONFIRMED"), re.compile(rf"^R\d+\S* DENIED$|{_REFUSED}"), _UNREACHED
)
