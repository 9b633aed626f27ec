"""Real data and contract fixtures, which live beside the checkout and not in it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("POSTOS_TEST_DATA", ROOT.parent / "shared"))


def unavailable(what):
    """Skip on a developer's machine; in CI nothing may be missing."""
    if os.environ.get("CI"):
        pytest.fail(f"{what} must be available in CI")
    pytest.skip(f"{what} is not available")


def _existing(path):
    if not path.exists():
        unavailable(path)
    return path


def real_data(name):
    return _existing(SHARED / "data" / name)


def reported_case(name):
    return _existing(SHARED / "cases" / name)


def hard_file(name):
    return _existing(SHARED / "hard-files" / name)


def contract_fixture(name):
    return _existing(SHARED / "contracts" / "fixtures" / name)
