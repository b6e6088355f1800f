"""Writes screenshots/ from the demo: python -m tests.screenshots."""

import asyncio
import os
import re
import tempfile
import time

from tests.support.animation import Frame, animated_svg
from tests.support.paths import ROOT
from tests.support.pilot import DEMO, dashboard

SHOTS = {
    "nodes": ((160, 40), ["down", "down", "right"]),
    "nodes-80x24": ((80, 24), ["down", "down"]),
    "owners": ((160, 40), ["o", "/", *"user:noor|sofia", "enter"]),
    "jobs": ((160, 40), ["2", "end", *["up"] * 22]),
    "why": ((80, 24), ["2", "/", *"state:pending", "enter", "enter"]),
    "plan": ((140, 36), ["4", "tab", "2", "tab", *"8h", "tab", "tab", "tab", "4", "enter"]),
    "submit": (
        (120, 30),
        ["5", "tab", *"python train.py", "tab", *"4h", "tab", *"a100:2", "tab", "8"],
    ),
    "my-jobs": ((120, 18), ["6", "down", "down", "down"]),
    "job-use": ((100, 36), ["6", "/", *"name:ml-pot state:running", "enter", "enter"]),
    "sweep": ((100, 36), ["6", "/", *"name:scan", "enter", "i"]),
    "limits": ((80, 24), ["7"]),
    "usage": ((120, 18), ["3"]),
}
LAST_TO_COME = {"job-use": "Over the last", "sweep": "Next time", "jobs": "≈"}
LAST_TO_COME |= dict.fromkeys(("why", "plan", "submit"), "likely in")


# The README's animation. Each scene has its caption, its keys, and the text that is last to come.
TOUR = [
    (
        "When would my job start, and what would start it sooner? Press 4",
        ["4", "tab", "2", "tab", *"8h", "tab", "tab", "tab", "4", "enter"],
        "likely in",
    ),
    ("What is free, core by core? Press 1", ["1"], "cores free"),
    ("Where is a GPU free? Press *", ["*"], "gpu04"),
    ("Do my jobs use what they asked for? Press 6", ["6"], "71%"),
    ("Why did these tasks fail? Press i", ["/", *"scan", "enter", "i"], "Next time"),
    ("Rerun only those, with more memory: press A", ["A", "enter"], "rerun of"),
]


async def tour():
    frames = []
    async with dashboard(*DEMO, size=(100, 26)) as user:
        for caption, keys, last_to_come in TOUR:
            for key in keys:
                await user.press(key)
                await user.settled()
            await user.wait_for(last_to_come)
            user.app.main.messages.clear()
            await user.pilot.pause()
            frames.append(Frame(caption, user.strips))
    return animated_svg(frames)


def self_contained(svg):
    """No font from the network, and spaces that every renderer keeps."""
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code", "DejaVu Sans Mono, Menlo, Consolas")
    svg = svg.replace("font-size: 20px;", "font-size: 20px; letter-spacing: 0.16px;")  # to the grid
    return svg.replace("<svg ", '<svg xml:space="preserve" ', 1)


async def main():
    os.environ["TZ"] = "UTC"
    os.environ["XDG_STATE_HOME"] = (state := tempfile.TemporaryDirectory()).name
    time.tzset()
    folder = ROOT / "screenshots"
    folder.mkdir(exist_ok=True)
    for name, (size, keys) in SHOTS.items():
        async with dashboard(*DEMO, size=size) as user:
            await user.press(keys[0])
            await user.settled()
            await user.press(*keys[1:])
            await user.settled()
            await user.wait_for(LAST_TO_COME.get(name, ""))
            svg = user.app.export_screenshot(title="cluster-tui --demo", simplify=True)
        (folder / f"{name}.svg").write_text(self_contained(svg), encoding="utf-8")
        print(f"screenshots/{name}.svg")
    (folder / "tour.svg").write_text(await tour(), encoding="utf-8")
    print("screenshots/tour.svg")
    state.cleanup()


if __name__ == "__main__":
    asyncio.run(main())
