"""All or nothing, on two sites."""

import asyncio
import json
import threading
import time
from contextlib import ExitStack

import pytest

from cluster_tui.model.cluster_queries import POLL
from cluster_tui.model.errors import RefusedError
from cluster_tui.planning.plan import plans
from cluster_tui.planning.typed_request import TypedRequest
from cluster_tui.services.booking import book
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.places import open_sources
from cluster_tui.services.planner import Planner, calendars_for, now_and_lead
from cluster_tui.services.proposal import SlotLostError, propose
from cluster_tui.services.settings import Place, load_configuration
from tests.support.oar_server import Bookable, serve
from tests.support.pilot import dashboard

BOTH = ("plan", "-r", "lyon:2,nancy:1", "-s", "+2h")


@pytest.fixture
def sites(tmp_path, monkeypatch):
    servers = {"lyon": Bookable(), "nancy": Bookable()}
    (folder := tmp_path / "config/cluster-tui").mkdir(parents=True)
    monkeypatch.setenv("CLUSTER_TUI_USERNAME", "alice")
    with ExitStack() as stack:
        tables = (
            f'[clusters.{n}]\nurl = "{stack.enter_context(serve(s))}"\n' for n, s in servers.items()
        )
        (folder / "config.toml").write_text("".join(tables))
        yield tuple(servers.values())


def test_it_books_lists_and_cancels(sites, run, document):
    found = document(*BOTH, "--book")
    assert found["booked"] == ["2", "2"]
    assert [job["start_time"] for site in sites for job in site.jobs.values()] == [
        found["slot"]["start"]
    ] * 2
    listed = document("plan", "--list")["reservations"]
    assert [(each["cluster"], len(each["nodes"])) for each in listed] == [("lyon", 2), ("nancy", 1)]

    assert "add -y" in run("plan", "--cancel", "lyon:2", exit_code=2).err
    assert "lyon:2, nancy:2" in run("plan", "--cancel", "2", "-y", exit_code=2).err
    assert "not a reservation of yours" in run("plan", "--cancel", "7", "-y", exit_code=2).err
    run("plan", "--cancel", "lyon:2", "-y")
    assert [len(site.jobs) for site in sites] == [0, 1]


