"""Store a workspace, its dump and a PostGIS dump, for every later release to open.

python -m tests.compatibility.store_sample NAME
"""

import gzip
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.postgres import find_binaries, running_server
from tests.reference import ROOT
from tests.samples import inspected, write_assays, write_inspections
from tests.site import Site

SAMPLES = Path(__file__).parent / "samples"
REVIEWED, REJECTED, SUSPENDED = "EXEMP001000101", "EXEMP002000156", "EXEMP004000145"


def live_a_little(site, folder):
    """Leave a row in every table: editions, prices, verdicts, an act, a retraction and a hold."""
    examples = shutil.copytree(ROOT / "examples", folder / "examples", dirs_exist_ok=True)
    site.run("build", examples)
    reviewer = ("--reviewer", "ops-team")
    site.run("review", "accept", REVIEWED, *reviewer)
    site.run("review", "reject", REJECTED, *reviewer)
    site.run("review", "reject", SUSPENDED, *reviewer)
    site.run("review", "undo", SUSPENDED, *reviewer)
    site.run("review", "suggest", SUSPENDED, *reviewer, "--lat", "-15.6", "--lon", "-56.1")
    acts, later = folder / "acts.csv", folder / "later.csv"
    acts.write_text(f"cnpj,kind,state,date,reference\n{SUSPENDED},act,suspended,2026-07-01,act 1\n")
    site.run("record", acts)
    wrong = folder / "wrong-acts.csv"
    wrong.write_text(f"cnpj,kind,state,date,reference\n{REVIEWED},act,revoked,2026-07-02,act 2\n")
    site.run("record", wrong)
    site.run("retract", wrong, "--reason", "another station's act")
    lines = (examples / "registry.csv").read_text().splitlines(keepends=True)
    later.write_text("".join([*lines[:-2], lines[3].replace("IPIRANGA", "ALE")]))
    site.run("build", later, "--edition", "2026-08-01")
    later.write_text("".join([*lines[:9], "not;a;station\n"]))
    site.run("build", later, "--edition", "2026-09-01", code=3)


def add_what_0_3_keeps(site, folder):
    """Fuel samples with results, an inspection, IBGE's table, a setting, and a batch."""
    assays = write_assays(folder / "assays.csv", [(1, "7", "2026-06-02", "pH", "7,1", "Não")])
    visit = write_inspections(folder / "inspections.xlsx", [inspected(REVIEWED, "02/06/2026", 101)])
    (folder / "towns.json").write_text('[{"municipio-id":5103403,"municipio-nome":"Cuiabá"}]')
    (site.root / "postos.toml").write_text("[states]\nregistry_authorizes = true\n")
    site.run("build", assays, visit, folder / "towns.json")
    site.run("prepare", folder / "examples/anp-api.json", "--out", site.root / "batches/api")


def contents(site):
    """All that a user can read back, without the times at which it was written."""
    shown = [site.json("show", cnpj) for cnpj in site.stations()]
    found = {"shown": shown, "quarantine": site.json("quarantine", "--all")}
    found |= {"queue": sorted(item["cnpj"] for item in site.json("review", "list"))}
    for station in shown:
        for revision in station["history"]:
            del revision["published_at"]
    held = site.json("status")["held"]
    for report in held:
        del report["given_at"]
    return found | {"held": held}


def main(name):
    target = SAMPLES / name
    target.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch, running_server(find_binaries()) as server:
        folder, url = Path(scratch), server.url(server.new_database())
        sqlite, postgis = Site(folder / "sqlite"), Site(folder / "postgis", url)
        for site in (sqlite, postgis):
            live_a_little(site, folder)
            add_what_0_3_keeps(site, folder)
        assert contents(sqlite) == contents(postgis)
        sqlite.run("dump", target / "dump.zip")
        shutil.rmtree(sqlite.root / "cache")
        shutil.make_archive(target / "workspace", "zip", sqlite.root)
        dump = [server.binaries / "pg_dump", "--schema=postos", "--no-owner", "--no-acl", url]
        (target / "postgis.sql.gz").write_bytes(gzip.compress(subprocess.check_output(dump)))
        expected = json.dumps(contents(sqlite), ensure_ascii=False).encode()
        (target / "contents.json.gz").write_bytes(gzip.compress(expected))


if __name__ == "__main__":
    main(sys.argv[1])
