"""A set of rows as ranges of ids, so that seeing a row again costs almost nothing."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Self

import msgspec

_decode = msgspec.json.Decoder(list[tuple[int, int]]).decode


class IdRanges:
    """A set of ids. Each edge switches membership: the first on, the second off, and so on."""

    def __init__(self, edges: Iterable[int] = ()) -> None:
        self._edges = sorted(edges)

    @classmethod
    def of(cls, ids: Iterable[int]) -> Self:
        distinct = set(ids)
        return cls(distinct ^ {id_ + 1 for id_ in distinct})

    @classmethod
    def union(cls, sets: Iterable[Self]) -> Self:
        edges: list[int] = []
        spans = (span for ids in sets for span in ids.spans())
        for span in sorted(spans, key=lambda span: span.start):
            if edges and span.start <= edges[-1]:
                edges[-1] = max(edges[-1], span.stop)
            else:
                edges += span.start, span.stop
        return cls(edges)

    @classmethod
    def from_json(cls, text: str | bytes | msgspec.Raw) -> Self:
        edges = list(chain.from_iterable(_decode(text)))
        edges[1::2] = [last + 1 for last in edges[1::2]]
        return cls(edges)

    def to_json(self) -> str:
        """As `[[first, last], ...]`."""
        return msgspec.json.encode([(span.start, span.stop - 1) for span in self.spans()]).decode()

    def __contains__(self, id_: int) -> bool:
        return bisect_right(self._edges, id_) % 2 == 1

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self.spans())

    def __xor__(self, other: Self) -> Self:
        return type(self)(set(self._edges) ^ set(other._edges))

    def __sub__(self, other: Self) -> Self:
        return self.union([self, other]) ^ other

    def __bool__(self) -> bool:
        return bool(self._edges)

    @property
    def edges(self) -> Sequence[int]:
        return self._edges

    def spans(self) -> Iterator[range]:
        return map(range, self._edges[::2], self._edges[1::2])
