import os

import pytest

from cluster_tui.transport.files import LocalFiles, ShellFiles
from cluster_tui.transport.local import LocalRunner

READERS = pytest.mark.parametrize("files", [LocalFiles(), ShellFiles(LocalRunner(20))])


@READERS
async def test_the_end_of_ten_gigabytes(files, tmp_path):
    with (path := tmp_path / "it's $(big) é.log").open("wb") as file:
        file.seek(10**10)
        file.write(b"\xffthe\rend")
    whole = b"\xffthe\rend", 10**10, 10**10 + 8, 0, path.stat().st_ino, int(path.stat().st_mtime)
    assert await files.read(str(path), -8, 100) == whole
    assert (await files.read(str(path), 10**10 + 1, 3)).data == b"the"
    assert (await files.read(str(path), 10**11, 3)).data == b""


@READERS
@pytest.mark.parametrize(
    ("name", "words"),
    [("none/log", "No such file"), ("", "a directory"), ("pipe", "not a regular")],
)
async def test_what_is_no_log(files, name, words, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match=words):
        await files.read(str(tmp_path / name), 0, 10)
