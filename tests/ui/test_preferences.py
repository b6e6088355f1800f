"""Keys, columns, filters and themes from the settings."""

import itertools
import math

import pytest
from textual.color import Color, rgb_to_lab

from cluster_tui.model.errors import InputError
from cluster_tui.services.preferences import JOB_COLUMNS, THEMES
from cluster_tui.services.settings import load_configuration
from cluster_tui.ui.keyboard.keymap import Keymap
from cluster_tui.ui.terminal.theme import LOOKS
from tests.support.paths import SLURM
from tests.support.pilot import DEMO, dashboard

RELEASED_ACTIONS = """
all_fields cancel charts clear copy_id copy_path down edit_again editor filter first fold group help
hold last left log mark mine next_cluster next_match only_matches owners page_down page_up plan
plan_partition presets previous_cluster previous_match quit refresh release reservations resubmit
reverse right save_script saved_filters show_clusters show_jobs show_my_jobs show_nodes show_plan
show_submit show_usage sort stream submit up who zoom zoom_in book_slot show_limits
details only_failed period sort_usage shell keep_shell free_gpus take_advice
"""
# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
VISIONS = {
    "protan": ((0.152, 1.053, -0.205), (0.115, 0.786, 0.099), (-0.004, -0.048, 1.052)),
    "deutan": ((0.367, 0.861, -0.228), (0.280, 0.673, 0.047), (-0.012, 0.043, 0.969)),
    "tritan": ((1.256, -0.077, -0.179), (-0.078, 0.931, 0.148), (0.005, 0.691, 0.304)),
}


@pytest.fixture
def settings(tmp_path):
    def write(text):
        (path := tmp_path / "own.toml").write_text(text)
        return "--config", path

    return write


def test_the_names_of_actions_stay():
    assert set(Keymap().movable()) == set(RELEASED_ACTIONS.split())


async def test_a_moved_key_acts_and_is_shown_everywhere(settings):
    keys = '[keys]\nzoom = ["Ctrl-X", ","]\nshow-jobs = "é"\nquit = []\ndown = "k"\nup = "j"'
    async with dashboard(*DEMO, *settings(keys)) as user:
        assert "é Jobs" in user.lines[1]
        assert "ctrl+x , zoom" in user.lines[-1]
        assert "quit" not in user.lines[-1]
        before = user.text
        await user.press("z", "2", "q")
        assert (user.text, user.app.return_code) == (before, None)
        for key in ("ctrl+x", "comma"):
            await user.press(key)
            assert before != (before := user.text)
        await user.press("é")
        first = user.on
        await user.press("k")
        assert user.on != first
        await user.press("/", "é", "enter", "?")
        assert user.dashboard.filter_text == "é"
        assert user.line_with("Jobs: the queue").count("é ") == 1


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("qiut = 'Q'", "keys.qiut: there is no such action; did you mean quit"),
        ("quit = 'pagedwn'", 'keys.quit: "pagedwn" is not a key; did you mean pagedown'),
        ("quit = ''", "is not a key"),
        ("quit = 'Ctrl+C'", "taken by the terminal"),
        ("quit = 'z'", 'z already means "Zoom out.*give zoom another key'),
        ("cancel = 'y'", "give copy_id another key"),
        ("refresh = 'enter'", "that one is fixed"),
        ("confirm = 'enter'", "no such action"),
    ],
)
def test_a_bad_key_names_the_file_and_the_way_out(settings, line, words):
    with pytest.raises(InputError, match=f"own.toml: .*{words}"):
        Keymap.of(load_configuration(settings(f"[keys]\n{line}")[1], {}))


def test_older_settings_keep_the_keys_that_newer_actions_have(settings):
    path = settings("[keys]\nquit = '7'\ncharts = 'B'")[1]
    keys = Keymap.of(load_configuration(path, {})).movable()
    assert [keys[name].keys for name in ("quit", "charts")] == ["7", "B"]
    assert [keys[name].keys for name in ("show_limits", "book_slot")] == ["", ""]


