"""What the bags leave open about the meaning of the labels, in the terms of this package."""

from __future__ import annotations

from algebra import Doubt, OpenRelabellings
from algebra.typing import JsonObject
from instantiations.mipll.template import Template


def as_lists(found: OpenRelabellings | None, template: Template) -> JsonObject:
    """What `Model.relabellings` gives."""
    if found is None:
        return dict.fromkeys(("count", "maps", "settled_by"))
    names = [hole.name for hole in template.classifiers]
    settled_by = [[position, label] for position, name in enumerate(names) for label in found.settled_by.get(name, ())]
    maps = None if found.maps is None else [[list(each[name].values()) for name in names] for each in found.maps]
    if len(names) > 1:
        return {"count": found.count, "maps": maps, "settled_by": settled_by}
    return {"count": found.count, "maps": maps and [only for (only,) in maps], "settled_by": [n for _, n in settled_by]}


def doubt_about(found: OpenRelabellings | None, template: Template) -> Doubt | None:
    """The core's doubt, with a remedy that names the anchors."""
    if found is None or (doubt := found.doubt()) is None:
        return None
    kind = "class" if len(template.classifiers) == 1 else "[position, class]"
    remedy = f"label one instance (anchor_x, anchor_y) of each {kind} in {as_lists(found, template)['settled_by']}"
    return Doubt(doubt.kind, doubt.finding, remedy)
