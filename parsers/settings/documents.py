"""Settings in YAML and JSON documents, and in the Markdown tables that scripts give to TensorBoard."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from ...series import InputError
from ...series.patterns import lazy_regex
from .printed import read_items, read_value
from .values import typed

_DEEPEST = 64
_TABLE_ROW = lazy_regex(r"^\|([^|\n]+)\|([^|\n]*)\|\s*$", re.MULTILINE)


def read_json(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"it is not valid JSON (line {error.lineno})") from None
    except (RecursionError, ValueError):
        raise InputError("its JSON is nested too deeply, or has a number too long") from None


def read_yaml(text: str) -> object:
    """The first document, built from the parser's events: tags are ignored, so Lightning's Python objects are safe."""
    import yaml

    try:
        return _build(yaml.parse(text, Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError("it is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")) from None


def read_summary_text(text: str) -> Mapping:
    """A text summary's settings: Trainer writes JSON, CleanRL a table, and others what Python prints."""
    text = text.strip()
    if rows := _TABLE_ROW.findall(text)[2:]:  # after the header and its rule
        return {name.strip(): read_value(value) for name, value in rows}
    try:
        tree = read_json(text)
    except InputError:
        tree = read_items(text.partition("{" if text.startswith("{") else "(")[2])
    return tree if isinstance(tree, Mapping) else {}


def _build(events: Iterable[Any]) -> object:
    import yaml

    anchors: dict[str, object] = {}  # an alias shares its value, and `flatten` limits how much of that it visits
    open_nodes: list[tuple[Any, list[object]]] = [(None, [])]  # the event that began each, and what it holds so far
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event, []))
            if len(open_nodes) > _DEEPEST:
                raise InputError("its YAML is nested too deeply")
            continue
        if isinstance(event, yaml.AliasEvent):
            open_nodes[-1][1].append(anchors.get(event.anchor or ""))
            continue
        if isinstance(event, yaml.ScalarEvent):
            start, value = event, event.value if event.style else typed(event.value or "null")
        elif isinstance(event, yaml.CollectionEndEvent):
            start, items = open_nodes.pop()
            value = _mapping(items, start.tag or "") if isinstance(start, yaml.MappingStartEvent) else items
        elif isinstance(event, yaml.DocumentEndEvent):
            break
        else:
            continue
        if start.anchor:
            anchors[start.anchor] = value
        open_nodes[-1][1].append(value)
    return next(iter(open_nodes[0][1]), None)


def _mapping(items: list[object], tag: str) -> dict[str, object]:
    pairs = zip(items[::2], items[1::2], strict=True)
    mapping = {str(key): value for key, value in pairs if not isinstance(key, list | dict)}
    # A subclass of dict, such as EasyDict or Lightning's AttributeDict, is dumped with its items under this key.
    if "python/" in tag and isinstance(inner := mapping.get("dictitems"), dict):
        return inner
    merged = mapping.pop("<<", None)
    return merged | mapping if isinstance(merged, dict) else mapping
