"""Generated requests, valid and not: no 500, and every answer as OpenAPI describes it."""

import subprocess
import sys
from datetime import date
from enum import Enum

import jsonschema_rs
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.web.serving import TOKEN

IPE = "EXEMP001000101"
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.fixture(scope="module")
def schema(review_server):
    return schemathesis.openapi.from_dict(review_server.json("/openapi.json"))


def check(case, server):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return case.call_and_validate(server.url, server.session, headers=headers, checks=CHECKS)


def test_generated_requests(schema, review_server):
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) >= 17
    for operation in operations:
        # Invalid queries are slow to generate and all end in the same validator, so one route
        # stands for the rest.
        has_own_checks = operation.method == "post" or operation.path == "/v1/stations/near"
        modes = GenerationMode if has_own_checks else [GenerationMode.POSITIVE]

        @given(st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes]))
        @settings(max_examples=6 * len(modes), suppress_health_check=list(HealthCheck))
        def run(case):
            # A random key finds no station, and would leave the rest of the body untried.
            if isinstance(case.body, dict) and "station" in case.body:
                case.body["station"] = IPE
            check(case, review_server)

        run()


@pytest.mark.parametrize(
    ("path", "parts"),
    [
        ("/v1/stations", {}),
        ("/v1/stations", {"query": {"format": "geojson"}}),
        ("/v1/stations/near", {"query": {"lat": -15.6, "lon": -56.08, "radius": 9000}}),
        ("/v1/stations/{key}", {"path_parameters": {"key": IPE}}),
        ("/v1/changes", {"query": {"from": 0, "full": "true"}}),
        ("/v1/review/queue", {}),
    ],
)
def test_full_answers_fit_their_schemas(schema, review_server, path, parts):
    assert check(schema[path]["GET"].Case(**parts), review_server).status_code == 200


def test_the_reference_describes_every_field_with_an_example_that_fits(review_server):
    document = review_server.json("/openapi.json")
    for name, shape in document["components"]["schemas"].items():
        for field, declared in shape.get("properties", {}).items():
            assert declared.get("description"), (name, field)
            # Only a reference needs the other shapes, which are slow to compile.
            others = {"components": document["components"]} if "$ref" in str(declared) else {}
            # A record within a record takes its example from its own fields.
            assert "examples" in declared or others, (name, field)
            for example in declared.get("examples", ()):
                assert jsonschema_rs.is_valid(declared | others, example), (name, field)
    for path, operations in document["paths"].items():
        for operation in operations.values():
            assert all(p.get("description") for p in operation.get("parameters", ())), path


def test_a_generated_client_calls_the_server(review_server, tmp_path, monkeypatch):
    (tmp_path / "openapi.json").write_bytes(review_server.request("/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    command = [sys.executable, "-m", "openapi_python_client", "generate", "--fail-on-warning"]
    command += ["--path", "openapi.json", "--config", "config.json", "--meta", "none"]
    subprocess.run([*command, "--output-path", "generated"], cwd=tmp_path, check=True, timeout=120)
    monkeypatch.syspath_prepend(tmp_path)
    from generated import Client, models
    from generated.api.stations import nearby_stations, show_station

    with Client(review_server.url, httpx_args={"trust_env": False}) as client:
        page = nearby_stations.sync(client=client, lat=-15.6, lon=-56.08, radius=9000)
        station = show_station.sync(page.stations[0].cnpj, client=client)
        failure = show_station.sync("123", client=client)
    assert isinstance(station.first_seen, date)
    assert isinstance(station.tier, Enum)
    assert failure.error.code is models.ErrorCode.INVALID_REQUEST
