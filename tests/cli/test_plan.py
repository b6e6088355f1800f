"""`cluster-tui plan`, on the demo, on saved clusters and through stand-in commands."""

import json
import re
import shlex
import time

import pytest

from tests.support import stand_ins
from tests.support.oar_server import oar_2, serve
from tests.support.paths import FIXTURES, PROGRAM, SLURM
from tests.support.pilot import DEMO
from tests.support.terminal import Terminal

OAR = ("--replay", FIXTURES / "oar/2.5.9", "--server-tz", "Europe/Paris")
IDLE_NODE = "n1\n Mom = n1\n state = free\n resources_available.ncpus = 8"
SAVED = sorted(
    str(path.relative_to(FIXTURES))
    for pattern in ("slurm/[2s]*", "pbs/openpbs", "pbs/openpbs-[jt]*", "pbs/t*", "[gco]*/*")
    for path in FIXTURES.glob(pattern)
)


def test_the_printout(run, snapshot, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert run("plan", *DEMO, "-N", "2", "--gpus", "4", "-w", "8h", "-v").out == snapshot


def test_every_flag_of_funk(document):
    short = "-m free -r grid5000:1,alder:1 -w 2:00:00 -s +1d -e +9d -b birch-1 -R 1 -q default -j x"
    long = (
        "--mode free --resources grid5000:1 --resources alder:1 --walltime 2h --startdate +1d "
        "--enddate +9d --blacklist birch-1 --ratio 1 --queue default --job_name x"
    )
    found = document(
        "plan",
        *OAR,
        *short.split(),
        "-p",
        "./go",
        "-o",
        "-t deploy",
        "-c",
        "-k",
        "-n",
        "slash_22=1",
        "-y",
    )
    rest = ("--program", "./go", "--submission_opts", "-tdeploy", "--charter", "--kavlan", "--yes")
    same = document(
        "plan", *OAR, *long.split(), *rest, "--subnet", "slash_22=1", "--quiet", "--verbose"
    )
    assert (found["slot"], found["cmd"]) == (same["slot"], same["cmd"])
    (command,) = found["cmd"]
    assert shlex.split(command)[1:] == [
        *(
            "oarsub",
            "-n",
            "x",
            "-r",
            time.strftime("%F %T", time.gmtime(found["slot"]["start"] + 3600)),
        ),
        "-l",
        "{type='kavlan'}/vlan=1+{type='subnet'}/slash_22=1+{network_address IN "
        "('alder-1.site.test','alder-2.site.test')}/nodes=2,walltime=2:00:00",
        *("-q", "default", "-t", "deploy", "./go"),
    ]
    assert (found["booked"], found["options"]["resources_wanted"]) == (
        [],
        {"grid5000": 1, "alder": 1},
    )
    start, end, counts = found["slots"][0]
    assert (end - start, counts["grid5000"]) == (7_200, counts["alder"] + counts["birch"])


def test_the_feature_flags_choose_nodes(document, run):
    assert {
        name[:3] for name in document("plan", *DEMO, "-m", "max", "--infiniband")["slot"]["nodes"]
    } == {
        "cpu",
        "mpi",
        "gpu",
    }
    for flag in ("--virtual", "--green"):
        assert "no node with" in run("plan", *DEMO, flag, exit_code=1).out


@pytest.mark.parametrize("name", ["gpu", "GPU", "gpu,debug"])
def test_p_with_a_partitions_name_is_the_partition(document, name):
    argv = ("plan", "--replay", SLURM / "22.05", "-N", "1")
    short, long = document(*argv, "-p", name), document(*argv, "--partition", name)
    assert (short["slot"], short["cmd"]) == (long["slot"], long["cmd"])
    assert short["slot"]["clusters"][0]["partitions"] in (["gpu"], ["debug"])


def test_p_with_anything_else_is_the_program(document, run):
    argv = ("plan", "--replay", SLURM / "22.05", "-N", "1")
    for flags in (("-p", "./gpu"), ("-p", "gpu --all"), ("-p", "fit"), ("--program", "gpu")):
        found = document(*argv, "-p", "gpu", *flags)
        assert found["slot"]["clusters"][0]["partitions"] == ["gpu"]
        assert re.search(rf"(\s|'){flags[1]}'?( \||$)", found["cmd"][0])
    assert "did you mean gpu?" in run(*argv, "-p", "gpus", exit_code=2).err
    assert "nope" in run(*argv, "-p", "gpu,nope", exit_code=2).err


def test_a_filter_chooses_nodes(document):
    assert document("plan", *DEMO, "-m", "max", "--filter", "node:gpu1")["slot"]["nodes"] == [
        f"gpu1{digit}" for digit in "0123"
    ]


def test_without_a_slot_the_json_says_why(run):
    printed = run("plan", *DEMO, "-N", "99", "--json", exit_code=1)
    found = json.loads(printed.out)
    assert (found["slot"], found["behind_queue"], found["cmd"]) == (None, None, [])
    assert found["cause"] in printed.err
    assert found["alternatives"][0]["changes"] == {"nodes": "38"}


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        (("-w", "1:30"), "--walltime: 1:30 is hours and minutes on OAR"),
        (
            ("-r", "bacth:2"),
            "--resources: there is no cluster, partition or node bacth; did you mean batch?",
        ),
        (("--gap", "-1"), "--gap: '-1' is not a number of seconds from 0"),
        (("--json-file", "/no/such/folder/x", "--book"), "cannot write /no/such/folder/x"),
        (("-N", "1", "-j", "two words"), "cannot be a name here"),
        (("-N", "1", "-y", "--anonymize"), "under --anonymize"),
    ],
)
def test_a_mistake_is_one_message(run, argv, words):
    printed = run("plan", *DEMO, *argv, exit_code=2)
    assert words in printed.err.splitlines()[-1]
    assert "Booked" not in printed.out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("-j $USER", "OAR would expand the $, ` or \\ in the name"),
        ("-o '--project `id`'", "OAR would expand the $, ` or \\ in the project"),
        ("-o --resource=x", "--resource=x cannot be passed on to OAR"),
        ("-o -t", "-t needs a value"),
    ],
)
def test_what_oar_would_misread_is_refused(run, text, words):
    printed = run("plan", *OAR, "-N", "1", *shlex.split(text), exit_code=2)
    assert words in printed.err.splitlines()[-1]
    assert "oarsub" not in printed.out


