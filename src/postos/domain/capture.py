"""The capture rule: was this device at this station?"""

from datetime import datetime
from typing import Annotated, Literal

import msgspec

from postos.domain.crs import geodesic_m
from postos.domain.errors import InputError
from postos.domain.fields import about
from postos.domain.station import Station

CAPTURE_RADIUS_M = 150.0
MAX_FIX_ACCURACY_M = 50.0
MAX_FIX_AGE_S = 120.0
MAX_CLOCK_LEAD_S = 30.0
"""A device's clock may run this far ahead of ours."""

Reason = Literal[
    "within_radius",
    "not_reviewed",
    "invalid_fix",
    "mocked_fix",
    "stale_fix",
    "future_fix",
    "inaccurate_fix",
    "too_far",
]


class Fix(msgspec.Struct, frozen=True):
    """Where a device says that it was, in WGS 84."""

    latitude: Annotated[float, about("Degrees north", -22.8942)]
    longitude: Annotated[float, about("Degrees east", -43.1221)]
    accuracy_m: Annotated[float, about("The radius that the device reports, in metres", 12.0)]
    taken_at: Annotated[datetime, about("When, with its UTC offset", "2026-03-01T09:30:00-03:00")]
    mocked: Annotated[bool, about("Whether the device says that the fix is simulated", False)] = (
        False
    )


class CaptureResult(msgspec.Struct, frozen=True):
    passed: Annotated[bool, about("Whether the device was at the station", True)]
    reason: Annotated[Reason, about("Why, or the first check that failed", "within_radius")]
    distance_m: Annotated[
        float | None, about("Metres from the pin; absent without one, or for an invalid fix", 31.5)
    ]


def check_capture(station: Station, fix: Fix, now: datetime) -> CaptureResult:
    """Only distance counts: a fix across a municipal border is as good as any."""
    if fix.taken_at.utcoffset() is None:
        raise InputError("the fix's time has no UTC offset; write it as 2026-03-01T09:30:00-03:00")
    distance_m = None
    if station.latitude is not None and station.longitude is not None and _is_valid(fix):
        distance_m = geodesic_m(station.latitude, station.longitude, fix.latitude, fix.longitude)
    if station.location_quality != "reviewed":
        return CaptureResult(False, "not_reviewed", distance_m)
    if distance_m is None:
        return CaptureResult(False, "invalid_fix", None)
    if fault := _fault(fix, now):
        return CaptureResult(False, fault, distance_m)
    is_near = distance_m <= CAPTURE_RADIUS_M
    return CaptureResult(is_near, "within_radius" if is_near else "too_far", distance_m)


def _is_valid(fix: Fix) -> bool:
    # Devices report an accuracy of 0 when they have none. NaN fails every comparison.
    return abs(fix.latitude) <= 90 and abs(fix.longitude) <= 180 and fix.accuracy_m > 0


def _fault(fix: Fix, now: datetime) -> Reason | None:
    age_s = (now - fix.taken_at).total_seconds()
    if fix.mocked:
        return "mocked_fix"
    if age_s > MAX_FIX_AGE_S:
        return "stale_fix"
    if age_s < -MAX_CLOCK_LEAD_S:
        return "future_fix"
    return "inaccurate_fix" if fix.accuracy_m > MAX_FIX_ACCURACY_M else None
