"""The installed program on a real testbed, as one user runs it to work on jobs."""

import json
import subprocess
from contextlib import contextmanager


class Client:
    def __init__(self, start, folder):
        self.start, self.folder = start, folder

    def run(self, *argv):
        return subprocess.run([*self.start, *map(str, argv)], capture_output=True, text=True)

    def begin(self, *argv):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen([*self.start, *map(str, argv)], text=True, **pipes)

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
        return self.run("submit", "--wrap", command, "-t", "1m", "-D", self.folder, *flags)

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