def test_the_gap_can_be_set(document):
    def start(*argv):
        return document("plan", *OAR, "-r", "birch-1", "-w", "10m", *argv)["slot"]["start"]

    ends = {job["name"]: job["end"] for job in document("jobs", *OAR)["jobs"]}
    assert start() - start("--gap", "0") == 60
    assert start() - 61 in ends.values()


def test_the_policy_comes_from_the_settings(document, run, tmp_path):
    (file := tmp_path / "c.toml").write_text(
        'policy_zone = "UTC"\npolicy-hours = "0-23"\n'
        'policy_days = "Mon-Sun"\npolicy_holidays = "none"'
    )
    assert document("plan", *DEMO, "-c", "--config", file)["slot"]["start"] % 86_400 == 23 * 3_600
    assert (
        "Mon-Sun 0-23 in UTC, with no holidays"
        in run("plan", *DEMO, "-c", "-w", "2h", "--config", file, exit_code=1).out
    )
    for line in (
        'policy_hours = "19-9"',
        'policy_days = "weekdays"',
        'policy_holidays = "Atlantis"',
    ):
        file.write_text(line)
        assert (
            f"c.toml: {line.split()[0]}: " in run("plan", *DEMO, "--config", file, exit_code=2).err
        )


@pytest.mark.parametrize(
    ("zone", "flags", "opens", "words"),
    [
        ("UTC", (), "19:00", "this machine's time (UTC)"),
        ("America/Chicago", (), "01:00", "this machine's time (CST)"),
        ("UTC", ("--server-tz", "America/New_York"), "00:00", "America/New_York"),
    ],
)
def test_off_hours_are_the_clusters_and_are_told(document, monkeypatch, zone, flags, opens, words):
    monkeypatch.setenv("TZ", zone)
    time.tzset()
    # A holiday in France, which counts nowhere else.
    found = document("plan", *DEMO, "-c", "-N", "1", "-s", "2027-01-01 16:00 UTC", *flags)
    assert time.strftime("%R", time.gmtime(found["slot"]["start"])) == opens
    assert f"mon-fri 09:00-19:00 in {words}, with no holidays" in " ".join(found["remarks"])


def test_grid5000_keeps_its_charter(document, tmp_path):
    with serve(oar_2("/sites/lyon/internal/oarapi")) as url:
        table = f'[clusters.g5k]\npreset = "grid5000"\nsites = ["lyon"]\nurl = "{url}"'
        (tmp_path / "c.toml").write_text(table)
        remarks = document("plan", "-c", "-N", "1", "--config", tmp_path / "c.toml")["remarks"]
    assert "in Europe/Paris, except the holidays of FR" in " ".join(remarks)


