"""Which changes make CI try every way to install."""

import shutil

import pytest

from tests.install.digest import marks, record
from tests.support.paths import ROOT

ONE, ALL = "install and not packaging", "install"


@pytest.fixture
def clone(tmp_path):
    (tmp_path / "tests/install").mkdir(parents=True)
    for name in ("pyproject.toml", ".gitignore", "tests/install/test_install.py"):
        shutil.copy(ROOT / name, tmp_path / name)
    return tmp_path


def test_all_are_due_until_they_have_passed(clone):
    assert marks(clone) == ALL
    record(clone)
    assert marks(clone) == ONE


@pytest.mark.parametrize(
    ("name", "old", "new", "due"),
    [
        ("pyproject.toml", "\ndependencies = [", '\ndependencies = ["numpy",', ALL),
        ("pyproject.toml", '"hatchling"', '"hatchling<2"', ALL),
        ("pyproject.toml", "[tool.ruff]", '[tool.hatch.build]\nexclude = ["*"]\n[tool.ruff]', ALL),
        (".gitignore", "dist/", "*.j2", ALL),
        ("pyproject.toml", "line-length = ", "line-length = 1", ONE),
    ],
)
def test_only_what_goes_into_a_build_counts(clone, name, old, new, due):
    record(clone)
    text = (clone / name).read_text()
    assert old in text
    (clone / name).write_text(text.replace(old, new))
    assert marks(clone) == due