async def test_chosen_columns_are_shown_and_sorted_by(settings):
    argv = ("--replay", SLURM / "22.05", *settings("job_columns = 'User, id qos,Priority'"))
    async with dashboard(*argv) as user:
        await user.press("2", "s", "s")
        assert user.line_with("QOS").split()[:4] == ["USER▲", "ID", "QOS", "PRIORITY"]


def test_every_column_shows_the_jobs_own_value(settings, run, document):
    job = document("jobs", "--replay", SLURM / "22.05", "--filter", "name:qos-second")["jobs"][0]
    cells = {}
    for column in JOB_COLUMNS:
        argv = ("--filter", f"id:^{job['id']}$", *settings(f"job_columns = ['{column}']"))
        cells[column] = run("jobs", "--replay", SLURM / "22.05", *argv).out.split("\n")[1].strip()
    for column in ("id", "name", "user", "account", "partition", "state", "group", "qos"):
        assert cells[column] == job[column]
    assert cells["priority"].isdigit()
    assert cells["submitted"].endswith(f":{job['submit'] // 60 % 60:02}")


def test_saved_filters_of_the_site_and_the_user(settings, tmp_path, document, run):
    (tmp_path / "site/config.toml").write_text("[filters]\nGPU-jobs = 'gpu:.'\nwaiting = 'name:x'")
    argv = (*DEMO, *settings("[filters]\nwaiting = 'state:pending  partition:gpu'"))
    for name, text in (("gpu-jobs", "gpu:."), ("Waiting", "state:pending partition:gpu")):
        found = document("jobs", *argv, "--filter", f"saved:{name}")["jobs"]
        assert found == document("jobs", *argv, "--filter", text)["jobs"] != []
    assert "did you mean waiting" in run("jobs", *argv, "--filter", "saved:wating", exit_code=2).err


async def test_a_saved_filter_is_picked_from_a_list(settings):
    saved = settings("[filters]\nfree = 'free:gpus'\nwaiting = 'state:pending partition:gpu'")
    async with dashboard(*DEMO, *saved) as user:
        await user.press("2", "F", "down", "enter")
        assert user.dashboard.filter_text == "state:pending partition:gpu"
        assert "WHERE OR WHY" in user.text


async def test_without_saved_filters_the_page_tells_how_to_keep_this_one():
    async with dashboard(*DEMO, "--filter", r"name:a\d") as user:
        await user.press("F")
        assert user.line_with("mine = ").strip() == r'mine = "name:a\\d"'


async def test_a_theme_from_the_settings_and_from_the_palette(settings):
    def free_core():
        found = (s for strip in user.strips for s in strip if s.text.startswith("..."))
        return next(found).style.color.get_truecolor()

    assert set(LOOKS) == set(THEMES) - {"auto"}
    async with dashboard(*DEMO, *settings("theme = 'Colour-blind'")) as user:
        assert free_core() == LOOKS["colorblind"].shades.ansi_colors[2]
        for name in ("dark", "light"):
            await user.press("ctrl+p", *f"Theme: {name}")
            await user.wait_for(f'theme = "{name}"')
            await user.wait_for(lambda: "Key: " not in user.text)
            await user.press("enter")
            await user.wait_for(lambda: "cpu01" in user.text and "Theme" not in user.text)
            assert free_core() == LOOKS[name].shades.ansi_colors[2]


def least_difference(theme):
    """Among bad, free, waiting and allocated, as CIE76 tells it."""

    def seen(color, matrix):
        linear = [(value / 255) ** 2.2 for value in color]
        mixed = (sum(map(math.prod, zip(row, linear, strict=True))) for row in matrix)
        return rgb_to_lab(Color(*(round(255 * min(1, max(0, x)) ** (1 / 2.2)) for x in mixed)))

    colors = [LOOKS[theme].shades.ansi_colors[number] for number in (1, 2, 3, 4)]
    return min(
        math.dist(seen(one, matrix), seen(other, matrix))
        for matrix in VISIONS.values()
        for one, other in itertools.combinations(colors, 2)
    )


@pytest.mark.parametrize(("safe", "usual"), [("colorblind", "dark"), ("colorblind-light", "light")])
def test_the_states_differ_to_the_colour_blind(safe, usual):
    assert least_difference(safe) > 20 > least_difference(usual)
