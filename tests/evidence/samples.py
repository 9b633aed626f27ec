"""Small inputs for the evidence tests, and a short way to extract them."""

import json

from postos.domain.addresses.address import parse_address
from postos.domain.identity.cnpj import with_check_digits
from postos.domain.places.evidence import CnefePoint, ReceitaEstablishment
from postos.domain.places.location import Listing
from postos.domain.reports import no_progress
from postos.evidence import rows
from postos.evidence.extraction import Extraction
from postos.evidence.replacement import in_use
from postos.evidence.scanning import EvidenceFile, identify
from postos.sources.archives import unwrap

TOWN, OTHER_TOWN = "3540705", "3205309"


def cnpj(serial):
    return with_check_digits(f"{serial:08}0001")


def listing(serial, address="RUA DAS ACACIAS, 10", town=TOWN):
    return Listing(
        cnpj=cnpj(serial),
        legal_name="POSTO EXEMPLO LTDA",
        address=parse_address(address),
        municipality="",
        municipality_ibge=town,
        uf="SP",
    )


def census_point(address_id, name, street="RUA DAS FLORES", number="5", town=TOWN, **more):
    fields = {"latitude": -21.85, "longitude": -47.48, "level": 1} | more
    return CnefePoint(str(address_id), town, street, number, name=name, **fields)


def establishment(serial, **changes):
    fields = {
        "cnpj": cnpj(serial),
        "trade_name": "POSTO DO ZÉ",
        "status": "ativa",
        "opened_on": "2001-05-30",
        "street": "PRAÇA DA ESTAÇÃO",
        "number": "7",
        "complement": "",
        "district": "CENTRO",
        "postal_code": "01310100",
        "uf": "SP",
        "municipality_code_receita": "7107",
    }
    return ReceitaEstablishment(**fields | changes)


def write_features(path, features, **members):
    path.parent.mkdir(exist_ok=True)
    collection = {"type": "FeatureCollection", **members, "features": features}
    path.write_text(json.dumps(collection), encoding="utf-8")
    return path


def fuel_feature(element, geometry=None, **tags):
    return {
        "type": "Feature",
        "properties": {"@id": element, "amenity": "fuel", **tags},
        "geometry": geometry or {"type": "Point", "coordinates": [-40.3, -20.3]},
    }


def square(west, south, side):
    east, north = west + side, south + side
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def boundary_feature(code, *rings):
    geometry = {"type": "Polygon", "coordinates": list(rings)}
    return {"type": "Feature", "properties": {"codarea": code}, "geometry": geometry}


def source(path):
    return unwrap(path)[0]


def given(kind, *paths):
    return [EvidenceFile(kind, source(path)) for path in paths]


class KeptEvidence:
    """What a database keeps of evidence, in memory."""

    def __init__(self):
        self.inputs, self.rows, self.hashes = [], {}, {}

    def extract(self, files, listings, **options):
        """By input id, the advice on each file."""
        extraction = Extraction(self.inputs, self.rows, listings, **options)
        return extraction.run(identify(files, self.hashes, no_progress))

    def load(self):
        return rows.load(in_use(self.inputs), self.rows)

    def files_in_use(self):
        return [given.file for given in in_use(self.inputs)]
