"""What the name of a GPU's type says about it. No scheduler reports a GPU's memory as such."""

import re

from cluster_tui.model.node import Node, is_mig_slice
from cluster_tui.model.units import GIB

_SIZE = re.compile(r"(?<![a-z0-9])(\d{1,3}(?=gb)|\d{2,3})gb?(?![a-z0-9.])")  # 3g is a slice's share
_VIRTUAL = re.compile(r"[-_]\d+[abcq]$")  # a part of a card, such as a40-8q
_SIZE_IN_A_FEATURE = re.compile(r"(?:gpu_?mem(?:ory)?|vram)[-_:=]?(\d{1,3})(?:gb?)?")
_MADE_IN_ONE_SIZE = {
    "t4": 16,
    "l4": 24,
    "a10": 24,
    "a30": 24,
    "a40": 48,
    "l40": 48,
    "l40s": 48,
    "h200": 141,
}


def gpu_memory(gpu_type: str, node: Node) -> int | None:
    """Returns the memory of one such GPU of the node, if its type or a feature gives that away."""
    name = gpu_type.lower()
    if sizes := _SIZE.findall(name):
        return int(sizes[-1]) * GIB  # a slice's size follows that of its card
    if is_mig_slice(name) or _VIRTUAL.search(name):
        return None
    if len(node.gpus) == 1:  # or a feature might be about another type
        for feature in map(str.lower, node.features):
            if found := _SIZE_IN_A_FEATURE.fullmatch(feature):
                return int(found[1]) * GIB
            if name and name in feature and (found := _SIZE.search(feature)):
                return int(found[1]) * GIB
    known = (_MADE_IN_ONE_SIZE.get(word) for word in re.split(r"[-_ ]", name))
    return next((size * GIB for size in known if size), None)