def test_plots(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("plan", *DEMO, "-N", "2", "-w", "8h", "--plots")
    pictures = {path.name: path.read_bytes()[:4] for path in tmp_path.glob("*.png")}
    assert pictures == {"funk_slots.png": b"\x89PNG", "funk_gantt.png": b"\x89PNG"}


@pytest.mark.parametrize("folder", SAVED)
def test_on_a_saved_cluster_no_slot_takes_a_core_that_a_job_still_has(folder, document, run):
    source = ("--replay", FIXTURES / folder)
    nodes = {node["name"]: node for node in document("nodes", *source)["nodes"]}
    slot = document("plan", *source, "--cores", "1", "-m", "date", "-w", "10m")["slot"]
    jobs = document("jobs", *source)
    for name in slot["nodes"]:
        assert nodes[name]["state"] not in ("down", "drained", "draining", "unknown")
        ended = [
            j for j in jobs["jobs"] if name in j["nodes"] and (j["end"] or 2**62) <= slot["start"]
        ]
        idle = (
            nodes[name]["cores_total"]
            - nodes[name]["cores_allocated"]
            + nodes[name]["cores_besteffort"]
        )
        assert idle > 0 or ended
    if "3.0.2" not in str(source):  # OAR 3 takes no bookings anyway
        booking = "plan", *source, "--cores", "1", "-w", "10m", "-y"
        assert "saved picture" in run(*booking, exit_code=2).err


def test_a_standing_reservation_of_pbs_blocks_all_its_occurrences(document):
    source = ("--replay", FIXTURES / "pbs/openpbs", "-s", "2026-12-27 00:00")
    slot = document("plan", *source, "-r", "node01", "-w", "1d")["slot"]
    assert time.strftime("%F %R", time.gmtime(slot["start"])) == "2026-12-29 21:00"


def test_slurm_users_get_a_job_with_no_guarantee(document):
    argv = ("-r", "gpu01:1", "--gpus", "a100:2", "--mem", "8G", "-p", "echo $HOME; id")
    found = document("plan", "--replay", SLURM / "22.05", *argv)
    *_, script, pipe, program, _, begin = shlex.split(found["cmd"][0])
    assert found["guaranteed"] is False
    assert (pipe, program, begin) == ("|", "sbatch", f"--begin=uts{found['slot']['start']}")
    assert {"#SBATCH --gres=gpu:a100:2", "#SBATCH --mem=8192M"} < set(script.splitlines())
    assert script.endswith("\necho $HOME; id")


@pytest.fixture
def pbs(tmp_path, monkeypatch):
    """OpenPBS with one idle node. Its pbs_rsub gives the answer asked for, and exits with 0."""

    def install(answer, listed="true"):
        kit = {
            "qstat": stand_ins.OPENPBS["qstat"] | {"-f -w -t": "true"},
            "pbsnodes": {"-av": f"echo '{IDLE_NODE}'"},
            "pbs_rsub": {"*": f'echo "$TZ $*" > {tmp_path}/sent; echo {answer}'},
            "pbs_rstat": {
                "-f": f"[ ! -s {tmp_path}/sent ] || [ -s {tmp_path}/deleted ] || {listed}"
            },
            "pbs_rdel": {"*": f'echo "$*" > {tmp_path}/deleted'},
        }
        monkeypatch.setenv("PATH", stand_ins.install(tmp_path / "bin", kit))
        monkeypatch.setenv("LOGNAME", "alice")

    return install


def listing(start, end):
    keys = f"Reserve_Owner = alice@h\nreserve_start = {start}\nreserve_end = {end}\n"
    keys += "Reserve_Name = slot\nresv_nodes = (n1:ncpus=8)"
    return f"echo 'Resv ID: R7.head\n{keys}'"


def test_pbs_confirms(pbs, document, tmp_path):
    pbs("R7.head CONFIRMED", listing(start := int(time.time()) + 9_000, start + 3_600))
    assert document("plan", "-s", start, "--book")["booked"] == ["R7.head"]
    stamp = time.strftime("%Y%m%d%H%M.%S", time.gmtime(start))
    assert (tmp_path / "sent").read_text() == (
        f"UTC -I -30 -N slot -R {stamp} -D 1:00:00 "
        "-l select=1:host=n1:ncpus=8 -l place=scatter:exclhost\n"
    )


@pytest.mark.parametrize(
    ("answer", "length", "words", "deleted"),
    [
        ("R7.head DENIED", 0, "R7.head DENIED; nothing is booked", False),
        ("R7.head UNCONFIRMED", 3_600, "UNCONFIRMED; released R7.head", True),
        ("R7.head CONFIRMED", 0, "not listed", True),
        ("R7.head CONFIRMED", 1_800, "came out shorter", True),
    ],
)
def test_a_refusal_that_exits_with_0(pbs, run, tmp_path, answer, length, words, deleted):
    start = int(time.time()) + 9_000
    pbs(answer, listing(start, start + length) if length else "true")
    assert words in run("plan", "-s", start, "-y", exit_code=3 if "UNCONF" in answer else 1).err
    assert (tmp_path / "deleted").exists() == deleted


def test_torque_gets_a_job_with_no_guarantee(document):
    found = document("plan", "--replay", FIXTURES / "pbs/torque-6", "--cores", "2", "-p", "./go $X")
    piped, _, command = found["cmd"][0].partition(" | ")
    script = shlex.split(piped)[-1]
    assert re.search(r"^#PBS -l nodes=\w+:ppn=2\n#PBS -l walltime=1:00:00$", script, re.MULTILINE)
    assert script.endswith("\n./go $X")
    assert re.fullmatch(r"qsub -a \d{12}\.\d\d", command)
    assert found["guaranteed"] is False


@pytest.mark.parametrize(("answer", "booked"), [("y\r", True), ("\r", False)])
def test_a_terminal_asks_first(answer, booked):
    with Terminal([PROGRAM, "plan", "--demo", "-N", "1", "-s", "+1d"]) as terminal:
        terminal.wait_for("Book it? [y/N]")
        assert "demo-reserve" in terminal.text
        terminal.send(answer)
        assert terminal.wait_for_exit() == 0
        assert ("Booked" in terminal.text) == booked
