"""The dashboard under Textual's pilot."""

import asyncio
import re
from contextlib import asynccontextmanager

from textual import events

from cluster_tui.cli.dashboard import Launch, feeds_of
from cluster_tui.cli.flags.parsing import parse_arguments
from cluster_tui.cli.wiring import chosen_sources
from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.ui.keyboard.table import Scope
from tests.support.paths import DEMO_TIME

DEMO = ("--demo", "--now", DEMO_TIME)


class User:
    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.dashboard = pilot.app.main.dashboard

    @property
    def strips(self):
        return self.app.screen._compositor.render_strips()

    @property
    def lines(self):
        return [strip.text.rstrip() for strip in self.strips]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def on(self):
        """The name of what the cursor is on."""
        return self.dashboard.view.viewport.subject.name

    def line_with(self, words):
        assert words in self.text
        return next(line for line in self.lines if words in line)

    async def press(self, *keys):
        """The pilot rests after each key; letters for a form go in one burst."""
        for key in keys:
            if len(key) == 1 and self.app.main.scope in (Scope.FORM, Scope.JOB_FORM, Scope.PROMPT):
                self.app.post_message(events.Key(key, key))
            else:
                await self.pilot.press(key)
        await self.pilot.pause()

    async def filter(self, text):
        await self.press("/", *text, "enter")

    async def wait_for(self, condition):
        """A text on the screen, or a function."""
        holds = condition if callable(condition) else lambda: condition in self.text
        try:
            async with asyncio.timeout(20):
                while not holds():
                    await self.pilot.pause(0.02)
        except TimeoutError:
            raise AssertionError(f"no {condition!r} on:\n{self.text}") from None
        await self.pilot.pause()

    async def settled(self):
        """The view in front has its whole answer."""
        await self.wait_for(
            lambda: not re.search(r"One moment…|Asking for|start *\n.* … *$", self.text, re.M)
        )
        planner = self.dashboard.background_planner
        if self.dashboard.view is self.dashboard.plan_view:
            await self.wait_for(
                lambda: planner.is_current and (planner.problem or planner.plan.finished)
            )

    async def loaded(self):
        await self.wait_for(lambda: JOBS in self.dashboard.scene.selection.snapshot.readings)


@asynccontextmanager
async def dashboard(*argv, size=(160, 45), source=None, sources=None, wait=True):
    arguments = parse_arguments([str(word) for word in argv])[1]
    sources = sources or ([source] if source else chosen_sources(arguments))
    app = Launch.of(arguments).app(feeds_of(sources))
    async with app.run_test(size=size) as pilot:
        user = User(pilot)
        await (user.loaded() if wait else pilot.pause())
        yield user


async def fill(user, **texts):
    await user.press("5")
    user.dashboard.view.fill(texts)
    await user.press("a", "a")
    await user.wait_for(lambda: user.dashboard.view.composer.is_current)


async def submit(user, **texts):
    await fill(user, **{"partition": "debug", "walltime": "1m", **texts})
    await user.press("enter")
    await user.wait_for("Submit this job?")
    await user.press("y", "y")
    await user.wait_for("Submitted     job")
    return user.dashboard.view.job_id()
