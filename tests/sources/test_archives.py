"""A zip's members, as writers make them and as damage leaves them."""

import os
import random
import zipfile
from pathlib import Path

import pytest

from postos.domain.errors import InputError, LimitError
from postos.domain.policy import MIB
from postos.sources.archives import SourceFile, unwrap

CONTENT = random.Random(1).randbytes(MIB) + bytes(2 * MIB)


def member(tmp_path, content=CONTENT, method=zipfile.ZIP_DEFLATED, **stated):
    with zipfile.ZipFile(tmp_path / "given.zip", "w", method) as archive:
        archive.writestr("data.csv", content)
        for name, value in stated.items():
            setattr(archive.getinfo("data.csv"), name, value)
    return unwrap(tmp_path / "given.zip")[0]


@pytest.mark.parametrize("method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_STORED])
@pytest.mark.parametrize("content", [CONTENT, b""], ids=["large", "empty"])
def test_a_member_is_read_whole(tmp_path, method, content):
    assert member(tmp_path, content, method).read(4 * MIB) == content


def test_an_empty_member_may_have_no_deflated_bytes(tmp_path):
    assert member(tmp_path, b"", compress_size=0).read(MIB) == b""


@pytest.mark.parametrize("stated", [{"file_size": MIB}, {"compress_size": MIB // 2}])
def test_a_member_of_another_size_than_stated_is_damaged(tmp_path, stated):
    with pytest.raises(InputError, match="damaged archive"):
        member(tmp_path, **stated).read(4 * MIB)


def test_a_false_size_does_not_get_a_member_past_the_limit(tmp_path):
    with pytest.raises(LimitError, match="over the limit of 1 MiB"):
        member(tmp_path, file_size=100).read(MIB)


def test_a_pipe_states_no_size_and_has_the_limit_too():
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb"):
        with os.fdopen(writing, "wb") as stream:
            stream.write(bytes(101))
        with pytest.raises(LimitError):
            SourceFile(Path(f"/dev/fd/{reading}")).read(100)


def test_a_member_with_a_password_is_named(tmp_path):
    with pytest.raises(InputError, match=r"File 'data\.csv' is encrypted.*unpack it first"):
        member(tmp_path, flag_bits=1).read(4 * MIB)
