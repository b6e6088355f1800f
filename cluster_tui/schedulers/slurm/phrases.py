"""How sbatch and scontrol word their answers, from 17.11 to 26.05."""

import re

from cluster_tui.schedulers.responses import Phrases

# The starts of the errors with which the controller rejects a request. Those of the connection,
# such as "Connection reset by peer", can come after it has accepted one.
_REJECTIONS = (
    r"Invalid (?!authentication|Protocol|argument|message)|Requested |Required |Requires "
    r"|Job (?:violates|dependency|size|script|cannot|can not|--batch)|Access|User's group"
    r"|No partition|More processors|Node count|(?:CPU|Task) (?:count|distribution)|Memory "
    r"|MaxJobCount|Duplicate |Pathname|Immediate execution|Circular|Licenses|Burst Buffer"
    r"|Partition in|System submissions|Multiple |Cannot request|Reservation|Core count"
    r"|Unspecified error"  # what a site's job_submit plugin gives unless it chooses another
    r"|Resource temporarily unavailable"  # the queue was full until sbatch gave up
)
_BEFORE_SENDING = (
    r"(?:unrecognized|invalid) option|option .* (?:requires an argument|is ambiguous|doesn't allow)"
    r"|fatal: .*mutually exclusive|error: (?:Invalid (?:--\S+|generic resource|numeric value"
    r"|directive|node count)|Batch script|This does not look like|No cluster |cli_filter plugin)"
)
_NO_CONNECTION = r"Unable to contact slurm controller \(connect failure\)"

SBATCH = Phrases(
    re.compile(
        r"(?:Submitted batch job )?([1-9]\d{0,9})(?:(?:;| on cluster )(?P<cluster>[\w.-]+))?"
    ),
    re.compile(
        rf"(?:Batch job submission failed|allocation failure): (?:{_REJECTIONS})"
        rf"|sbatch: (?:{_BEFORE_SENDING}|Job \d+ to start at )"  # the last is --test-only's answer
    ),
    re.compile(f"Batch job submission failed: {_NO_CONNECTION}"),
)
CREATE_RESERVATION = Phrases(
    re.compile(r"Reservation created: (.+)"),
    re.compile(rf"Error creating the reservation: (?:{_REJECTIONS})|No reservation created"),
    re.compile(f"Error creating the reservation: {_NO_CONNECTION}"),
)
