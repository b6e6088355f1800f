import json
import tomllib

import pytest

from tests.support import stand_ins
from tests.support.paths import SLURM


@pytest.fixture
def checkup(run):
    def checkup(*argv, exit_code=0):
        found = json.loads(run("doctor", "--json", *argv, exit_code=exit_code).out)
        return {check["subject"]: check for check in found["checks"]}, found["queries"]

    return checkup


@pytest.fixture
def slurm_where(tmp_path, monkeypatch):
    def install(**answers):
        own = {key.replace("_", " "): code for key, code in answers.items()}
        kit = {
            words: next((code for end, code in own.items() if words.endswith(end)), usual)
            for words, usual in stand_ins.SLURM["scontrol"].items()
        }
        monkeypatch.setenv("PATH", stand_ins.install(tmp_path / "bin", {"scontrol": kit}))

    return install


def test_what_was_found_and_what_each_query_costs(slurm_where, checkup):
    slurm_where(show_node=f"sleep 0.2; cat {SLURM}/small-17.11/scontrol-node.txt")
    checks, queries = checkup("--interval", "2")
    assert (checks["Slurm"]["text"], checks["PBS"]["text"][:3]) == ("found", "no:")
    assert checks["Scheduler"]["text"] == "Slurm 17.11.13-2"
    nodes = next(query for query in queries if query["part"] == "nodes")
    assert (nodes["commands"], nodes["records"]) == (["scontrol -a -d -o show node"], 4)
    assert nodes["every"] >= 15 * nodes["seconds"] >= 3
    assert checks["Accounts"]["text"].endswith("keeps no accounts")


@pytest.mark.parametrize(
    ("answer", "words", "fix"),
    [
        ("echo Unable to contact slurm controller >&2; exit 1", "Unable to contact", "yourself"),
        ("exec sleep 30", "no answer in 1 s", "--timeout 3"),
        ("echo '<html>'", "not a list of nodes", "capture DIR"),
    ],
)
def test_a_fault_comes_with_its_fix(slurm_where, checkup, answer, words, fix):
    slurm_where(show_node=answer)
    nodes = checkup("--timeout", "1", exit_code=3)[0]["Nodes"]
    assert (nodes["status"], words in nodes["text"], fix in nodes["fix"]) == ("fault", True, True)


def test_without_a_scheduler(tmp_path, monkeypatch, run):
    monkeypatch.setenv("PATH", stand_ins.install(tmp_path / "bin"))
    monkeypatch.setenv("COLUMNS", "200")
    printed = run("doctor", exit_code=3).out
    assert "scontrol is not on the PATH" in printed
    assert "--ssh HOST" in printed
    assert " 1 fault" in printed.splitlines()[-1]


def test_what_the_site_hides(slurm_where, checkup):
    slurm_where(
        show_config="echo SLURM_VERSION = 17.11.13; echo 'PrivateData = jobs,nodes'",
        show_node="echo 'slurm_load_node error: Access/permission denied' >&2; exit 1",
    )
    checks, _ = checkup()
    assert "PrivateData" in checks["Nodes"]["text"]
    assert checks["Hidden"]["text"].startswith("other users' jobs.")


def test_each_setting_names_where_it_comes_from(tmp_path, monkeypatch, run):
    (site := tmp_path / "site/config.toml").write_text("min_interval = 45\nread_only = true")
    (own := tmp_path / "own.toml").write_text("min_interval = 1\n[filters]\nbig = 'free:gpus'")
    monkeypatch.setenv("CLUSTER_TUI_THEME", "light")
    found = json.loads(run("doctor", "--demo", "--json", "--config", own, "--timeout", "9").out)
    assert {check["text"] for check in found["checks"] if check["subject"] == "Set"} == {
        f"min_interval = 45: the site's file overrules 1 of {own}",
        f"read_only = true, by {site}",
        f"filters.big = free:gpus, by {own}",
        "theme = light, by CLUSTER_TUI_THEME",
        "timeout = 9, by --timeout",
    }


def test_all_damaged_files_are_named_at_once(tmp_path, checkup):
    folder = tmp_path / "config/cluster-tui"
    for name, text in {
        "config.toml": "[keys]\nqiut = 'Q'",
        "presets/fit.toml": "cores = 'many'",
        "templates/slurm.sh.j2": "echo ${#a[@]}\n{% block %}",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (tmp_path / "state").touch()
    checks, _ = checkup("--demo", exit_code=2)
    assert checks["Settings"]["text"].endswith(
        "keys.qiut: there is no such action; did you mean quit?"
    )
    assert "fit.toml: cores" in checks["Preset"]["text"]
    assert "slurm.sh.j2, line 2" in checks["Template"]["text"]
    assert "XDG_STATE_HOME" in checks["Records"]["fix"]


def test_the_listed_keys_are_valid_settings(tmp_path, run):
    (path := tmp_path / "keys.toml").write_text(listed := run("doctor", "--keys").out)
    assert tomllib.loads(listed)["keys"]["cancel"] == ["x", "delete"]
    assert run("doctor", "--keys", "--config", path).out == listed


def test_a_damaged_saved_reply_is_bad_input(tmp_path, checkup):
    (tmp_path / "scontrol-node.txt").write_text("<html>")
    assert checkup("--replay", tmp_path, exit_code=2)[0]["Nodes"]["fix"] == "Save that reply again."


def test_a_login_in_a_url_is_not_printed(tmp_path, run):
    (path := tmp_path / "own.toml").write_text(
        "[clusters.a]\nurl = 'http://maya:s3/cret@127.0.0.1'"
    )
    printed = "".join(run("doctor", "--config", path, exit_code=2))
    assert "127.0.0.1" in printed
    assert "cret" not in printed
