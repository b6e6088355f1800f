import pytest

from cluster_tui.model.errors import InputError
from cluster_tui.services.settings import Place, Settings, load_configuration


def load_settings(file, flags):
    return load_configuration(file, flags).settings()


@pytest.fixture
def own(tmp_path):
    path = tmp_path / "config" / "cluster-tui" / "config.toml"
    path.parent.mkdir(parents=True)
    return path


def test_none_is_required():
    assert load_settings(None, {}) == Settings(interval=30, min_interval=5, timeout=60)


def test_each_level_overrides_the_one_below(tmp_path, own, monkeypatch):
    (tmp_path / "site/config.toml").write_text("interval = 40\ntimeout = 41")
    assert load_settings(None, {}).interval == 40
    own.write_text("interval = 50")
    assert load_settings(None, {}).interval == 50
    monkeypatch.setenv("CLUSTER_TUI_INTERVAL", "60")
    assert load_settings(None, {}).interval == 60
    assert load_settings(None, {"interval": "70"}) == Settings(70, 5, 41)


def test_nothing_lowers_the_sites_minimum(tmp_path, own, monkeypatch):
    (tmp_path / "site/config.toml").write_text("min_interval = 45")
    own.write_text("min_interval = 1")
    monkeypatch.setenv("CLUSTER_TUI_MIN_INTERVAL", "1")
    assert load_settings(own, {"interval": "2"}) == Settings(45, 45, 60)


def test_without_a_sites_minimum_a_short_interval_stands():
    assert load_settings(None, {"interval": "2"}).interval == 2


def test_a_file_as_people_save_it(own):
    own.write_bytes(b'\xef\xbb\xbf# mine\r\n\r\nInterval = "45"\r\nmin-interval = 7.5\r\n')
    assert load_settings(None, {}) == Settings(45, 7.5, 60)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"intervall = 3", "intervall is not a setting; did you mean interval"),
        (b"interval = 0", "interval: '0' is not a number of seconds"),
        (b"interval = true", "not a number of seconds"),
        (b"interval = nan", "not a number of seconds"),
        (b"interval = 9\nINTERVAL = 8", "set twice"),
        (b"theme = 'drak'", "theme: drak is not a theme; did you mean dark"),
        (b"job_colums = 'id'", "did you mean job_columns"),
        (b"job_columns = ['id', 'usr']", "job_columns: usr is not a column; did you mean user"),
        (b"job_columns = []", "name at least one"),
        (b"login = 'netcr'", "did you mean netrc"),
        (b"keys = 'vim'", r"keys: this must be a table"),
        (b"[keys]\nquit = true", "keys.quit: write a text in quotes"),
        (b"[filters]\nbig = 'cpu['", "filters.big: "),
        (b"[filters]\nbig = 'usr:a'", "filters.big: usr: is not a field; did you mean user:"),
        (b"[filters]\na = 'saved:a'", "cannot hold another"),
        (b"[clusters.a]\ntheme = 'dark'", "holds for all clusters"),
        (b"[filters]\nTheme = 'light'", "filters.theme: this is a setting; move it above"),
        (b"interval = 30s", r"not valid TOML.*line 1"),
        ("interval = 9".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_mistake_names_the_file_and_the_cause(own, content, words):
    own.write_bytes(content)
    with pytest.raises(InputError, match=f"config.toml.*{words}"):
        load_settings(None, {})


def test_a_named_file_must_exist(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        load_settings(tmp_path / "absent.toml", {})


def test_a_users_table_is_laid_over_the_sites(tmp_path, own, monkeypatch):
    tables = "[clusters.a]\nssh = 'a'\nmin_interval = 60\n[clusters.b]\nssh = 'b'\ntimeout = 7"
    (tmp_path / "site/config.toml").write_text(tables)
    own.write_text("[clusters.a]\ninterval = 2\n[clusters.b]\ndemo = true")
    monkeypatch.setenv("CLUSTER_TUI_MIN_INTERVAL", "1")
    found = load_configuration(None, {})
    assert (found.place("a"), found.settings("a")) == (Place(ssh="a"), Settings(60, 60))
    assert (found.place("b"), found.settings("b")) == (Place(demo=True), Settings(30, 1, 7))
