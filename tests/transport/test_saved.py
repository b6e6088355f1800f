import gzip

import pytest

from cluster_tui.model.command import Command
from cluster_tui.model.errors import InputError, MissingError
from cluster_tui.transport.saved import SavedFolder

ASK = Command((), "reply.txt")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("reply.txt", b"a\nb\n"),
        ("Reply.TXT", b"\xef\xbb\xbfa\r\nb\r\n"),
        ("reply.txt.gz", gzip.compress(b"a\nb\n", mtime=0)),
    ],
)
async def test_files_as_people_save_them(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert list(await SavedFolder(tmp_path)(ASK)) == ["a\n", "b\n"]


async def test_a_missing_file(tmp_path):
    with pytest.raises(MissingError, match=r"no reply\.txt"):
        await SavedFolder(tmp_path)(ASK)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"plain", "Not a gzipped file"),
        (gzip.compress(b"a\n" * 99, mtime=0)[:-9], "ended before"),
        (gzip.compress(b"a" * 10**6, mtime=0), "more than 1,000 bytes"),
    ],
    ids=["not gzip", "cut", "too large"],
)
async def test_a_damaged_file_is_named(tmp_path, content, words):
    (tmp_path / "reply.txt.gz").write_bytes(content)
    with pytest.raises(InputError, match=f"reply.txt.gz.*{words}"):
        list(await SavedFolder(tmp_path, max_reply=1000)(ASK))
