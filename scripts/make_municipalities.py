"""Rebuild the bundled municipality table from a reply of IBGE's Localidades API.

    python scripts/make_municipalities.py [REPLY.json]

The reply's entries add to or rename those in the table. Without a reply, the present names are
kept, which applies a change to aliases.json.
"""

import sys
from pathlib import Path

from postos.domain.addresses.municipality import bundled_table, table_file
from postos.sources.archives import unwrap
from postos.sources.ibge.localidades import read_localidades

TABLE = Path(__file__).parent.parent / "src/postos/domain/data/municipalities.json"


def main(replies: list[str]) -> None:
    towns = dict(bundled_table().by_code)
    for reply in replies:
        towns |= {town.ibge: town for town in read_localidades(unwrap(Path(reply))[0])}
    TABLE.write_bytes(table_file(towns.values()))
    print(f"{len(towns):,} municipalities written to {TABLE}")


if __name__ == "__main__":
    main(sys.argv[1:])
