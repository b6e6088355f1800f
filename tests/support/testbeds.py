"""Starting and stopping the real testbeds, and running commands on them as ordinary users.

Each takes a folder and ports that no other has. They are not the scripts' defaults, so that a
testbed started by hand is left alone.
"""

import fcntl
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.support import terminal
from tests.support.paths import ROOT

SCRIPTS = ROOT / "tests/testbeds"
SLURM_RELEASES = {"22.05": "bookworm", "24.11": "trixie"}
PATIENCE = 180  # seconds; only a test that fails waits so long
_PORTS_EACH, _PLACES = 30, 16


def run(*argv, **options):
    done = subprocess.run(list(map(str, argv)), capture_output=True, timeout=1200, **options)
    assert done.returncode == 0, f"{argv}: {done.stderr.decode(errors='replace')}"
    return done.stdout.decode(errors="replace")


def install(*packages):
    run(SCRIPTS / "packages.sh", *packages)


def wait_until(condition):
    """The looks get rarer, as each may start a program on a machine that is busy."""
    deadline, pause = time.monotonic() + PATIENCE, 0.1
    while not condition():
        assert time.monotonic() < deadline, "the testbed did not get there"
        time.sleep(pause)
        pause = min(1, pause * 1.3)


def family_of(pid):
    """The process, and all below it."""
    listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True).stdout
    return [pid, *(each for child in listed.split() for each in family_of(int(child)))]


class Terminal(terminal.Terminal):
    """It waits as long as a program may need beside all the other testbeds."""

    def wait_for(self, condition, timeout=PATIENCE):
        super().wait_for(condition, timeout)

    def wait_for_exit(self, timeout=PATIENCE):
        return super().wait_for_exit(timeout)


class Debian:
    """This machine, or a root of a later release that shares its /tmp."""

    def __init__(self, suite, shelf):
        """The test processes of one run share the `shelf`, and install the product there once."""
        self.enter = () if suite == "bookworm" else (SCRIPTS / "debian.sh", suite)
        self._venv = shelf / suite
        self.program = self._venv / "bin/cluster-tui"

    def run(self, *argv, **options):
        return run(*self.enter, *argv, **options)

    def install(self, *packages):
        self.run(SCRIPTS / "packages.sh", *packages)

    def install_the_product(self):
        """On Debian's Python: ours may lie where other users cannot read."""
        with self._venv.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not self.program.exists():
                self.install("python3-venv")
                self.run("/usr/bin/python3", "-m", "venv", self._venv, umask=0o022)
                self.run(self._venv / "bin/pip", "install", ROOT, umask=0o022)


class _Testbed:
    script, first_port = "", 0

    def __init__(self, debian):
        self.debian, self.program = debian, debian.program
        self.variables = {}

    def __enter__(self):
        with ExitStack() as stack:
            self.port = stack.enter_context(self._free_place())
            # Testbeds share their users, who must not meet another cluster's records and replies.
            self.homes = Path(tempfile.mkdtemp(prefix="cluster-tui-homes-", dir="/tmp"))
            self.homes.chmod(0o755)
            stack.callback(shutil.rmtree, self.homes)
            self.control("down")  # what an interrupted run left
            stack.callback(self.control, "down")
            self.control("up")
            script = f"export PATH=/usr/bin:/bin\n{self.control('env')}\nexec env -0"
            lines = run("env", "-i", "bash", "-c", script).split("\0")[:-1]
            self.variables = dict(line.split("=", 1) for line in lines)
            self.fill()
            self.debian.install_the_product()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    @contextmanager
    def _free_place(self):
        """The first port of a range whose lock no other test process holds."""
        for port in range(self.first_port, self.first_port + _PLACES * _PORTS_EACH, _PORTS_EACH):
            with Path(f"/run/lock/cluster-tui-test-{port}").open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield port
                return
        raise AssertionError(f"{_PLACES} testbeds of {self.script} are up already")

    def settings(self):
        """The variables that tell the script where to put the testbed."""
        raise NotImplementedError

    def fill(self):
        """Submits the jobs that the tests expect to find."""

    def control(self, *arguments):
        return self.debian.run("env", *self.settings(), "bash", SCRIPTS / self.script, *arguments)

    def give(self, user, *paths):
        """Another release's users have other numbers than this machine's."""
        self.debian.run("chown", user, *paths)

    def command(self, user, *argv):
        """`argv` may start with more variables."""
        if not (home := self.homes / user).exists():
            home.mkdir()
            self.give(user, home)
        own = {"HOME": home, "TMPDIR": home, "USER": user}
        own |= {"LANG": "C.UTF-8", "TERM": "xterm-256color"}
        variables = {"PATH": "/usr/bin:/bin", **self.variables, **own}
        group = "nogroup" if user == "nobody" else user
        return [
            *self.debian.enter,
            *("setpriv", f"--reuid={user}", f"--regid={group}", "--init-groups"),
            *("env", "-i", "-C", home, *(f"{k}={v}" for k, v in variables.items())),
            *argv,
        ]

    def run(self, user, *argv):
        return run(*self.command(user, *argv))

    def json(self, user, *argv, env=()):
        return json.loads(self.run(user, *env, self.program, *argv, "--json"))

    def totals(self, user, *argv, env=()):
        return self.json(user, "status", *argv, env=env)["clusters"][0]["totals"]


