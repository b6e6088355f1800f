"""The help lists no symbol of another scheduler."""

import pytest

from tests.support.clusters import Scripted, node
from tests.support.pilot import dashboard


@pytest.mark.parametrize("cores", [0, 2])
async def test_besteffort_is_explained_only_where_it_runs(cores):
    source = Scripted([node(allocated=2, cores_besteffort=cores)]).source()
    async with dashboard(source=source, size=(160, 200)) as user:
        await user.press("?")
        await user.wait_for("Symbols")
        assert ("besteffort" in user.text) == bool(cores)
