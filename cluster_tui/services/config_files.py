"""Where the user's and the site's files are, and reading them as people save them."""

import tomllib
from pathlib import Path
from typing import Any

from platformdirs import user_config_path

from cluster_tui.model.errors import InputError

SITE_FOLDER = Path("/etc/cluster-tui")
MAX_FILE_SIZE = 2**20
Values = dict[str, Any]


def config_folders() -> tuple[Path, Path]:
    """Returns the user's folder and the site's."""
    return user_config_path("cluster-tui"), SITE_FOLDER


def read_table(path: Path, *, required: bool = True) -> Values:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_SIZE + 1)
        if len(text) > MAX_FILE_SIZE:
            raise InputError(
                f"{path} is over {MAX_FILE_SIZE:,} characters: too long to be settings"
            )
        return with_plain_keys(tomllib.loads(text), f"{path}: ")
    except OSError as error:
        if required or not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        return {}
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error


def with_plain_keys(table: Values, where: str) -> Values:
    """Returns the table with its keys in lower case, and with _ for each -."""
    found = {}
    for key, value in table.items():
        if (name := key.lower().replace("-", "_")) in found:
            raise InputError(f"{where}{name} is set twice")
        found[name] = value
    return found
