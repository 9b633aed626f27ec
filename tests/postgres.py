"""A throwaway PostgreSQL server with PostGIS, reachable only through a private socket."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg

from postos.directory.stores.postgis import make_engine
from tests.reference import unavailable

# PostgreSQL and PgBouncer refuse to run as root.
_USER = "postgres" if os.geteuid() == 0 else None
TEMPLATE = "with_postgis"
_THROWAWAY = ("fsync=off", "full_page_writes=off", "wal_level=minimal", "max_wal_senders=0")
_kept_engines = {}


def find_binaries():
    """The bin folder of the newest server that has PostGIS, or None."""
    for folder in sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True):
        if Path(f"/usr/share/postgresql/{folder.parent.name}/extension/postgis.control").exists():
            return folder
    if pg_config := shutil.which("pg_config"):
        bin_dir, share_dir = subprocess.check_output(
            [pg_config, "--bindir", "--sharedir"], text=True
        ).splitlines()
        if Path(share_dir, "extension/postgis.control").exists():
            return Path(bin_dir)
    return None


def kept_engine(url):
    """Its connection outlives the store, since a new one costs more than a small command does."""
    key = os.getpid(), url
    if key not in _kept_engines:
        _kept_engines[key] = make_engine(url)
        _kept_engines[key].dispose = lambda: None
    return _kept_engines[key]


class Server:
    def __init__(self, binaries, folder):
        self.binaries, self.folder = binaries, folder

    def url(self, database, user="postgres"):
        return f"postgresql://{user}@/{database}?host={self.folder}"

    def new_database(self, template=TEMPLATE):
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        return name

    def execute(self, statement, database="postgres"):
        """Kept connections end first: they would miss a new setting, and hinder a copy."""
        while _kept_engines:
            _kept_engines.popitem()[1].pool.dispose()
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            connection.execute(statement)


@contextmanager
def running_server(binaries, durable=False):
    folder = Path(tempfile.mkdtemp(prefix="postos-pg-"))
    if _USER:
        shutil.chown(folder, _USER)

    def run(program, *arguments):
        command = [binaries / program, "-D", folder / "data", *arguments]
        subprocess.run(command, user=_USER, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    settings = ("listen_addresses=''", *(() if durable else _THROWAWAY))
    options = " -c ".join([f"-k {folder}", *settings])
    try:
        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-w", "-l", folder / "log", "-o", options, "start")
        try:
            server = Server(binaries, folder)
            server.execute(f"CREATE DATABASE {TEMPLATE}")
            server.execute("CREATE EXTENSION postgis", TEMPLATE)
            yield server
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
    finally:
        shutil.rmtree(folder)


@contextmanager
def transaction_pooling(server):
    """PgBouncer in front of `server`. No transaction finds anything that another one left."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    folder = server.folder / "pool"
    folder.mkdir()
    folder.chmod(0o777)
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={server.folder} user=postgres\n"
        f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_port = 5432\nauth_type = any\n"
        "pool_mode = transaction\nserver_reset_query_always = 1\n"
        "log_connections = 0\nlog_disconnections = 0\n"
    )
    command = [program or unavailable("PgBouncer"), folder / "pgbouncer.ini"]
    with subprocess.Popen(command, user=_USER, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("process up" in line for line in process.stderr)
            yield Server(server.binaries, folder)
        finally:
            process.kill()
