"""Describe msgspec's documents in OpenAPI, which FastAPI does only for pydantic's."""

from typing import Any

import msgspec
from fastapi import FastAPI

from postos.domain.places.review import CaptureResult
from postos.export.accuracy import AccuracyReport
from postos.pipeline.review import Rejected
from postos.web import parameters, shapes
from postos.web.answers import GEOJSON, JSON

Responses = dict[int | str, dict[str, Any]]

_REFERENCE = "#/components/schemas/{name}"
_SHAPES = (
    *(shapes.StationPage, shapes.NearbyPage, shapes.FeatureCollection, shapes.StationDetail),
    *(shapes.ChangesPage, shapes.CoverageReport, AccuracyReport, shapes.Health, shapes.Failure),
    *(shapes.RoutePage, shapes.SummaryPage, shapes.PricePage),
    *(shapes.GenerationsPage, parameters.LookupRequest, shapes.Lookup),
    *(parameters.CaptureRequest, CaptureResult),
    *(
        shapes.ReviewQueue,
        parameters.Acceptance,
        parameters.Rejection,
        parameters.Suggestion,
        shapes.Suggested,
    ),
    *(parameters.Signed, shapes.ReviewLog, shapes.ReviewCase, Rejected),
)


def _content(shape: type, media_type: str = JSON) -> dict[str, Any]:
    return {media_type: {"schema": {"$ref": _REFERENCE.format(name=shape.__name__)}}}


FAILURES: Responses = {
    "4XX": {"description": "The request must change.", "content": _content(shapes.Failure)},
    503: {
        "description": "Nothing is published yet, or the store is down.",
        "content": _content(shapes.Failure),
    },
}


def gives(shape: type, *, geojson: bool = False) -> Responses:
    features = _content(shapes.FeatureCollection, GEOJSON) if geojson else {}
    return {200: {"content": _content(shape) | features}}


def gives_tagged(shape: type, *, geojson: bool = False) -> Responses:
    unchanged = {"description": "The ETag in If-None-Match still holds."}
    return gives(shape, geojson=geojson) | {304: unchanged}


def takes(shape: type) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": _content(shape)}}


def add_shapes(app: FastAPI) -> None:
    without_shapes = app.openapi

    def document() -> dict[str, Any]:
        described = without_shapes()
        _, schemas = msgspec.json.schema_components(_SHAPES, ref_template=_REFERENCE)
        for field in (
            f for shape in schemas.values() for f in shape.get("properties", {}).values()
        ):
            if field.get("format") == "decimal":
                field["type"] = "number"  # as `json_response` writes it
        described["components"].setdefault("schemas", {}).update(schemas)
        return described

    app.openapi = document  # type: ignore[method-assign]
