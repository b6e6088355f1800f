"""A folder of one user on the Slurm testbed, with wrappers for its clients, and two login nodes."""

import json

from tests.support.job_client import Client
from tests.support.testbeds import wait_until

USER = "tomas"
_ON_ANOTHER_HOST = ("unshare", "--uts", "sh", "-c", 'hostname login2 && exec "$@"', "sh")


class Home:
    def __init__(self, slurm, folder):
        self.slurm, self.folder = slurm, folder
        self.state = folder / "state"

    def __enter__(self):
        folders = self.folder, *(self.folder / name for name in ("bin", "state", "tmp1", "tmp2"))
        for each in folders:
            each.mkdir(exist_ok=True)
            each.chmod(0o755)
        self.slurm.give(USER, *folders)
        return self

    def __exit__(self, *_):
        if active := self.active():
            self.run("scancel", *active)
        # A job that is being cleaned up would keep the next test's jobs off its nodes.
        wait_until(lambda: not self.jobs("PD,R,CG"))

    def client(self, *env, node=1):
        """Login nodes share the state folder, but neither their name nor /tmp."""
        start = self.slurm.command(
            USER,
            f"PATH={self.folder}/bin:/usr/bin:/bin",
            f"XDG_STATE_HOME={self.state}",
            f"TMPDIR={self.folder}/tmp{node}",
            "CLUSTER_TUI_MIN_INTERVAL=1",
            *env,
            self.slurm.program,
            *("--scheduler", "slurm"),
        )
        return Client([*_ON_ANOTHER_HOST, *start] if node == 2 else start, self.folder)

    def remote_client(self, sshd, *env, host="hopper"):
        """maya logs in as our user. `env` may name another PATH."""
        (state := self.folder / "mayas-state").mkdir(exist_ok=True)
        self.slurm.give("maya", state)
        own = (sshd.path, f"XDG_STATE_HOME={state}", "CLUSTER_TUI_MIN_INTERVAL=1", *env)
        argv = ("env", "-u", "SLURM_CONF", *own, self.slurm.program, "--ssh", host)
        return Client(self.slurm.command("maya", *argv), self.folder)

    def wrap(self, program, text):
        """In the text, $real is the client that it stands in front of."""
        path = self.folder / "bin" / program
        path.write_text(f"#!/bin/sh\nreal=/usr/bin/{program}\n{text}\n")
        path.chmod(0o755)

    def run(self, *argv):
        return self.slurm.run(USER, *argv)

    def jobs(self, states="all", *options):
        """The name of each job that works in the folder, by its number, as Slurm lists them."""
        lines = self.run("squeue", "-ah", "-t", states, "-o", "%F %Z %j", *options).splitlines()
        rows = (line.split(" ", 2) for line in lines if f" {self.folder} " in line)
        return {number: name for number, _, name in rows}

    def active(self):
        return self.jobs("PD,R")

    def records(self):
        return [json.loads(path.read_text()) for path in self.state.rglob("jobs/*/*.json")]

    def recorded(self):
        return sorted(record["id"] for record in self.records() if record["id"])
