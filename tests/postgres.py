"""A throwaway PostgreSQL server with PostGIS, reachable only through a private socket."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg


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


class Server:
    def __init__(self, binaries, folder):
        self.binaries, self.folder = binaries, folder

    def url(self, database, user="postgres"):
        return f"postgresql://{user}@/{database}?host={self.folder}"

    def new_database(self, template="with_postgis"):
        name = f"test_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return name

    def execute(self, statement, database="postgres"):
        with psycopg.connect(self.url(database), autocommit=True) as connection:
            connection.execute(statement)


@contextmanager
def running_server(binaries, durable=False):
    folder = Path(tempfile.mkdtemp(prefix="postos-pg-"))
    # PostgreSQL refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)

    def run(program, *arguments):
        command = [binaries / program, "-D", folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    options = f"-k {folder} -c listen_addresses='' -c fsync={'on' if durable else 'off'}"
    try:
        run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-w", "-l", folder / "log", "-o", options, "start")
        try:
            server = Server(binaries, folder)
            server.execute("CREATE DATABASE with_postgis")
            server.execute("CREATE EXTENSION postgis", "with_postgis")
            yield server
        finally:
            run("pg_ctl", "-m", "immediate", "stop")
    finally:
        shutil.rmtree(folder)
