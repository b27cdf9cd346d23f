"""A chain of calls, written out as a function with a line for each.

The graph compiler unrolls a loop over the calls, but that takes several times as long for a few
dozen, and minutes for a few hundred.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any

from ms_ops._mindspore.graphs import executed

Numbers = tuple[int, ...]

_serials = itertools.count()


@cache
def chain_of(
    inputs: int, calls: tuple[tuple[Numbers, int], ...], results: Numbers
) -> Callable[..., Callable[..., tuple[Any, ...]]]:
    """What makes the chain, given a function for each call.

    Tensors are numbered as they appear. `calls` has each one's arguments, and how many it gives.
    The chain lets go of a tensor after its last use.
    """
    last_use = {number: step for step, (taken, _) in enumerate(calls) for number in taken}
    lines, count = [], inputs
    for step, (taken, outputs) in enumerate(calls):
        given, call = range(count, count + outputs), f"call{step}({_names(taken)})"
        count += outputs
        lines.append(f"{_names(given)} = {call if outputs > 1 else f'only({call})'}")
        spent = [n for n in {*taken, *given} if last_use.get(n, step) == step and n not in results]
        lines += [f"t{number} = None" for number in sorted(spent)]
    source = [
        f"def make({', '.join(f'call{step}' for step in range(len(calls)))}):",
        "    def only(result):  # A lone output may come bare or in a tuple.",
        "        return result[0] if isinstance(result, tuple) else result",
        f"    def chain({_names(range(inputs))}):",
        *(f"        {line}" for line in lines),
        f"        return ({_names(results)},)",
        "    return chain\n",
    ]
    return executed("\n".join(source), Path(__file__), next(_serials))["make"]


def _names(numbers: Iterable[int]) -> str:
    return ", ".join(f"t{number}" for number in numbers)
