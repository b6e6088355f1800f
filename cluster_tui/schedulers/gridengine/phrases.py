"""How Grid Engine's qsub and qrsub word their answers."""

import re

from cluster_tui.schedulers.responses import Phrases

# "Unable to run job" is not enough: it also starts "failed receiving gdi request response", which
# comes after the request was sent.
_REFUSED = re.compile(
    r"(?:Unable to run job|advance_reservation|verification): .*(?:rejected|denied|unknown resource"
    r"|is not a \w+ value|no suitable queues|cannot run in|does not exist|not requestable"
    r"|no access|are allowed per|not allowed|more than \d+ tasks|id \d+ is invalid)"
    r"|^(?:qsub|qrsub): (?:argument to|Unknown option|invalid option|ERROR|Numerical value)"
    r"|^denied: |^missing value for|^start time is in the past|^Unable to read script file"
    r"|^Invalid (?:date|time|format)|^Job was rejected "
)
_UNREACHED = re.compile(
    r"unable to (?:send message to|contact) qmaster using port|Unable to initialize environment"
)

QSUB = Phrases(
    re.compile(
        r'(?:Your job(?:-array)? )?([1-9]\d{0,14})(?:\.\d+-\d+:\d+)?(?: \(".*submitted\.?)?'
    ),
    _REFUSED,
    _UNREACHED,
)
QRSUB = Phrases(
    re.compile(r"Your advance reservation (\d+) has been granted"), _REFUSED, _UNREACHED
)
