"""Rebuilds dataclasses from the JSON that `dataclasses.asdict` gave, checking each type."""

import json
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin, get_type_hints

from ProstAttentionLib.errors import InputError

Record = TypeVar("Record")

_hints = cache(get_type_hints)


def from_json(kind: type[Record], data: object) -> Record:
    """Build a record, ignoring unknown keys. Raises TypeError or ValueError if data misfits."""
    return cast("Record", _convert(kind, data))


def from_versioned_json(
    kind: type[Record],
    text: str | bytes,
    newest: int,
    *,
    if_damaged: str,
    if_newer: str,
    migrate: Callable[[dict[str, Any]], None] = lambda _data: None,
) -> Record:
    """Read a stored record whose `format_version` is at most `newest`, or say why not."""
    try:
        data = json.loads(text)
        if data["format_version"] <= newest:
            migrate(data)
            return from_json(kind, data)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(if_damaged) from error
    raise InputError(if_newer)


def _convert(kind: Any, data: Any) -> object:  # noqa: ANN401
    if type(data) is kind:
        return data
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        (required,) = set(arguments) - {NoneType}
        return None if data is None else _convert(required, data)
    if origin is tuple:
        return tuple(_convert(arguments[0], item) for item in data)
    if origin is dict:
        return {key: _convert(arguments[1], value) for key, value in dict(data).items()}
    if isinstance(kind, type) and is_dataclass(kind):
        hints = _hints(kind)
        return kind(**{key: _convert(hints[key], data[key]) for key in hints if key in data})
    if not isinstance(data, str if issubclass(kind, str) else (int, float)):
        raise TypeError(f"expected {kind.__name__}, not {type(data).__name__}")
    return kind(data)
