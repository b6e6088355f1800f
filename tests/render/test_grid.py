import pytest

from cluster_tui.model.node import Gpus, NodeState, Partition
from cluster_tui.model.units import GIB
from cluster_tui.render.grid.owners import Owners
from cluster_tui.render.grid.sheet import Grid, GridOptions, Zoom
from cluster_tui.render.layout.line import width_of
from cluster_tui.render.layout.sheet import Spot
from tests.support.clusters import job, node, saved, selection, snapshot, text_of


def grid(picture, width=79, **options):
    return Grid(selection(picture), GridOptions(**options), width)


def body(picture, **options):
    return text_of(grid(picture, **options)).splitlines()[1:]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({}, "64G ........"),
        ({"load": 9}, "64G ........"),
        ({"allocated": 4, "load": 2.5}, "64G ...._OOO"),
        ({"allocated": 4, "load": 6}, "64G ....OOOO"),
        ({"allocated": 4, "load": 6.01}, "64G ....!!!!"),
        ({"allocated": 4, "load": None}, "64G ....????"),
        ({"allocated": 1, "load": 1, "memory_allocated": 64 * GIB}, "0G -------O"),
        ({"allocated": 2, "memory_allocated": None}, "? ......__"),
        ({"allocated": 2, "state": NodeState.DRAINING}, "- ------__ DRAINING"),
        ({"allocated": 8, "state": NodeState.MAINTENANCE}, "- ________ MAINTENANCE"),
        ({"allocated": 2, "planned": True}, "64G ......__ PLANNED"),
        ({"state": NodeState.STANDBY}, "64G ........ STANDBY"),
        ({"state": NodeState.DRAINED, "reason": "bad DIMM"}, "- DRAINED bad DIMM"),
        ({"state": NodeState.PLANNED}, "- PLANNED"),
        ({"allocated": 1, "gpus": (Gpus("", 4, 1, 1),)}, "64G ......._ **%G"),
        ({"allocated": 8, "gpus": (Gpus("", 2, 1),)}, "64G ________ -G"),
        ({"allocated": 1, "gpus": (Gpus("", 2),), "gpu_use_known": False}, "64G ......._ ??"),
    ],
)
def test_symbols(fields, words):
    (line,) = body(snapshot([node(**fields)]))
    assert line.split() == ["n1", *words.split()]


def test_a_256_core_node_fits_80_columns():
    lines = body(snapshot([node("fat001", 256, 56, load=56, gpus=(Gpus("h100", 8, 2),))]))
    assert max(map(len, lines)) <= 79
    assert [sum(line[14:].count(symbol) for line in lines) for symbol in ".O*G"] == [200, 56, 6, 2]


def test_a_state_word_goes_below_rather_than_cost_a_column():
    nodes = [node(f"cpu{i:02}", 24, 24) for i in range(8)]
    nodes[0] = nodes[0]._replace(state=NodeState.DRAINING)
    lines = body(snapshot(nodes))
    assert len(lines) == 5
    assert lines[0].count("_") == 48
    assert lines[1].split()[0] == "DRAINING"


def test_a_cap_is_the_partitions_alone_and_counts_its_own_jobs():
    partitions = (Partition("debug", max_cores_per_node=4), Partition("main"))
    jobs = [job("1", on="n1", cores=3, partitions=("debug",)), job("2", on="n1", cores=2)]
    picture = snapshot(
        [node(cores=12, allocated=5, partitions=("debug", "main"))], jobs, partitions=partitions
    )
    debug, debug_node, _, main, main_node = text_of(grid(picture)).splitlines()
    assert "12 cores (max 4 here)" in debug
    assert "1 of 12 cores free" in debug
    assert debug_node.endswith("------._____")
    assert "7 of 12 cores free" in main
    assert main_node.endswith("......._____")


def test_nothing_is_free_in_a_closed_partition():
    header, line = text_of(
        grid(snapshot([node()], partitions=(Partition("main", state="down"),)))
    ).splitlines()
    assert "main DOWN" in header
    assert line.endswith("--------")


def test_a_node_in_no_partition_is_shown_but_not_free():
    assert "no partition" in text_of(grid(saved("22.05-private")))
    assert body(snapshot([node(partitions=())]))[0].endswith("--------")


def test_only_the_default_partition_is_bold():
    names = {"batch", "debug", "gpu", "long", "private"}
    segments = [segment for line in grid(saved("22.05")).lines() for segment in line]
    assert {text for text, style, _ in segments if text in names and style.bold} == {"batch"}


@pytest.mark.parametrize(("width", "columns"), [(40, 1), (80, 3), (160, 7), (250, 11)])
def test_columns_fill_the_width(width, columns):
    assert grid(snapshot([node(f"n{i:02}") for i in range(99)]), width).columns(0) == columns


@pytest.mark.parametrize("zoom", Zoom)
@pytest.mark.parametrize("folder", ["26.05", "26.05-states", "cases/cloud-power-save"])
def test_at_any_width_all_fits_and_each_node_can_be_reached(folder, zoom):
    picture = saved(folder)
    for width in (19, 40, 79, 80, 111, 249):
        for owners in (None, Owners(picture)):
            sheet = grid(picture, width, zoom=zoom, owners=owners)
            assert max(map(width_of, sheet.lines())) <= width
            spots = [Spot(r, c) for r in range(len(sheet.tops)) for c in range(sheet.columns(r))]
            assert [sheet.find(sheet.subject(spot)) for spot in spots] == spots
            assert {sheet.subject(spot).name for spot in spots} == set(picture.node_by_name)


def test_bars_never_round_the_last_free_core_away():
    lines = body(snapshot([node("a", 128, 127), node("b", 128, 1)]), width=20, zoom=Zoom.BARS)
    assert lines == [" a ■■■■■■■·   1", " b ■······· 127"]


def test_the_map_is_one_cell_a_node():
    nodes = [node(f"n{i}", allocated=used) for i, used in enumerate((0, 1, 4, 7, 8))]
    assert body(snapshot([*nodes, node("n5", state=NodeState.DOWN)]), zoom=Zoom.MAP) == [
        " n0 .▂▃▅▇X"
    ]


def test_owners_letter_cores_and_gpus():
    jobs = [job("1", "maya", "n1", cores=3, gpus=1), job("2", "max", "n1", cores=2)]
    picture = snapshot([node(allocated=6, gpus=(Gpus("", 2, 1),))], jobs)
    assert body(picture, owners=Owners(picture))[0].split()[2:] == ["..mmmMM?", "*m"]


def test_owners_keep_their_letters_and_never_share_one():
    before = Owners(snapshot(jobs=[job("1", "maya", "n1")]))
    crowd = [job(str(i), f"m{i}", "n1", cores=2) for i in range(2, 60)]
    after = Owners(snapshot(jobs=[*crowd, job("1", "maya", "n1")]), before)
    assert after.symbols["maya"].char == "m"
    assert len({symbol.char for symbol in after.symbols.values()}) == 59


def test_a_grid_is_the_same_whichever_came_before():
    picture, newer = saved("22.05"), snapshot([node("c1")])
    cases = [
        (selection(picture), GridOptions(), 79),
        (selection(picture), GridOptions(Zoom.MAP), 40),
        (selection(picture, "gpu"), GridOptions(only_matches=True), 79),
        (selection(picture, partitions=("gpu",)), GridOptions(Zoom.BARS), 79),
        (selection(newer), GridOptions(), 79),
    ]
    for earlier in cases:
        for case in cases:
            assert text_of(Grid(*case, Grid(*earlier))) == text_of(Grid(*case))