class Slurm(_Testbed):
    script = "slurm.sh"

    def __init__(self, release, shelf, setup="managed"):
        super().__init__(Debian(SLURM_RELEASES[release], shelf))
        self.release, self._setup = release, setup
        self.first_port = 18_000 + 500 * list(SLURM_RELEASES).index(release)

    @property
    def folder(self):
        return Path(f"/tmp/cluster-tui-test-slurm-{self.port}")

    def settings(self):
        place = f"SLURM_TB_DIR={self.folder}", f"SLURM_TB_PORT={self.port}"
        return *place, f"SLURM_TB_SETUP={self._setup}"

    def fill(self):
        assert self.run("root", "scontrol", "--version").split()[1].startswith(self.release)
        if self._setup == "defaults":
            return
        self.control("jobs")
        # These would end in the middle of a comparison.
        self.run("ingrid", "scancel", "-n", "times-out")
        self.run("ingrid", "scancel", "-n", "over-memory")
        wait_until(lambda: not self.run("maya", "squeue", "-ah", "-n", "times-out,over-memory"))

    @contextmanager
    def configured(self, line):
        """The line is in slurm.conf for a while."""
        conf = self.folder / "etc/slurm.conf"
        before = conf.read_text()

        def load(text):
            # By rename: the nodes read the file after scontrol returns, and die if it is empty.
            (draft := conf.with_suffix(".new")).write_text(text)
            shutil.copymode(conf, draft)
            draft.replace(conf)
            self.run("root", "scontrol", "reconfigure")

        try:
            load(f"{before}{line}\n")
            yield
        finally:
            load(before)


class GridEngine(_Testbed):
    script, first_port = "gridengine.sh", 17_000

    def settings(self):
        folder = f"/var/tmp/cluster-tui-test-gridengine-{self.port}"
        return f"GE_TESTBED_DIR={folder}", f"GE_TESTBED_PORT={self.port}"

    def fill(self):
        self.submit("alice", "-N", "wide", "-pe", "mpi", "20", "-q", "all.q")
        self.submit("bob", "-N", "train", "-pe", "smp", "3", "-l", "gpu=1", "-q", "gpu.q")
        self.submit("bob", "-N", "sweep", "-t", "1-9", "-q", "short.q@node03")
        self.submit("carol", "-N", "held", "-h")
        self.submit("carol", "-N", "broken", "-o", "/no/such/folder/out", "-q", "gpu.q")

        def settled():
            lines = self.run("alice", "qstat", "-u", "*").splitlines()[2:]
            states = [line.split()[4] for line in lines]
            return states.count("r") == 4 and "Eqw" in states

        wait_until(settled)

    def submit(self, user, *options):
        quiet = ("-terse", "-j", "y", "-o", "/dev/null", "-l", "h_rt=3000", "-b", "y")
        return self.run(user, "qsub", *quiet, *options, "sleep", "2900").strip()


