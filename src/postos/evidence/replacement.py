"""How evidence files take one another's place, and when one is held instead.

Which earlier files a new one replaces is worked out once, from their rows, and kept with it.
What is in use then follows from the list of inputs alone, whichever are retracted later.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace

from postos.domain.errors import StoreError
from postos.domain.inputs import Input
from postos.evidence.rows import KeptRows, extracted_at, has_rows, rows_in_force
from postos.sources.publishers import REDUCTIONS

_EDITION_MARKS = re.compile(r"[0-9a-f]{8,}(?:-[0-9a-f]{4,})*|latest|\..*|[^a-z]")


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
        each
        if each.input_id in used and not each.scan.scopes
        else with_scan(each, replaces=_replaced(each, others, kept))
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
            return (
                f"it has {after:,} sites where {old.file} has {before:,}: "
                "its query may have timed out, or a filter was left on"
            )
    return ""


def _count(given: Input, scopes: set[str], kept: KeptRows) -> int:
    """Of the rows that it has in these scopes."""
    own = set(given.scan.scopes)
    if own <= scopes and not REDUCTIONS[given.scan.dataset].row_scope:
        return given.accepted
    if scopes.isdisjoint(own) or not has_rows(given, kept):
        return 0
    return len(rows_in_force(with_scan(given, scopes=list(scopes & own)), kept))


def _replaced(new: Input, others: Iterable[Input], kept: KeptRows) -> list[str]:
    def gives_way(old: Input) -> bool:
        if old.scan.scopes:
            return not set(old.scan.scopes).isdisjoint(new.scan.scopes)
        # An input without a file stands for ones that are not known.
        is_blank = not (old.accepted and old.sha256)
        return is_blank or (not new.scan.scopes and _is_later_edition(new, old, kept))

    return [old.input_id for old in _evidence(others, new.scan.dataset) if gives_way(old)]


def _is_of_later_month(one: Input, other: Input) -> bool:
    is_later = REDUCTIONS[one.scan.dataset].is_later
    return one.scan.scopes == other.scan.scopes and is_later(one.file, other.file)


def _is_later_edition(new: Input, old: Input, kept: KeptRows) -> bool:
    """Whether `new` is the same extract again, so that what it no longer holds is gone.

    The name alone cannot tell: every Overpass export is called export.geojson.
    """
    if _series(new) != _series(old):
        return False
    dataset, is_same_path = new.scan.dataset, new.scan.path_digest == old.scan.path_digest
    if not has_rows(old, kept):
        return is_same_path
    new_rows, old_rows = rows_in_force(new, kept), rows_in_force(old, kept)
    if "" < extracted_at(dataset, new_rows) < extracted_at(dataset, old_rows):
        return False
    identity = REDUCTIONS[dataset].identity
    shared = len(set(map(identity, new_rows)).intersection(map(identity, old_rows)))
    is_remnant = len(new_rows) <= 2 * shared and 2 * len(new_rows) < len(old_rows)
    return is_same_path or 2 * shared >= len(old_rows) or is_remnant


def _series(given: Input) -> str:
    """brazil-latest.osm.pbf and brazil-261025.osm.pbf both give `brazil`."""
    return _EDITION_MARKS.sub("", given.file.lower())
