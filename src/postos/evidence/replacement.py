"""How evidence files take one another's place, and when one is held instead.

Which earlier files a new one replaces is worked out once, from their rows, and kept with it.
What is in use then follows from the list of inputs alone, whichever are retracted later.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from postos.domain.errors import StoreError
from postos.domain.inputs import Gone, Input
from postos.evidence.rows import KeptRows, digest, extracted_at, has_rows, rows_in_force
from postos.sources.publishers import REDUCTIONS

_EDITION_MARKS = re.compile(r"[0-9a-f]{8,}(?:-[0-9a-f]{4,})*|latest|\..*|[^a-z]")
_CAUSE = "its query may have timed out, or a filter was left on"
_NEIGHBOURS = 5
# Sites that go from the very edge of an area seem to lie outside it: these few in any edition,
# and this many for each that goes from within.
_GONE_AT_THE_EDGE, _EDGE_SHARE = 2, 0.25
_FEWEST_FOR_AN_AREA = 10


def in_use(inputs: Iterable[Input], dataset: str | None = None) -> list[Input]:
    """The staged or applied evidence, in the order given, each with the scopes left to it."""
    used: dict[str, Input] = {}
    for new in _evidence(inputs, dataset):
        if new.state in ("held", "retracted"):
            continue
        if any(_is_of_later_month(old, new) for old in used.values()):
            continue
        taken, replaced = set(new.scan.scopes), {new.input_id, *new.scan.replaces}
        for id_, old in list(used.items()):
            if id_ in replaced or _is_of_later_month(new, old):
                used[id_] = with_scan(old, scopes=[s for s in old.scan.scopes if s not in taken])
                if id_ == new.input_id or not used[id_].scan.scopes:
                    del used[id_]
        used[new.input_id] = new
    return list(used.values())


def replaced_ids(inputs: Sequence[Input]) -> set[str]:
    """Of the evidence that has given way to later files, whether it was in use or held."""
    found: set[str] = set()
    held: set[str] = set()
    for given in _evidence(inputs):
        if given.state == "held":
            held.add(given.input_id)
        elif given.state != "retracted":
            found.update(given.scan.replaces, [given.input_id])
            held.difference_update(given.scan.replaces, [given.input_id])
    return found - held - {given.input_id for given in in_use(inputs)}


def news_among(
    given: Sequence[Input], known: Sequence[Input], kept: KeptRows, accept_held: bool
) -> list[Input]:
    """Of one data set's files, those to be logged. Given together, none replaces another."""
    used = {each.input_id: each for each in in_use(known)}
    latest = {each.input_id: each for each in _evidence(known)}
    own_ids = {each.input_id for each in given}
    others = [each for id_, each in latest.items() if id_ not in own_ids]
    given = [
        with_scan(each, gone=used[each.input_id].scan.gone)
        if each.input_id in used and not each.scan.scopes
        else _laid_over(each, others, given, kept)
        for each in given
    ]
    holds = {e.input_id: "" if accept_held else _hold(e, given, used, kept) for e in given}
    # The same files again, as every sync gives them, add nothing to the log.
    sound = [each for each in given if not holds[each.input_id]]
    is_known = all(_is_repeat(each, latest.get(each.input_id)) for each in sound)
    if is_known and _extents(in_use([*known, *sound])) == _extents(used.values()):
        sound = []
    still_held = {id_ for id_, each in latest.items() if each.state == "held"} - replaced_ids(known)
    return sound + [
        replace(each, state="held", note=holds[each.input_id])
        for each in given
        if holds[each.input_id] and each.input_id not in still_held
    ]


def with_scan(given: Input, **changes: Any) -> Input:
    return replace(given, details=replace(given.details, scan=replace(given.scan, **changes)))


def _evidence(inputs: Iterable[Input], dataset: str | None = None) -> list[Input]:
    found = [each for each in inputs if each.details.scan and dataset in (None, each.scan.dataset)]
    if unknown := {each.scan.dataset for each in found} - REDUCTIONS.keys():
        raise StoreError(f"the database holds {min(unknown)} evidence", "upgrade postos to read it")
    return found


def _is_repeat(new: Input, last: Input | None) -> bool:
    def contents(given: Input) -> tuple[str, ...]:
        return given.file, given.run_id, given.scan.rows, given.scan.side_rows, given.scan.sought

    return last is not None and last.state != "held" and contents(new) == contents(last)


def _extents(used: Iterable[Input]) -> dict[str, list[str]]:
    return {each.input_id: each.scan.scopes for each in used}


def _hold(new: Input, together: Sequence[Input], used: dict[str, Input], kept: KeptRows) -> str:
    """Why the file should not be used unasked, or empty. No source loses half between editions."""
    if new.input_id in used and used[new.input_id].scan.scopes == new.scan.scopes:
        return ""
    rivals = [used[id_] for id_ in new.scan.replaces if id_ in used]
    if not new.scan.scopes and not any(other.accepted for other in together):
        # An empty export says nothing of its region, so its name cannot clear it.
        rivals = rivals or in_use(used.values(), new.scan.dataset)
    for old in rivals:
        if _is_of_later_month(old, new):
            continue
        heirs = [each for each in together if each is new or old.input_id in each.scan.replaces]
        shared = set(old.scan.scopes).intersection(new.scan.scopes)
        before, after = _count(old, shared, kept), sum(_count(h, shared, kept) for h in heirs)
        if 2 * after < before:
            return f"it has {after:,} sites where {old.file} has {before:,}: {_CAUSE}"
    for loss in new.scan.gone:
        if loss.newer == new.input_id and loss.older in used:
            old = used[loss.older]
            left, gone = _overlap(new, old, kept).shared, len(loss.sites)
            if gone > left:
                return f"it has {left:,} sites where {old.file} has {left + gone:,}: {_CAUSE}"
    return ""


