"""Which queues a node serves. A site can tie the two together by any resource."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.model.text import word
from cluster_tui.schedulers.pbs import values

Words = frozenset[str]
_OF_A_NODE = "resources_available."
_DEFAULTS = ("resources_default.", "resources_min.", "default_chunk.")  # the last overrides
_OF_EVERY_JOB = ("ncpus", "mem", "vmem")  # their defaults choose no kind of node
_QLIST, _PROPERTIES = "qlist", "properties"
_UNSET = frozenset({"False"})  # a node without a flag serves jobs that ask for it to be off


class Tags(NamedTuple):
    """Holds what ties a vnode to some queues, or a queue to some vnodes."""

    resources: Mapping[str, Words]
    """Maps each resource to its values: those that a vnode has, or that a queue gives its jobs."""
    partition: str = ""
    """Each partition has a scheduler of its own, which sees only its queues and its vnodes."""
    only_queue: str = ""
    """The vnode serves no other queue than this one."""
    has_own_vnodes: bool = False
    """The queue runs only on the vnodes that name it as their `only_queue`."""


NO_TAGS = Tags({})


def of_a_node(name: str, fields: Mapping[str, str]) -> Tags:
    resources = _resources(fields, [_OF_A_NODE])
    if "np" in fields:  # on Torque, a node's name serves as a property too
        resources[_PROPERTIES] = _words(fields.get("properties", "")) | {name}
    return Tags(resources, _partition(fields), word(fields.get("queue", "").strip()))


def of_a_queue(fields: Mapping[str, str]) -> Tags:
    """Reads the defaults of a queue or of the server."""
    resources = _resources(fields, _DEFAULTS)
    # Torque names properties in neednodes, which newer releases show only to managers.
    if needed := resources.pop("neednodes", None):
        parts = (part for text in needed for part in text.split(":"))
        resources[_PROPERTIES] = frozenset(p for p in parts if not re.search(r"^\d+$|=", p))
    return Tags(resources, _partition(fields), has_own_vnodes=fields.get("hasnodes") == "True")


def named_by(vnodes: Iterable[Tags]) -> dict[str, Tags]:
    """Takes the words of Qlist for the names of queues, for when the queues are not listed."""
    names = sorted({name for vnode in vnodes for name in vnode.resources.get(_QLIST, ())})
    return dict.fromkeys(names, NO_TAGS)


class Ties:
    def __init__(self, queues: Mapping[str, Tags], server: Tags, vnodes: Sequence[Tags]) -> None:
        """`queues` are the execution queues. A default that no vnode has a value for is no tie."""
        on_nodes = {name for vnode in vnodes for name in vnode.resources}

        def ties_among(defaults: Mapping[str, Words]) -> dict[str, Words]:
            return {name: words for name, words in defaults.items() if name in on_nodes}

        self._of_the_server = ties_among(server.resources)
        self._queues = {
            name: tags._replace(resources=ties_among(tags.resources))
            for name, tags in queues.items()
            if not tags.has_own_vnodes
        }
        self._tying = {*self._of_the_server}.union(*(q.resources for q in self._queues.values()))
        self._is_divided = bool(self._tying) or any(q.partition for q in self._queues.values())
        listed = {name for vnode in vnodes for name in vnode.resources.get(_QLIST, ())}
        without_a_default = (
            n for n, queue in self._queues.items() if _QLIST not in queue.resources
        )
        self._lists_name_queues = not listed.isdisjoint(without_a_default)
        """As in Qlist=short,long. A hook must then ask for the queue's name on each job."""
        self._served: dict[Hashable, list[str]] = {}

    def is_pooled(self, vnode: Tags) -> bool:
        """Says whether the vnode is one of those that all queues without own vnodes share."""
        return not (self._is_divided or vnode.only_queue or self._names_its_queues(vnode))

    def queues_of(self, vnode: Tags) -> Iterable[str]:
        """A vnode that the server's defaults leave out is for the jobs that override those."""
        if vnode.only_queue:
            return [vnode.only_queue]
        kind = vnode.partition, *(vnode.resources.get(name) for name in (_QLIST, *self._tying))
        if kind not in self._served:
            self._served[kind] = self._serving(vnode, self._of_the_server) or self._serving(
                vnode, {}
            )
        return self._served[kind]

    def _names_its_queues(self, vnode: Tags) -> bool:
        return self._lists_name_queues and _QLIST in vnode.resources

    def _serving(self, vnode: Tags, defaults: Mapping[str, Words]) -> list[str]:
        names = []
        for name, queue in self._queues.items():
            wanted = {**defaults, **queue.resources}
            if self._names_its_queues(vnode):
                wanted.setdefault(_QLIST, frozenset({name}))
            is_met = (_has(vnode, resource, words) for resource, words in wanted.items())
            if queue.partition == vnode.partition and all(is_met):
                names.append(name)
        return names


def _has(vnode: Tags, resource: str, wanted: Words) -> bool:
    """A vnode needs all of some properties, at least an amount, or one of some other words."""
    has = vnode.resources.get(resource)
    if resource == _PROPERTIES:
        return wanted <= (has or _UNSET)
    with suppress(ValueError):
        return (values.size(max(has or {"0"})) or 0) >= (values.size(max(wanted)) or 0)
    return bool(wanted & (has or _UNSET))


def _resources(fields: Mapping[str, str], prefixes: Sequence[str]) -> dict[str, Words]:
    found = {
        key.removeprefix(prefix).lower(): _words(text)
        for prefix in prefixes
        for key, text in fields.items()
        if key.startswith(prefix)
    }
    return {name: words for name, words in found.items() if words and name not in _OF_EVERY_JOB}


def _partition(fields: Mapping[str, str]) -> str:
    return fields.get("partition", "").strip().replace("pbs-default", "")


def _words(text: str) -> Words:
    return frozenset(word(part.strip()) for part in text.split(",") if part.strip())
