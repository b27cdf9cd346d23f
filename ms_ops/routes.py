"""Names a kernel and its backend in plain values, which a compiled gradient can hold."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from ms_ops import inference, memory, selection
from ms_ops.backends.base import Backend
from ms_ops.inference import Call
from ms_ops.schema import Ranks, Signature
from ms_ops.sizes import Shape
from ms_ops.specs import SPECS

# Bounded, since a scan's shapes change with every frame.
_CACHED_CALLS = 512

Route = tuple[str, Ranks, str, "str | None", int, tuple[Any, ...], str]
"""An operator, its tensors' ranks, a backend's name and chip, how many times the operator is
differentiated, and the settings. Last comes their text, by which a cache tells 1 from 1.0."""


def forward(op: str, ranks: Ranks, backend: Backend, settings: Sequence[Any]) -> Route:
    return op, tuple(ranks), backend.name, backend.soc, 0, tuple(settings), repr(settings)


def backward(route: Route) -> Route:
    return route[:4] + (order(route) + 1,) + route[5:]


def undifferentiated(route: Route) -> Route:
    return route[:4] + (0,) + route[5:]


def named_settings(route: Route) -> dict[str, Any]:
    return dict(zip(SPECS[route[0]].settings, route[5]))


def with_settings(route: Route, changed: Mapping[str, Any]) -> Route:
    settings = tuple({**named_settings(route), **changed}.values())
    return route[:5] + (settings, repr(settings))


def order(route: Route) -> int:
    return route[4]


def public_name(route: Route) -> str:
    return SPECS[route[0]].public_name


def backend(route: Route) -> Backend:
    return selection.named_backend(*route[2:4])


@lru_cache(_CACHED_CALLS)
def checked(route: Route, shapes: tuple[Shape, ...], dtypes: tuple[str, ...]) -> Call:
    """The route's call on such tensors, or the error that it has for them."""
    call = inference.infer(public_name(route), signature(route), shapes, dtypes)
    memory.check_fits(call)
    return call


@lru_cache(_CACHED_CALLS)
def signature(route: Route) -> Signature:
    op, ranks, settings = route[0], route[1], route[5]
    try:
        found = SPECS[op].signature(ranks, *settings)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{public_name(route)}: {error}") from None
    for _ in range(order(route)):
        found = found.backward()
    return found
