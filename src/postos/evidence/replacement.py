"""How evidence files take one another's place: what is in use, replaced, held or retracted.

Which earlier files a new one replaces is worked out once, from their rows, and kept in its entry.
What is in use then follows from the log alone, whichever entries are retracted later.
"""

import re
from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace

from postos.evidence.catalog import Catalog, Entry, Log, Scan
from postos.evidence.merging import extracted_at, kept_rows, rows_in_force
from postos.sources.publishers import REDUCTIONS

State = Literal["applied", "replaced", "held", "retracted"]

_EDITION_MARKS = re.compile(r"[0-9a-f]{8,}(?:-[0-9a-f]{4,})*|latest|\..*|[^a-z]")


def in_use(log: Log) -> dict[str, Scan]:
    """By input id and in the order given, each scan with the scopes that are left to it."""
    scans: dict[str, Scan] = {}
    for entry in log.entries:
        new = entry.scan
        if entry.hold or entry.input_id in log.retracted:
            continue
        if any(_is_of_later_month(old, new) for old in scans.values()):
            continue
        taken, replaced = set(new.scopes), {entry.input_id, *entry.replaces}
        for id_, old in list(scans.items()):
            if id_ in replaced or _is_of_later_month(new, old):
                scans[id_] = replace(old, scopes=[s for s in old.scopes if s not in taken])
                if id_ == entry.input_id or not scans[id_].scopes:
                    del scans[id_]
        scans[entry.input_id] = new
    return scans


def states(log: Log) -> dict[str, State]:
    found: dict[str, State] = {}
    for entry in (entry for entry in log.entries if entry.input_id not in log.retracted):
        if not entry.hold:
            found |= dict.fromkeys(entry.replaces, "replaced")
        found[entry.input_id] = "held" if entry.hold else "replaced"
    found |= {id_: "applied" for id_ in in_use(log) if found[id_] != "held"}
    return found | {id_: "retracted" for id_ in log.latest() if id_ in log.retracted}


def with_holds_accepted(log: Log, now: str) -> Log:
    latest = log.latest()
    held = (latest[id_] for id_, state in states(log).items() if state == "held")
    return log.extended(replace(entry, hold="", given_at=now) for entry in held)


def after_giving(
    catalog: Catalog, log: Log, given: dict[str, Scan], accept_held: bool, now: str
) -> Log:
    """With one data set's scans, by input id. Files given together never replace one another."""
    used, latest = in_use(log), log.latest()
    others = {id_: entry.scan for id_, entry in latest.items() if id_ not in given}
    entries = [
        Entry(
            input_id=id_,
            scan=scan,
            given_at=now,
            edition=edition_of(catalog, scan),
            replaces=[] if id_ in used and not scan.scopes else _replaced(catalog, scan, others),
        )
        for id_, scan in given.items()
    ]
    if not accept_held:
        entries = [replace(entry, hold=_hold(catalog, entry, entries, used)) for entry in entries]
    # The same files again, as every sync gives them, add nothing to the log.
    before, sound = states(log), [entry for entry in entries if not entry.hold]
    is_known = all(_is_repeat(entry, latest.get(entry.input_id)) for entry in sound)
    if is_known and _extents(in_use(log.extended(sound))) == _extents(used):
        sound = []
    held = (e for e in entries if e.hold and before.get(e.input_id) != "held")
    return log.extended([*sound, *held])


def edition_of(catalog: Catalog, scan: Scan) -> str:
    if scan.scopes or not catalog.has_rows(scan):
        return ""
    return extracted_at(scan.dataset, kept_rows(catalog, scan))[:10]


def _is_repeat(entry: Entry, last: Entry | None) -> bool:
    if last is None or last.hold:
        return False
    return (
        entry.scan.objects == last.scan.objects and entry.scan.report.file == last.scan.report.file
    )


def _extents(scans: dict[str, Scan]) -> dict[str, list[str]]:
    return {id_: scan.scopes for id_, scan in scans.items()}


def _hold(catalog: Catalog, entry: Entry, together: Sequence[Entry], used: dict[str, Scan]) -> str:
    """Why the file should not be used unasked, or empty. No source loses half between editions."""
    new = entry.scan
    if entry.input_id in used and used[entry.input_id].scopes == new.scopes:
        return ""
    rivals = {id_: used[id_] for id_ in entry.replaces if id_ in used}
    if not new.scopes and not any(other.scan.report.rows_kept for other in together):
        # An empty export says nothing of its region, so its name cannot clear it.
        rivals = rivals or {id_: old for id_, old in used.items() if old.dataset == new.dataset}
    for id_, old in rivals.items():
        if _is_of_later_month(old, new):
            continue
        heirs = [other.scan for other in together if other is entry or id_ in other.replaces]
        shared = set(old.scopes).intersection(new.scopes)
        before = _count(catalog, old, shared)
        after = sum(_count(catalog, heir, shared) for heir in heirs)
        if 2 * after < before:
            return (
                f"it has {after:,} sites where {old.report.file} has {before:,}: "
                "its query may have timed out, or a filter was left on"
            )
    return ""


def _count(catalog: Catalog, scan: Scan, scopes: set[str]) -> int:
    """Of the rows that it has in these scopes."""
    if scopes.issuperset(scan.scopes) and not REDUCTIONS[scan.dataset].row_scope:
        return scan.report.rows_kept
    if scopes.isdisjoint(scan.scopes) or not catalog.has_rows(scan):
        return 0
    return len(rows_in_force(catalog, replace(scan, scopes=list(scopes & set(scan.scopes)))))


def _replaced(catalog: Catalog, new: Scan, others: dict[str, Scan]) -> list[str]:
    earlier = {id_: old for id_, old in others.items() if old.dataset == new.dataset}
    if scopes := set(new.scopes):
        return [id_ for id_, old in earlier.items() if scopes.intersection(old.scopes)]
    extracts = ((id_, old) for id_, old in earlier.items() if not old.scopes)
    return [id_ for id_, old in extracts if _is_later_edition(catalog, new, old)]


def _is_of_later_month(scan: Scan, other: Scan) -> bool:
    is_later = REDUCTIONS[scan.dataset].is_later
    return scan.scopes == other.scopes and is_later(scan.report.file, other.report.file)


def _is_later_edition(catalog: Catalog, new: Scan, old: Scan) -> bool:
    """Whether `new` is the same extract again, so that what it no longer holds is gone.

    The name alone cannot tell: every Overpass export is called export.geojson.
    """
    if not old.report.rows_kept:
        return True
    if _series(new) != _series(old):
        return False
    if not catalog.has_rows(old):
        return new.path_digest == old.path_digest
    new_rows, old_rows = kept_rows(catalog, new), kept_rows(catalog, old)
    if "" < extracted_at(new.dataset, new_rows) < extracted_at(old.dataset, old_rows):
        return False
    identity = REDUCTIONS[new.dataset].identity
    shared = len(set(map(identity, new_rows)).intersection(map(identity, old_rows)))
    is_remnant = len(new_rows) <= 2 * shared and 2 * len(new_rows) < len(old_rows)
    return new.path_digest == old.path_digest or 2 * shared >= len(old_rows) or is_remnant


def _series(scan: Scan) -> str:
    """brazil-latest.osm.pbf and brazil-261025.osm.pbf both give `brazil`."""
    return _EDITION_MARKS.sub("", scan.report.file.lower())
