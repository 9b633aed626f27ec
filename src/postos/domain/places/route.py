"""A route as short great-circle segments, and where points lie beside it."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from postos.domain.errors import InputError, LimitError
from postos.domain.places.geo import EARTH_RADIUS_M, EAST, NORTH, SOUTH, WEST, haversine_m

# Chuí to Boa Vista is under 6,000 km by road, and routers give about 15 points a kilometre.
MAX_POINTS, MAX_LENGTH_KM = 100_000, 10_000
# A segment this short strays 5 mm from its chord, so plain vector arithmetic is exact enough.
_SEGMENT_M = 500
# A stretch costs one query, and a table of its segments by the stations around it.
_STRETCH_M, _STRETCH_SEGMENTS = 25_000, 500
# Squared distances that differ by less than a square centimetre are equal but for rounding.
_TIE = (0.01 / EARTH_RADIUS_M) ** 2
# A receiver without a fix writes 0, 0, or nearly.
_NO_FIX_DEG = 0.01
# Pieces whose ends lie this close follow one another. Ordering compares each with every other.
_JOINT_M, _MAX_PIECES_ORDERED = 200, 500

Line = Sequence[tuple[float, float]]
"""Longitude and latitude of each point, in the order of travel."""
Numbers = NDArray[np.float64]


class Passing(NamedTuple):
    """Where a route comes nearest to a point. The lesser of two is the nearer, then the sooner."""

    distance_m: float
    route_m: float


class Route(NamedTuple):
    """A row per segment: its ends on the unit sphere, and the metres travelled before it."""

    starts: Numbers
    ends: Numbers
    travelled_m: Numbers
    warnings: tuple[str, ...] = ()

    def stretches(self) -> Iterator["Route"]:
        """Consecutive parts, each compact even where the route leaps from one line to the next."""
        steps_m = _arcs(self.starts[:-1], self.starts[1:]) * EARTH_RADIUS_M
        by_length = np.cumsum(steps_m) // _STRETCH_M
        cuts = np.flatnonzero(np.diff(by_length, prepend=0)) + 1
        for first, end in pairwise([0, *cuts.tolist(), len(self.starts)]):
            for start in range(first, end, _STRETCH_SEGMENTS):
                part = slice(start, min(start + _STRETCH_SEGMENTS, end))
                yield Route(self.starts[part], self.ends[part], self.travelled_m[part])

    def circle(self, within_m: float) -> tuple[float, float, float]:
        """The latitude, longitude and radius of one that holds every point so near the route."""
        x, y, z = centre = _normalised(self.starts[0] + self.ends[-1])
        reach = _arcs(np.concatenate([self.starts, self.ends]), centre).max()
        latitude, longitude = math.atan2(z, math.hypot(x, y)), math.atan2(y, x)
        radius_m = float(reach) * EARTH_RADIUS_M + within_m + 1
        return math.degrees(latitude), math.degrees(longitude), radius_m

    def passings(self, vectors: Sequence[Sequence[float]], within_m: float) -> dict[int, Passing]:
        """By their index, the unit vectors that lie within this distance of the route."""
        points = np.array(vectors, np.float64).reshape(-1, 3)
        segment, share = self._nearest_places(points)
        starts, ends = self.starts[segment], self.ends[segment]
        nearest = _normalised(starts + share[:, None] * (ends - starts))
        # To the millimetre, so that a road driven there and back ties, and its first pass counts.
        distance_m = (_arcs(points, nearest) * EARTH_RADIUS_M).round(3)
        route_m = self.travelled_m[segment] + _arcs(starts, nearest) * EARTH_RADIUS_M
        beside = np.flatnonzero(distance_m <= within_m)
        found = map(Passing, distance_m[beside].tolist(), route_m[beside].tolist())
        return dict(zip(beside.tolist(), found, strict=True))

    def _nearest_places(self, points: Numbers) -> tuple[NDArray[np.intp], Numbers]:
        """For each point, the first of its nearest segments and the share of it travelled."""
        # Measured from the route, the vectors are short and their products keep their digits.
        points, starts = points - self.starts[0], self.starts - self.starts[0]
        spans = self.ends - self.starts
        squares = np.maximum((spans * spans).sum(axis=1), _TIE)
        ahead = points @ spans.T - (starts * spans).sum(axis=1)
        shares = np.clip(ahead / squares, 0, 1)
        # The squared distance, less the point's own square, which is the same for every segment.
        apart = (starts * starts).sum(axis=1) - points @ (2 * starts.T)
        apart += shares * (shares * squares - 2 * ahead)
        segment = (apart <= apart.min(axis=1, keepdims=True) + _TIE).argmax(axis=1)
        return segment, shares[np.arange(len(points)), segment]


def route_of(lines: Sequence[Line]) -> Route:
    """The lines one after another. A gap between two is not travelled."""
    if (count := sum(map(len, lines))) > MAX_POINTS:
        raise LimitError(f"a route has at most {MAX_POINTS:,} points", "simplify or split it")
    fixed = [[p for p in line if not math.hypot(*p) < _NO_FIX_DEG] for line in lines]
    unfixed = count - sum(map(len, fixed))
    warnings = [f"{unfixed:,} points without a fix (0, 0) were passed over"] if unfixed else []
    drawn: list[Line] = [line for line in fixed if len(line) > 1]
    if not drawn:
        raise InputError(
            "the route has no line of two or more points",
            "save it as a track, a route or a LineString, not as waypoints or an area",
        )
    points = _unit_vectors(drawn)
    if any(_gap_m(one[-1], other[0]) > _JOINT_M for one, other in pairwise(drawn)):
        if chained := _end_to_end(drawn):
            drawn, points = chained, _unit_vectors(chained)
            warnings.append("the route's pieces were out of order, and were joined end to end")
        else:
            warnings.append("the route's pieces do not follow one another; the file's order stands")
    line_ends = np.cumsum([len(line) for line in drawn]) - 1
    starts, ends = np.delete(points, line_ends, 0), np.delete(points[1:], line_ends[:-1], 0)
    # Gaps count here: each costs a query, and a stray point is better refused.
    if (length_km := _arcs(points[:-1], points[1:]).sum() * EARTH_RADIUS_M / 1000) > MAX_LENGTH_KM:
        raise LimitError(
            f"the route spans {length_km:,.0f} km, over the limit of {MAX_LENGTH_KM:,}",
            "split it, or remove any stray point",
        )
    starts, ends = _subdivided(starts, ends)
    lengths_m = _arcs(starts, ends) * EARTH_RADIUS_M
    return Route(starts, ends, np.cumsum(lengths_m) - lengths_m, tuple(warnings))


def _end_to_end(pieces: list[Line]) -> list[Line] | None:
    """All in one chain, in the direction of the first; None if they make none."""
    if len(pieces) > _MAX_PIECES_ORDERED:
        return None
    chain, rest = pieces[:1], pieces[1:]
    for _ in ("onwards", "backwards"):
        while rest:
            gap_m, is_reversed, index = min(
                (_gap_m(chain[-1][-1], end), is_last, index)
                for index, piece in enumerate(rest)
                for is_last, end in enumerate((piece[0], piece[-1]))
            )
            if gap_m > _JOINT_M:
                break
            piece = rest.pop(index)
            chain.append(piece[::-1] if is_reversed else piece)
        chain = [piece[::-1] for piece in reversed(chain)]
    return None if rest else chain


def _gap_m(one: tuple[float, float], other: tuple[float, float]) -> float:
    return haversine_m(one[1], one[0], other[1], other[0])


def _unit_vectors(lines: list[Line]) -> Numbers:
    longitudes, latitudes = np.array([point for line in lines for point in line], np.float64).T
    if not (valid := (abs(longitudes) <= 180) & (abs(latitudes) <= 90)).all():
        raise InputError(
            f"point {valid.argmin() + 1:,} of the route is not a longitude and a latitude in "
            "degrees",
            "save the route in WGS 84 (EPSG:4326)",
        )
    if not _touches_brazil(latitudes, longitudes) and _touches_brazil(longitudes, latitudes):
        raise InputError(
            "the route is in Brazil only with latitude and longitude swapped",
            "in GeoJSON, longitude comes first",
        )
    east, north = np.radians(longitudes), np.radians(latitudes)
    return np.column_stack(
        (np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north))
    )


def _touches_brazil(north: Numbers, east: Numbers) -> bool:
    return bool(((north >= SOUTH) & (north <= NORTH) & (east >= WEST) & (east <= EAST)).any())


def _subdivided(starts: Numbers, ends: Numbers) -> tuple[Numbers, Numbers]:
    """Each segment in equal parts along its chord, brought back to the sphere."""
    chords_m = np.linalg.norm(ends - starts, axis=1) * EARTH_RADIUS_M
    parts = (chords_m // _SEGMENT_M).astype(np.intp) + 1
    whole = np.repeat(np.arange(len(parts)), parts)
    position = (np.arange(len(whole)) - (np.cumsum(parts) - parts)[whole])[:, None]
    origins, steps = starts[whole], ((ends - starts) / parts[:, None])[whole]
    return _normalised(origins + position * steps), _normalised(origins + (position + 1) * steps)


def _normalised(vectors: Numbers) -> Numbers:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _arcs(starts: Numbers, ends: Numbers) -> Numbers:
    """In radians, between unit vectors."""
    return np.asarray(2 * np.arcsin(np.minimum(np.linalg.norm(ends - starts, axis=-1) / 2, 1)))
