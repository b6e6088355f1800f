"""Which queues a node serves. A site can tie the two together by any resource."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from cluster_tui.model.text import word

_OF_A_NODE = "resources_available."
_DEFAULTS = ("resources_default.", "resources_min.", "default_chunk.")  # the last overrides
_AMOUNT = re.compile(r"[\d.:]+[kmgtp]?[bw]?", re.IGNORECASE)
_QLIST, _PROPERTIES = "Qlist", "properties"


class Tags(NamedTuple):
    """Holds what ties a vnode to some queues, or a queue to some vnodes."""

    resources: Mapping[str, frozenset[str]]
    """Maps each resource that is not an amount to its words."""
    queue: str = ""
    """This is the only queue that the vnode serves, or the name of a queue with own vnodes."""
    partition: str = ""
    """Each partition has a scheduler of its own, which sees only its queues and its vnodes."""


NO_TAGS = Tags({})


def of_a_node(fields: Mapping[str, str]) -> Tags:
    resources = _resources(fields, [_OF_A_NODE])
    if "np" in fields:  # Torque
        resources[_PROPERTIES] = _words(fields.get("properties", ""))
    return Tags(resources, word(fields.get("queue", "").strip()), _partition(fields))


def of_a_queue(name: str, fields: Mapping[str, str]) -> Tags:
    """Reads the defaults of a queue or of the server."""
    resources = _resources(fields, _DEFAULTS)
    # Torque names properties in neednodes, which newer releases show only to managers.
    if needed := resources.pop("neednodes", None):
        parts = (part for text in needed for part in text.split(":"))
        resources[_PROPERTIES] = frozenset(p for p in parts if not re.search(r"^\d+$|=", p))
    return Tags(resources, name if fields.get("hasnodes") == "True" else "", _partition(fields))


class Ties:
    def __init__(self, queues: Mapping[str, Tags], server: Tags, vnodes: Sequence[Tags]) -> None:
        """`queues` are the execution queues. A default that no vnode has a word for is no tie."""
        on_nodes = {name for vnode in vnodes for name in vnode.resources}
        listed = {name for vnode in vnodes for name in vnode.resources.get(_QLIST, ())}
        self._queues: dict[str, Tags] = {}
        for name, tags in queues.items():
            wanted = {**server.resources, **tags.resources}
            kept = {key: words for key, words in wanted.items() if key in on_nodes}
            self._queues[name] = tags._replace(resources=kept)
        without = {name for name, tags in self._queues.items() if _QLIST not in tags.resources}
        self._lists_queues = not listed.isdisjoint(without)
        """A Qlist names a queue that has no such default, so a hook must give it to the jobs."""
        shared = (tags for tags in self._queues.values() if not tags.queue)
        self._is_divided = any(tags.resources or tags.partition for tags in shared)

    def is_pooled(self, vnode: Tags) -> bool:
        """Says whether the vnode is one of those that all queues without own vnodes share."""
        return not (self._is_divided or vnode.queue or self._has_a_list(vnode))

    def queues_of(self, vnode: Tags) -> Iterable[str]:
        if vnode.queue:
            return [vnode.queue]
        return [name for name in self._queues if self._serves(vnode, name)]

    def _has_a_list(self, vnode: Tags) -> bool:
        return self._lists_queues and _QLIST in vnode.resources

    def _serves(self, vnode: Tags, queue_name: str) -> bool:
        queue = self._queues[queue_name]
        if queue.queue or queue.partition != vnode.partition:
            return False
        is_by_name = self._has_a_list(vnode) and _QLIST not in queue.resources
        if is_by_name and queue_name not in vnode.resources[_QLIST]:
            return False
        for name, wanted in queue.resources.items():
            has = vnode.resources.get(name, frozenset({"False"}))  # as an unset flag counts
            if not (wanted <= has if name == _PROPERTIES else wanted & has):
                return False
        return True


def named_by(vnodes: Iterable[Tags]) -> dict[str, Tags]:
    """Takes the words of Qlist for the names of queues, for when the queues are not listed."""
    names = sorted({name for vnode in vnodes for name in vnode.resources.get(_QLIST, ())})
    return dict.fromkeys(names, NO_TAGS)


def _resources(fields: Mapping[str, str], prefixes: Sequence[str]) -> dict[str, frozenset[str]]:
    return {
        key.removeprefix(prefix): _words(text)
        for prefix in prefixes
        for key, text in fields.items()
        if key.startswith(prefix) and text.strip() and not _AMOUNT.fullmatch(text.strip())
    }


def _partition(fields: Mapping[str, str]) -> str:
    return fields.get("partition", "").strip().replace("pbs-default", "")


def _words(text: str) -> frozenset[str]:
    return frozenset(word(part.strip()) for part in text.split(",") if part.strip())
