import pytest
from msgspec.structs import replace

from bench.generate.receita import EMAIL, PHONE, row, write_receita
from postos.domain.errors import InputError
from postos.sources.archives import BLOCK_BYTES
from postos.sources.receita.establishments import read_receita
from tests.evidence.samples import cnpj, establishment, source
from tests.reference import real_data


def read(tmp_path, content):
    (tmp_path / "a.ESTABELE").write_bytes(content)
    return read_receita(source(tmp_path / "a.ESTABELE"), {cnpj(1), cnpj(2), "12ABC34501DE35"})


def test_the_two_real_fuel_sellers():
    wanted = {"44244945000124", "29112133000131"}
    reading = read_receita(source(real_data("other/receita.ESTABELE")), wanted)
    assert (reading.rows_read, reading.note) == (2006, "")
    assert [
        (e.status, e.opened_on, e.number, e.municipality_code_receita) for e in reading.records
    ] == [
        ("ativa", "1972-07-04", "175", "6361"),
        ("baixada", "1976-04-26", "S N", "5895"),
    ]


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("SALA\0 2", "SALA 2"),
        ("LOJA A; FUNDOS", "LOJA A; FUNDOS"),
        ("BLOCO\nB", "BLOCO B"),
        ('GALPÃO "C"', 'GALPÃO "C"'),
        ('"A";"B"', '"A";"B"'),
        ("FUNDOS\\", "FUNDOS\\"),
    ],
)
def test_dirt_within_a_field_loses_no_row(tmp_path, written, kept):
    reading = read(tmp_path, row(establishment(1, complement=written)) + row(establishment(2)))
    assert reading.records == [establishment(1, complement=kept), establishment(2)]
    assert reading.rows_read == 2


def test_a_record_is_whole_wherever_a_block_ends(tmp_path):
    wanted, filler = row(establishment(1, complement="A\nB")), row(establishment(3))
    for shift in (0, 1, 9, 17, wanted.index(b"\n") + 1, len(wanted) - 1):
        count, rest = divmod(BLOCK_BYTES - shift, len(filler))
        before = filler * (count - 1) + row(establishment(3, complement="X" * rest))
        reading = read(tmp_path, before + wanted + filler.rstrip())
        assert reading.records == [establishment(1, complement="A B")]
        assert reading.rows_read == count + 2


def test_only_the_stations_own_branch_is_kept(tmp_path):
    lettered = establishment(0, cnpj="12ABC34501DE35", opened_on="")
    branch = replace(establishment(1), cnpj=cnpj(1)[:8] + "000299")
    assert read(tmp_path, row(branch) + row(lettered)).records == [lettered]


def test_a_generated_partition(tmp_path):
    planted = [establishment(serial) for serial in range(1, 50)]
    write_receita(tmp_path / "any.zip", planted, 10_500, seed=1, partition=4)
    reading = read_receita(source(tmp_path / "any.zip"), {entry.cnpj for entry in planted})
    assert (reading.records, reading.rows_read, reading.scopes) == (planted, 10_549, ["4"])


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content[:-12],
        lambda content: content + content[:9],
        lambda content: content.replace(b'"\n', b'";""\n'),
        lambda content: content.replace(b'"', b""),
        lambda content: b"cnpj_basico;cnpj_ordem\n" + content,
        lambda content: content.replace(b'"CENTRO";', b"").replace(b'"\n', b'";""\n'),
    ],
    ids=["cut", "cut early", "extra column", "unquoted", "header", "moved columns"],
)
def test_a_cut_or_changed_file_is_refused_without_quoting_it(tmp_path, change):
    with pytest.raises(InputError, match=r"a\.ESTABELE") as refusal:
        read(tmp_path, change(row(establishment(1)) + row(establishment(2))))
    assert PHONE not in str(refusal.value)
    assert EMAIL not in str(refusal.value)