def _count(given: Input, scopes: set[str], kept: KeptRows) -> int:
    """Of the rows that it has in these scopes."""
    own = set(given.scan.scopes)
    if own <= scopes and not REDUCTIONS[given.scan.dataset].row_scope:
        return given.accepted
    if scopes.isdisjoint(own) or not has_rows(given, kept):
        return 0
    return len(rows_in_force(with_scan(given, scopes=list(scopes & own)), kept))


def _laid_over(
    new: Input, others: Iterable[Input], together: Sequence[Input], kept: KeptRows
) -> Input:
    """With the earlier files that give way to it, and the sites that are gone where they meet."""
    replaced, gone = set[str](), list[Gone]()
    earlier = _evidence(others, new.scan.dataset)
    for old in reversed(earlier):
        if old.scan.scopes:
            gives_way = not set(old.scan.scopes).isdisjoint(new.scan.scopes)
        elif old.input_id in replaced or not (old.accepted and old.sha256):
            # An input without a file stands for ones that are not known.
            gives_way = True
        elif new.scan.scopes or not has_rows(old, kept):
            gives_way = not new.scan.scopes and new.scan.path_digest == old.scan.path_digest
        elif _is_older(new, old, kept):
            gives_way = False
            gone += _gone_by_date(old, new, kept)
        else:
            gives_way, _, sites = _overlap(new, old, kept)
            gone += [Gone(old.input_id, new.input_id, sites)] if sites and not gives_way else []
            if gives_way and old.state in ("staged", "applied"):
                # A year of daily editions need not be compared one by one.
                replaced.update(old.scan.replaces)
        if gives_way:
            replaced.add(old.input_id)
    for other in (each for each in together if not (each.scan.scopes or new.scan.scopes)):
        gone += _gone_by_date(new, other, kept) + _gone_by_date(other, new, kept)
    replaces = [old.input_id for old in earlier if old.input_id in replaced]
    return with_scan(new, replaces=replaces, gone=gone)


def _is_older(one: Input, other: Input, kept: KeptRows) -> bool:
    """An edition is only the day, which two extracts may share."""
    if one.edition != other.edition or not one.edition:
        return "" < one.edition < other.edition
    first, second = (extracted_at(g.scan.dataset, rows_in_force(g, kept)) for g in (one, other))
    return first < second


def _gone_by_date(newer: Input, older: Input, kept: KeptRows) -> list[Gone]:
    """Of two that were not given in order. No hold guards these, so a thinned file takes none."""
    if not _is_older(older, newer, kept):
        return []
    _, shared, sites = _overlap(newer, older, kept)
    return [Gone(older.input_id, newer.input_id, sites)] if 0 < len(sites) <= shared else []


def _is_of_later_month(one: Input, other: Input) -> bool:
    is_later = REDUCTIONS[one.scan.dataset].is_later
    return one.scan.scopes == other.scan.scopes and is_later(one.file, other.file)


class _Overlap(NamedTuple):
    covers_all: bool
    shared: int
    gone: list[str]


def _overlap(new: Input, old: Input, kept: KeptRows) -> _Overlap:
    """Name and path cannot tell what a file covers: every Overpass export is export.geojson."""
    identity, old_rows = REDUCTIONS[new.scan.dataset].identity, rows_in_force(old, kept)
    held = set(map(identity, rows_in_force(new, kept)))
    is_namesake = series_of(new) == series_of(old)
    is_shared = [identity(row) in held for row in old_rows]
    shared, missing = sum(is_shared), [r for r in old_rows if identity(r) not in held]
    gone = _gone(old_rows, is_shared, 2 * shared >= len(held))
    at_the_edge = _GONE_AT_THE_EDGE if is_namesake and 2 * shared >= len(old_rows) else 0
    is_remnant = is_namesake and shared == len(held) < _FEWEST_FOR_AN_AREA
    covers_all = is_remnant or len(missing) - len(gone) <= at_the_edge + _EDGE_SHARE * len(gone)
    return _Overlap(
        covers_all, shared, [str(identity(r)) for r in (missing if covers_all else gone)]
    )


def _gone(rows: list[Any], is_shared: list[bool], is_mostly_shared: bool) -> list[Any]:
    """A file does not state its area, so a missing site must lie among those that both files hold:
    within their hull, and, since a state is not convex, with them for neighbours.

    `is_mostly_shared` is of the newer file. If it is not, the two may only meet along a border.
    """
    if all(is_shared) or not any(is_shared):
        return []
    import numpy as np  # slow to import, which an unchanged run is spared
    import shapely

    degrees, shared = np.array([(r.longitude, r.latitude) for r in rows]), np.array(is_shared)
    hull = shapely.multipoints(degrees[shared]).convex_hull
    within = np.flatnonzero(~shared & shapely.intersects_xy(hull, *degrees.T))
    if is_mostly_shared and len(within) > shared.sum():
        return [rows[at] for at in within]  # thinned throughout, which will hold it
    count, needed = min(_NEIGHBOURS, len(rows) - 1), 1 if is_mostly_shared else _NEIGHBOURS - 1

    def count_shared_neighbours(at: int) -> int:
        distances = np.hypot(*(degrees - degrees[at]).T)
        return int(shared[distances.argpartition(count)[: count + 1]].sum())

    return [rows[at] for at in within.tolist() if count_shared_neighbours(at) >= needed]


def series_of(given: Input) -> str:
    """brazil-latest.osm.pbf and brazil-261025.osm.pbf give the same."""
    return given.scan.series or digest(_EDITION_MARKS.sub("", given.file.lower()).encode())
