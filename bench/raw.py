"""What compression saves in `raw/`, and what it costs beside a plain copy.

python -m bench.raw FILE...
"""

import shutil
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from postos.fetch.raw_store import RawStore
from postos.sources.archives import sha256_of


def main() -> None:
    published_bytes = kept_bytes = keep_s = copy_s = 0.0
    with tempfile.TemporaryDirectory() as scratch:
        raw = RawStore(Path(scratch) / "raw")
        for path in map(Path, sys.argv[1:]):
            sha256, start_s = sha256_of(path), time.process_time()
            kept = raw.keep_local(path, sha256, datetime.now(UTC))
            kept_at_s = time.process_time()
            shutil.copyfile(path, Path(scratch) / "copy")
            keep_s += kept_at_s - start_s
            copy_s += time.process_time() - kept_at_s
            published_bytes += path.stat().st_size
            kept_bytes += kept.stat().st_size
    print(f"{published_bytes / 1e6:.2f} MB kept as {kept_bytes / 1e6:.2f} MB")
    print(f"{keep_s:.3f} CPU s; a plain copy takes {copy_s:.3f}")


if __name__ == "__main__":
    main()