class Oar(_Testbed):
    script, first_port = "oar.sh", 17_500

    def settings(self):
        folder = f"/var/tmp/cluster-tui-test-oar-{self.port}"
        return f"OAR_TESTBED_DIR={folder}", f"OAR_TESTBED_PORT={self.port}"

    def fill(self):
        self.control("demo")

    def sql(self, query):
        return self.control("exec", "psql", "-Atc", query).strip()


class Sshd:
    """In front of the Slurm testbed, with noisy start-up files. Only a login finds Slurm."""

    PASSPHRASE = "second factor"

    def __init__(self, slurm):
        slurm.debian.install("openssh-server", "openssh-client")
        self._slurm, self._slurm_conf = slurm, slurm.variables["SLURM_CONF"]
        self.port = slurm.port + _PORTS_EACH - 1
        self.folder = Path(tempfile.mkdtemp(prefix="cluster-tui-sshd-", dir="/tmp"))
        self.path = f"PATH={self.folder}:/usr/bin:/bin"

    def __enter__(self):
        folder, debian = self.folder, self._slurm.debian
        for key, passphrase in (("host", ""), ("plain", ""), ("locked", self.PASSPHRASE)):
            debian.run("ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", folder / key)
        public = {key: (folder / f"{key}.pub").read_text() for key in ("host", "plain", "locked")}
        files = {
            "banner": "Authorised users only\n",
            ".bashrc": "printf 'Quota: 93%% used'; echo 'module: not found' >&2\n",
            ".profile": f"echo Welcome\nexport SLURM_CONF={self._slurm_conf} SQUEUE_USERS=maya\n",
            "authorized": public["plain"] + public["locked"],
            "known": f"[127.0.0.1]:{self.port} {public['host']}",
            "sshd_config": f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\n"
            f"AuthorizedKeysFile {folder}/authorized\nStrictModes no\nUsePAM yes\n"
            "AllowUsers tomas\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"PidFile none\nBanner {folder}/banner\nSetEnv HOME={folder} SQUEUE_STATES=PD\n",
            "config": f"Host locked\n IdentityFile {folder}/locked\n"
            "Host stranger\n UserKnownHostsFile /dev/null\n"
            "Host inner\n ProxyJump hopper\n"
            f"Host shared\n ControlPath {folder}/sockets/master\n"
            f"Host * !locked\n IdentityFile {folder}/plain\n"
            f"Host *\n HostName 127.0.0.1\n Port {self.port}\n User tomas\n IdentitiesOnly yes\n"
            f" UserKnownHostsFile {folder}/known\n",
            # ssh finds ~/.ssh/config through the password file, and the user's own is not ours.
            "ssh": f'#!/bin/sh\nexec /usr/bin/ssh -F {shlex.quote(str(folder))}/config "$@"\n',
        }
        for name, text in files.items():
            (folder / name).write_text(text)
            (folder / name).chmod(0o755)
        (folder / "sockets").mkdir()
        self._slurm.give("maya", *(folder / name for name in ("plain", "locked", "sockets")))
        folder.chmod(0o755)
        debian.run("mkdir", "-p", "-m", "755", "/run/sshd")
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = ("-D", "-f", self.folder / "sshd_config", "-E", self.folder / "log")
        if self._slurm.debian.enter:  # from OpenSSH 9.8, our probes could get loopback shut out
            options += ("-o", "PerSourcePenalties=no")
        self._process = subprocess.Popen([*self._slurm.debian.enter, "/usr/sbin/sshd", *options])
        wait_until(self._listening)

    def stop(self):
        """Also the sessions that it has open."""
        for pid in family_of(self._process.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self._process.wait()

    def drop_connections(self):
        """What ran in the sessions is left to notice."""
        for pid in family_of(self._process.pid)[1:]:
            with suppress(OSError):
                if Path(f"/proc/{pid}/comm").read_text().startswith("sshd"):
                    os.kill(pid, signal.SIGKILL)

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
        return len(family_of(self._process.pid)) - 1

    def _listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
