"""Reduce the census's addresses on one street to the lines along which it runs.

No home can be read back from a course. Each address only marks a square of 33 m, the marked squares
of a 100 m block become one node, and a piece of too few nodes, such as a lone farm, is left out.
"""

import math
from itertools import chain
from typing import Any

import numpy as np
import shapely

from postos.domain.places.anchors import DECIMALS
from postos.domain.places.geo import DEGREE_M

MAX_GAP_M = 300.0
"""A street goes on past a park or a factory. Across a wider gap its line would be a guess."""
MIN_SQUARES = 3
MAX_NODES = 5000
"""Some 500 km. A name that covers more is no one street, and joining its nodes would be slow."""

_SQUARE_DEGREES = 0.0003
_SQUARES_PER_BLOCK = 3
_TOLERANCE_DEGREES = 0.00015


def trace_course(latitude: Any, longitude: Any) -> bytes:
    """A MultiLineString as WKB, or nothing, from columns of degrees in any order."""
    nodes, squares = _nodes(longitude.astype(float) + 1j * latitude.astype(float))
    lines = [
        line if len(line) > 1 else line * 2  # a street of one block is a line of no length
        for piece in (_pieces(nodes) if len(nodes) <= MAX_NODES else ())
        if squares[list(set(chain(*piece)))].sum() >= MIN_SQUARES
        for line in piece
    ]
    if not lines:
        return b""
    points = np.round(nodes[list(chain(*lines))], DECIMALS)
    numbers = np.repeat(np.arange(len(lines)), list(map(len, lines)))
    drawn = shapely.linestrings(points.real, points.imag, indices=numbers)
    return bytes(shapely.multilinestrings(shapely.simplify(drawn, _TOLERANCE_DEGREES)).wkb)


def _nodes(points: Any) -> tuple[Any, Any]:
    """For each block, the middle of its marked squares, and their number."""
    squares = np.unique(np.rint(points / _SQUARE_DEGREES))
    blocks = np.rint(squares / _SQUARES_PER_BLOCK)
    _, block, count = np.unique(blocks, return_inverse=True, return_counts=True)
    total = np.bincount(block, squares.real) + 1j * np.bincount(block, squares.imag)
    return total / count * _SQUARE_DEGREES, count


def _pieces(nodes: Any) -> list[list[list[int]]]:
    """The minimum spanning tree (Prim's), cut at wide gaps: each piece as lines of node numbers."""
    east_scale = math.cos(math.radians(nodes[0].imag))
    waiting_m = (nodes.real * east_scale + 1j * nodes.imag) * DEGREE_M
    gaps_m, parents = np.full(len(nodes), np.inf), np.zeros(len(nodes), int)
    pieces: list[list[list[int]]] = []
    lines_by_end: dict[int, list[int]] = {}
    for _ in nodes:
        node = int(gaps_m.argmin())
        parent = int(parents[node])
        if gaps_m[node] > MAX_GAP_M:
            pieces.append([line := []])
        elif not (line := lines_by_end.pop(parent, [])):
            pieces[-1].append(line := [parent])
        line.append(node)
        lines_by_end[node] = line
        here_m, waiting_m[node], gaps_m[node] = waiting_m[node], np.inf, np.inf
        from_here_m = np.abs(waiting_m - here_m)
        parents[from_here_m < gaps_m] = node
        np.minimum(gaps_m, from_here_m, out=gaps_m)
    return pieces
