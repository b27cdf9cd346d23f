"""The language of symbolic shapes. `csrc/binding/rule.cpp` reads the same text.

A shape is a string of sizes, such as `"B C N"`. A size is one of:

    7           a number
    N           a capitalised name, which stands for the same number wherever it appears
    sample_num  the value of an integer attribute
    H*C         a product of those
    C+3         any of the above, plus a number
    N^16        any of the above, rounded up to a multiple
    N^256/32    the same, divided by a factor of that multiple

A name gets its value from an input axis where it stands alone.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

Shape = tuple[int, ...]

MAX_AXIS = 2**31 - 1
"""The longest axis, so that an index always fits int32. A tensor may hold more elements."""

UNKNOWN = -1
"""A size that a dynamic-shape graph learns only when it runs."""

_FACTOR = r"(?:[A-Za-z]\w*|\d+)"
_SIZE = re.compile(rf"({_FACTOR}(?:\*{_FACTOR})*)(?:\+(\d+))?(?:\^([1-9]\d*)(?:/([1-9]\d*))?)?")
_ATTRIBUTE = re.compile(r"\b[a-z]\w*")


class Size(NamedTuple):
    """`scale` times the names' values, plus `offset`, rounded up to `multiple`, over `divisor`."""

    names: tuple[str, ...]
    scale: int
    offset: int
    multiple: int
    divisor: int

    @property
    def is_bare(self) -> bool:
        """Whether it is a name alone."""
        return len(self.names) == 1 and self[1:] == (1, 0, 1, 1)

    def value(self, sizes: Mapping[str, int]) -> int:
        factors = [sizes.get(name, UNKNOWN) for name in self.names]
        if UNKNOWN in factors:
            return UNKNOWN
        total = self.scale * math.prod(factors) + self.offset
        return -(-total // self.multiple) * self.multiple // self.divisor


@lru_cache(maxsize=1024)
def parse_shape(shape: str) -> tuple[Size, ...]:
    sizes = []
    for word in shape.split():
        match = _SIZE.fullmatch(word)
        if match is None or int(match[3] or 1) % int(match[4] or 1):
            raise ValueError(f"{word!r} in {shape!r} is not a size")
        factors = match[1].split("*")
        names = tuple(factor for factor in factors if not factor.isdigit())
        scale = math.prod(int(factor) for factor in factors if factor.isdigit())
        sizes.append(Size(names, scale, int(match[2] or 0), int(match[3] or 1), int(match[4] or 1)))
    return tuple(sizes)


def with_values(shape: str, attrs: Mapping[str, Any]) -> str:
    """`shape` with each attribute's name replaced by its value."""

    def value(match: re.Match[str]) -> str:
        found = attrs.get(match[0])
        if not isinstance(found, int) or found < 0:
            raise ValueError(f"{match[0]} in {shape!r} is no integer attribute of 0 or more")
        return str(int(found))

    return _ATTRIBUTE.sub(value, shape)
