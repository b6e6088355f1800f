"""The installed program on a real testbed, as one user runs it to work on jobs."""

import json
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.testbeds import SLURM_RELEASES

TESTBEDS = [*SLURM_RELEASES, "gridengine", "oar"]


class Client:
    def __init__(self, start, folder, job_flags=(), env=None):
        """`job_flags` are what the site wants of every job, such as an account."""
        self.start, self.folder, self.job_flags, self._env = start, folder, job_flags, env

    def run(self, *argv):
        argv = [*self.start, *map(str, argv)]
        return subprocess.run(argv, capture_output=True, text=True, env=self._env)

    def begin(self, *argv):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*self.start, *map(str, argv)], text=True, env=self._env, **pipes)

    @contextmanager
    def running(self, *argv):
        """The command is killed afterwards, so that a test that fails does not wait for it."""
        with self.begin(*argv) as process:
            try:
                yield process
            finally:
                process.kill()

    def json(self, *argv, exit_code=0):
        done = self.run(*argv, "--json")
        assert done.returncode == exit_code, done.stderr
        return json.loads(done.stdout)

    def try_to_submit(self, command, *flags):
        usual = "-t", "1m", "-D", self.folder, *self.job_flags
        return self.run("submit", "--wrap", command, *usual, *flags)

    def submit(self, command, *flags):
        done = self.try_to_submit(command, *flags)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def outcomes(self, *ids, exit_code=1):
        jobs = self.json("wait", *ids, exit_code=exit_code)["jobs"]
        return [(job["task"], job["state"], job["exit_code"]) for job in jobs]

    def output_of(self, command):
        job = self.submit(command)
        self.outcomes(job, exit_code=0)
        return self.run("log", job).stdout


def on_a_testbed(testbeds, name, scratch):
    """Returns a function that makes clients of one user. Those of one `state` share records."""
    testbed = testbeds.named(name)
    scheduler = "slurm" if name in SLURM_RELEASES else name
    (own := Path(tempfile.mkdtemp(dir=scratch))).chmod(0o777)
    env, folder = ["CLUSTER_TUI_MIN_INTERVAL=1", "TZ=Asia/Tokyo"], own
    user, source = {"slurm": "ingrid", "gridengine": "bob"}.get(scheduler), []
    if scheduler == "oar":  # its users and their homes exist only inside its testbed
        user, source, folder = "nobody", ["--url", testbed.variables["OAR_API_URL"]], "/home/carol"
        env += ["CLUSTER_TUI_USERNAME=carol", "CLUSTER_TUI_PASSWORD=carol-pw"]
    source = source or ["--scheduler", scheduler]

    def make(state="state"):
        argv = f"XDG_STATE_HOME={own}/{state}", *env, testbed.program, *source
        return Client(testbed.command(user, *argv), folder)

    return make
