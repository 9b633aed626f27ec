"""Install postos outside the checkout, from a wheel and from a git URL, and use it there."""

import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
UV = Path(sys.executable).with_name("uv")
SERVER_START_S = 60
MAX_INSTALL_MB = 450
COMMANDS = (
    "export stations.xlsx",
    "accuracy --html accuracy.html",
    "prices --product gasolina",
    "trend --by brand --out trend.svg",
    "release public",
    "dump backup.zip",
    "restore backup.zip --workspace restored",
)


def check(requirement: str, folder: Path) -> None:
    """Without the lock file, as a user's pip would resolve it."""
    subprocess.run([UV, "venv", "--quiet", "--python", sys.executable, folder], check=True)
    install = [UV, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder]
    subprocess.run([*install, requirement], check=True)
    size_mb = sum(path.lstat().st_size for path in folder.rglob("*")) / 1e6
    print(f"{folder.name}: {size_mb:.0f} MB")
    expect(size_mb <= MAX_INSTALL_MB, f"a plain install takes over {MAX_INSTALL_MB} MB")
    postos = folder / "bin/postos"
    environment = {name: value for name, value in os.environ.items() if "POSTOS_" not in name}
    place = {"cwd": folder, "env": environment}
    subprocess.run([postos, "build", ROOT / "examples"], check=True, **place)
    for command in COMMANDS:
        subprocess.run([postos, *command.split()], check=True, stdout=subprocess.DEVNULL, **place)

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([postos, "serve", "--port", str(port)], **place) as server:
        try:
            expect(b"leaflet" in get(port, "/"), "the map page is missing")
            expect(b"EXEMP001" in get(port, "/v1/stations"), "the API lists no station")
        finally:
            server.terminate()

    environment["POSTOS_DATABASE_URL"] = f"postgresql:///postos?host={folder}"
    refusal = subprocess.run([postos, "list"], capture_output=True, text=True, **place)
    expect("postos[postgres]" in refusal.stderr, "a missing extra is not named")


def get(port: int, path: str) -> bytes:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + SERVER_START_S
    while True:
        try:
            with opener.open(f"http://127.0.0.1:{port}{path}") as reply:
                return reply.read()
        except OSError:
            expect(time.monotonic() < deadline, f"the server did not answer {path}")
            time.sleep(0.2)


def expect(holds: bool, complaint: str) -> None:
    if not holds:
        sys.exit(complaint)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="postos-install-") as scratch:
        folder = Path(scratch)
        subprocess.run([UV, "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
        check(str(next(folder.glob("*.whl"))), folder / "from-wheel")
        check(f"postos @ git+{ROOT.as_uri()}", folder / "from-git")
    print("postos works when installed from a wheel and from git")


if __name__ == "__main__":
    main()
