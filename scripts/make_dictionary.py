"""Rewrite the table of fields in docs/fields.md from their declaration."""

import json
import re
from pathlib import Path

from postos.domain.station import FIELDS

PAGE = Path(__file__).parents[1] / "docs" / "fields.md"


def table() -> str:
    rows = ["| Field | Type | Meaning | Example |", "|---|---|---|---|"]
    for name, field in FIELDS.items():
        kind = "text" if field.kind in ("code", "uuid") else field.kind
        example = json.dumps(field.example, ensure_ascii=False).strip('"')
        rows.append(f"| `{name}` | {kind} | {field.meaning} | `{example}` |")
    return "".join(f"{row}\n" for row in rows)


if __name__ == "__main__":
    page = re.sub(r"\| Field .*\n(\|.*\n)+", lambda _: table(), PAGE.read_text("utf-8"), count=1)
    PAGE.write_text(page, "utf-8")
