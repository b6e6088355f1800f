"""The Unix groups of the users in the queue. A scheduler reports only the group of each job."""

import re
from collections.abc import Collection

from cluster_tui.model.command import Command, Runner
from cluster_tui.model.text import clean

# `id` takes several users only from coreutils 8.31 on. The names are arguments, never shell text.
_SCRIPT = 'for user; do id -- "$user" 2>/dev/null || echo; done'
_GROUP = re.compile(r"\d+\(([^)]*)\)")


async def look_up_groups(run: Runner, users: Collection[str]) -> dict[str, tuple[str, ...]]:
    if not users:
        return {}
    reply = await run(Command(("sh", "-c", _SCRIPT, "sh", *users), "id.txt", {"LC_ALL": "C"}))
    return {
        user: tuple(map(clean, _GROUP.findall(line.partition(" groups=")[2])))
        for user, line in zip(users, reply, strict=False)
    }
