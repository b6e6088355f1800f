"""Starting and stopping the real testbeds, and running commands on them as ordinary users.

Folders and ports are not the scripts' defaults, so that a testbed started by hand is left alone.
"""

import json
import os
import pwd
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.support.paths import ROOT


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, timeout=1200, **options)
    assert done.returncode == 0, f"{argv}: {done.stderr.decode(errors='replace')}"
    return done.stdout.decode(errors="replace")


def install(*packages):
    if subprocess.run(["dpkg", "-s", *packages], capture_output=True).returncode:
        run("apt-get", "-qq", "update")
        quiet = ("env", "DEBIAN_FRONTEND=noninteractive")
        run(*quiet, "apt-get", "-qq", "install", "-y", "--no-install-recommends", *packages)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "the testbed did not get there"
        time.sleep(0.2)


class _Testbed:
    script = ""
    place = ()

    def __init__(self, program):
        self.program = program
        self.variables = {}

    def __enter__(self):
        self.control("down")  # what an interrupted run left
        try:
            self.control("up")
            script = f"export PATH=/usr/bin:/bin\n{self.control('env')}\nexec env -0"
            lines = run("env", "-i", "bash", "-c", script).split("\0")[:-1]
            self.variables = dict(line.split("=", 1) for line in lines)
        except BaseException:
            self.control("down")
            raise
        return self

    def __exit__(self, *_):
        self.control("down")

    def control(self, *arguments):
        return run("env", *self.place, "bash", ROOT / "tests/testbeds" / self.script, *arguments)

    def command(self, user, *argv):
        """`argv` may start with more variables."""
        entry = pwd.getpwnam(user)
        home = entry.pw_dir if Path(entry.pw_dir).exists() else "/"
        own = {"HOME": home, "USER": user, "LANG": "C.UTF-8", "TERM": "xterm-256color"}
        variables = {"PATH": "/usr/bin:/bin", **self.variables, **own}
        become = ("setpriv", f"--reuid={user}", f"--regid={entry.pw_gid}", "--init-groups")
        return [
            *become,
            "env",
            "-i",
            "-C",
            home,
            *(f"{k}={v}" for k, v in variables.items()),
            *argv,
        ]

    def run(self, user, *argv):
        return run(*self.command(user, *argv))

    def json(self, user, *argv, env=()):
        return json.loads(self.run(user, *env, self.program, *argv, "--json"))

    def totals(self, user, *argv, env=()):
        return self.json(user, "status", *argv, env=env)["clusters"][0]["totals"]


class Slurm(_Testbed):
    folder = Path("/tmp/cluster-tui-test-slurm")
    script, place = "slurm.sh", (f"SLURM_TB_DIR={folder}", "SLURM_TB_PORT=16900")


class GridEngine(_Testbed):
    script = "gridengine.sh"
    place = ("GE_TESTBED_DIR=/var/tmp/cluster-tui-test-gridengine", "GE_TESTBED_PORT=16544")

    def submit(self, user, *options):
        quiet = ("-terse", "-j", "y", "-o", "/dev/null", "-l", "h_rt=3000", "-b", "y")
        return self.run(user, "qsub", *quiet, *options, "sleep", "2900").strip()


class Oar(_Testbed):
    script = "oar.sh"
    place = ("OAR_TESTBED_DIR=/var/tmp/cluster-tui-test-oar", "OAR_TESTBED_PORT=6768")

    def sql(self, query):
        return self.control("exec", "psql", "-Atc", query).strip()


class Sshd:
    """In front of the Slurm testbed, with noisy start-up files. Only a login finds Slurm."""

    PORT = 16922
    PASSPHRASE = "second factor"

    def __init__(self, slurm):
        install("openssh-server", "openssh-client", "procps")
        self._slurm_conf = slurm.variables["SLURM_CONF"]
        self.folder = Path(tempfile.mkdtemp(prefix="cluster-tui-sshd-"))
        self.path = f"PATH={self.folder}:/usr/bin:/bin"

    def __enter__(self):
        folder = self.folder
        for key, passphrase in (("host", ""), ("plain", ""), ("locked", self.PASSPHRASE)):
            run("ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", folder / key)
        public = {key: (folder / f"{key}.pub").read_text() for key in ("host", "plain", "locked")}
        files = {
            "banner": "Authorised users only\n",
            ".bashrc": "printf 'Quota: 93%% used'; echo 'module: not found' >&2\n",
            ".profile": f"echo Welcome\nexport SLURM_CONF={self._slurm_conf} SQUEUE_USERS=maya\n",
            "authorized": public["plain"] + public["locked"],
            "known": f"[127.0.0.1]:{self.PORT} {public['host']}",
            "sshd_config": f"ListenAddress 127.0.0.1:{self.PORT}\nHostKey {folder}/host\n"
            f"AuthorizedKeysFile {folder}/authorized\nStrictModes no\nUsePAM yes\n"
            "AllowUsers tomas\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"PidFile none\nBanner {folder}/banner\nSetEnv HOME={folder} SQUEUE_STATES=PD\n",
            "config": f"Host locked\n IdentityFile {folder}/locked\n"
            "Host stranger\n UserKnownHostsFile /dev/null\n"
            "Host inner\n ProxyJump hopper\n"
            f"Host shared\n ControlPath {folder}/sockets/master\n"
            f"Host * !locked\n IdentityFile {folder}/plain\n"
            f"Host *\n HostName 127.0.0.1\n Port {self.PORT}\n User tomas\n IdentitiesOnly yes\n"
            f" UserKnownHostsFile {folder}/known\n",
            # ssh finds ~/.ssh/config through the password file, and the user's own is not ours.
            "ssh": f'#!/bin/sh\nexec /usr/bin/ssh -F {shlex.quote(str(folder))}/config "$@"\n',
        }
        for name, text in files.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o755)
        for key in ("plain", "locked"):
            shutil.chown(folder / key, "maya")
        (folder / "sockets").mkdir()
        shutil.chown(folder / "sockets", "maya")
        folder.chmod(0o755)
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = ("-D", "-f", self.folder / "sshd_config", "-E", self.folder / "log")
        self._process = subprocess.Popen(["/usr/sbin/sshd", *options])
        wait_until(self._listening)

    def stop(self):
        """Also the sessions that it has open."""
        for pid in self._family(self._process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait()

    @contextmanager
    def first_on_the_path(self, folder):
        profile = self.folder / ".profile"
        usual = profile.read_text()
        profile.write_text(f"{usual}PATH={folder}:$PATH\n")
        try:
            yield
        finally:
            profile.write_text(usual)

    def logins(self):
        return (self.folder / "log").read_text().count("Accepted publickey")

    def sessions(self):
        return len(self._family(self._process.pid)) - 1

    def _family(self, pid):
        listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout
        return [pid, *(each for child in listed.split() for each in self._family(int(child)))]

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.PORT)) == 0