@pytest.mark.parametrize("flags", [(), ("--json", "-y"), ("--json-file", "out.json", "-y")])
def test_without_consent_nothing_is_sent(sites, run, flags, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(*BOTH, *flags)
    assert [site.posted for site in sites] == [[], []]


def test_one_refusal_releases_the_rest(sites, run):
    lyon, nancy = sites
    nancy.refusal = "Reservation not valid --> KO (This reservation cannot run)"
    printed = run(*BOTH, "--book", "--json", exit_code=1)
    assert f"nancy: {nancy.refusal}; released 2 on lyon, so nothing is booked" in printed.err
    assert json.loads(printed.out)["booked"] == []
    assert (len(lyon.posted), len(nancy.posted), lyon.jobs) == (1, 1, {})


def test_what_cannot_be_released_is_named(sites, run):
    sites[0].keeps, sites[1].refusal = True, "KO"
    printed = run(*BOTH, "-y", exit_code=3)
    assert "STILL BOOKED: 2 on lyon (Error: not yours)" in printed.err
    assert "nothing is booked" not in printed.err


def test_a_booking_whose_reply_is_lost_is_found_and_released_but_no_other(sites, run):
    lyon, nancy = sites
    older = nancy.reserve(["birch-1.site.test"], int(time.time()) + 99_999, 60)
    nancy.reply = 504, "<html>Gateway Time-out</html>"
    run(*BOTH, "-y", exit_code=3)
    assert (lyon.jobs, list(nancy.jobs), len(nancy.posted)) == ({}, [older], 1)


def test_after_a_time_out_it_does_not_say_that_nothing_is_booked(sites, run):
    nancy = sites[1]
    nancy.post = lambda _: (504, "<html>Gateway Time-out</html>")
    printed = run(*BOTH, "-y", exit_code=3)
    assert "released 2 on lyon; that order may still be carried out" in printed.err


def test_a_refusal_leaves_the_same_slot_of_another_session_alone(sites, run):
    lyon, post = sites[0], sites[0].post

    def too_late(body):
        post(body)
        return 400, {"message": "KO"}

    lyon.post = too_late
    assert "nothing is booked" in run(*BOTH, "-y", exit_code=1).err
    assert len(lyon.jobs) == 1


def test_a_release_is_checked_whoever_is_listed_as_the_owner(sites, run, monkeypatch):
    monkeypatch.setenv("CLUSTER_TUI_USERNAME", "Alice@realm")
    sites[0].keeps, sites[1].refusal = True, "KO"
    assert "STILL BOOKED: 2 on lyon" in run(*BOTH, "-y", exit_code=3).err


def test_a_cluster_that_is_down_cannot_be_asked_for(sites, run, document, tmp_path):
    with (
        serve(lambda *_: (500, {})) as url,
        (tmp_path / "config/cluster-tui/config.toml").open("a") as file,
    ):
        print(f'[clusters.lille]\nurl = "{url}"', file=file, flush=True)
        assert "lille has not answered" in run("plan", "-r", "lille:1", exit_code=3).err
        printed = run("plan", "--list").err
        assert "no reservations on lyon, nancy" in printed
        assert "your reservations on lille are not known" in printed
        assert "it may be on lille" in run("plan", "--cancel", "7", "-y", exit_code=3).err
        assert "that answered" in run("plan", "--cancel", "lyon:7", "-y", exit_code=2).err
        assert "lille: nodes: HTTP 500" in document("plan", "-b", "lille")["notices"][0]


async def test_the_dashboard_does_not_say_that_a_silent_cluster_has_no_reservations():
    with serve(lambda *_: (500, {})) as url:
        async with dashboard("--url", url) as user:
            await user.press("4", "b")
            await user.wait_for("no answer has come")
            assert "None." not in user.text


def test_a_wrong_zone_shows_when_it_is_read_back(sites, run):
    printed = run(*BOTH, "-y", "--server-tz", "Asia/Tokyo", exit_code=1)
    assert "time zone" in printed.err
    assert [site.jobs for site in sites] == [{}, {}]


def test_a_zone_that_cannot_be_told_is_asked_for(run, monkeypatch):
    monkeypatch.setenv("CLUSTER_TUI_USERNAME", "alice")
    with serve(server := Bookable(zone="Asia/Kolkata")) as url:
        assert "--server-tz" in run("plan", "--url", url, "-N", "1", "-y", exit_code=2).err
        assert server.posted == []
        run("plan", "--url", url, "-N", "1", "-y", "--server-tz", "Asia/Kolkata")
        assert len(server.jobs) == 1


async def proposed():
    planners = []
    for source in open_sources(load_configuration(None, {}), Place(), (), None):
        await (cluster := Cluster(source)).collect(POLL, POLL)
        planners.append(await Planner.open(cluster))
    request = TypedRequest(resources="lyon:2,nancy:1", start="+2h").request(*now_and_lead(planners))
    return await propose(
        planners, next(plans(calendars_for(planners, request), request)).slot, request.details
    )


async def test_the_slot_is_checked_again_before_anything_is_sent(sites):
    proposal = await proposed()
    sites[1].reserve(proposal.slot.nodes[-1:], proposal.slot.end + 59, 60, owner="bob")
    with pytest.raises(SlotLostError, match="nancy: no longer free: alder-1"):
        await book(proposal)
    assert [site.posted for site in sites] == [[], []]


async def test_a_slot_does_not_slip_out_of_its_window(sites):
    proposal = await proposed()
    slipped = proposal.slot._replace(latest=proposal.slot.start - 1)
    with pytest.raises(SlotLostError, match="has passed"):
        await book(proposal._replace(slot=slipped))


async def test_the_dashboard_offers_the_next_slot_if_one_has_gone(sites):
    lyon = sites[0]
    async with dashboard("--cluster", "lyon") as user:
        await user.press("4", "enter")
        await user.wait_for("'alder-1.site.test'")
        lyon.reserve(["alder-1.site.test"], int(time.time()), 9_000, owner="bob")
        await user.press("y")
        await user.wait_for("This is the next slot")
        assert ("'alder-2.site.test'" in user.text, lyon.posted) == (True, [])

        answer = threading.Event()
        lyon.on_post = answer.wait
        try:
            await user.press("y", "q", "ctrl+c", "escape")
            assert user.app.return_code is None
        finally:
            answer.set()
        await user.wait_for("Booked")


async def test_an_interruption_releases_even_what_was_on_its_way(sites):
    booking, loop = asyncio.create_task(book(await proposed())), asyncio.get_running_loop()
    cancelled = threading.Event()

    def interrupt():
        loop.call_soon_threadsafe(lambda: (booking.cancel(), cancelled.set()))
        cancelled.wait()

    delete = sites[0].delete
    sites[0].delete = lambda number: interrupt() or delete(number)  # and again during the release
    sites[1].on_post = interrupt
    with pytest.raises(RefusedError, match="interrupted; released 2 on lyon, 2 on nancy"):
        await booking
    assert [site.jobs for site in sites] == [{}, {}]


def test_a_start_that_oar_suggests_names_its_zone(sites, run):
    sites[0].refusal = "KO (This reservation could run at 2027-01-04 15:52:47)"
    printed = run(*BOTH, "--book", "--server-tz", "Asia/Tokyo", exit_code=1)
    assert "15:52:47 JST)" in printed.err
