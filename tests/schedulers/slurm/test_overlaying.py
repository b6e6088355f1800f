"""What a rerun's fields do to the options that the job had."""

import pytest

from cluster_tui.batch.request import JobRequest
from cluster_tui.schedulers.slurm.submitter import SlurmSubmitter


@pytest.mark.parametrize(
    ("fields", "events"), [({}, "BEGIN"), ({"mail_events": "fail"}, "FAIL")], ids=["alone", "both"]
)
def test_a_new_mail_address_keeps_the_events_unless_they_are_given_too(fields, events):
    submitter = SlurmSubmitter()
    earlier = JobRequest(script="job.sh", extra="--mail-user=old@example.org --mail-type=BEGIN")
    rerun = submitter.overlaid(earlier, JobRequest(mail="new@example.org", **fields))
    words = [word for option in submitter.command_line_options(rerun) for word in option]
    assert sorted(words) == [f"--mail-type={events}", "--mail-user=new@example.org"]
