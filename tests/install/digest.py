"""Whether packaging has changed since every way to install last passed.

The answer comes from a recorded digest, since a clone may have no earlier commit to compare with.
`record` writes it, and `marks` prints the pytest expression for the installs that are due.
"""

import hashlib
import json
import sys
import tomllib

from tests.support.paths import ROOT

RECORD = "tests/install/passed.sha256"
_FILES = (".gitignore", "tests/install/test_install.py")  # Hatch leaves out what git ignores


def digest(root):
    """The tools' settings in pyproject.toml do not count, except those of the build."""
    settings = tomllib.loads((root / "pyproject.toml").read_text())
    tables = settings["build-system"], settings["project"], settings["tool"].get("hatch")
    inputs = [*tables, *((root / name).read_text() for name in _FILES)]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def record(root):
    (root / RECORD).write_text(f"{digest(root)}\n")


def marks(root):
    if (root / RECORD).exists() and (root / RECORD).read_text().strip() == digest(root):
        return "install and not packaging"
    print(f"Packaging has changed. `make test-install` renews {RECORD}.", file=sys.stderr)
    return "install"


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["record"]:
            record(ROOT)
        case ["marks"]:
            print(marks(ROOT))
        case _:
            sys.exit(__doc__)
