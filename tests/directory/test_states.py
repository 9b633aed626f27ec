"""Authorization, operation and eligibility move only on sourced evidence."""

import pytest

from tests.samples import cnpj, rows, write_registry


@pytest.fixture
def acts(tmp_path):
    def write(*lines):
        text = "".join(f"{cnpj(1)};{line}\n" for line in lines)
        (tmp_path / "acts.csv").write_text("CNPJ;Kind;New state;Date;Reference\n" + text)
        return tmp_path / "acts.csv"

    return write


@pytest.fixture
def situacao(tmp_path):
    def build(site, status, edition, act="PR/MT0000001"):
        (tmp_path / "n.csv").write_text(
            "CNPJ;RAZAO_SOCIAL;LOGRADOURO;NUMERO;COD_IBGE;UF;ATO_AUTORIZACAO;SITUACAO\n"
            f"{cnpj(1)};POSTO UM LTDA;RUA A;12;5103403;MT;{act};{status}\n"
        )
        site.run("build", tmp_path / "n.csv", "--edition", edition)
        return states(site)

    return build


def states(site):
    station = site.json("show", cnpj(1))
    return station["authorization"], station["operation"], station["eligibility"]


def test_acts_move_the_states_once(any_site, tmp_path, acts):
    any_site.run("build", write_registry(tmp_path / "r.csv", rows(1)))
    assert states(any_site) == ("unknown", "unknown", "pending")
    file = acts(
        "operation;Operating;02/01/2025;visit 7", "authorization;authorized;01/01/2025;act 1"
    )
    assert [any_site.json("record", file)["recorded"] for _ in range(2)] == [2, 0]
    assert states(any_site) == ("authorized", "operating", "eligible")
    any_site.run("record", acts("act;revoked;2025-03-01;act 3", "act;suspended;2025-02-01;act 2"))
    assert states(any_site) == ("revoked", "operating", "withdrawn")
    assert len(any_site.json("show", cnpj(1))["transitions"]) == 4


def test_an_operator_verification_grants_eligibility_only(site, tmp_path, acts):
    site.run("build", write_registry(tmp_path / "r.csv", rows(1)))
    site.run("record", acts("verification;verified;2025-01-01;visit 7"))
    assert states(site) == ("unknown", "unknown", "eligible")


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("act;revoked;2025-03-01;", "unsourced"),
        ("act;revoked;;act 2", "date is empty"),
        ("act;authorized;2025-01-01;act 2", "older than"),
        ("verification;authorized;2025-03-01;visit 7", "only an official act"),
        ("operation;operating;2025-03-01;act 2", "cannot go from closed to operating"),
        ("eligibility;eligible;2025-03-01;visit 7", "no suspension"),
        ("eligibility;withdrawn;2025-03-01;visit 7", "cannot go from ineligible"),
        ("operation;revoked;2025-03-01;act 2", "not a state of operation"),
        ("rumour;closed;2025-03-01;a post", "kind 'rumour'"),
    ],
)
def test_one_refused_row_refuses_the_file(site, tmp_path, acts, line, reason):
    site.run("build", write_registry(tmp_path / "r.csv", rows(1)))
    site.run("record", acts("act;suspended;2025-02-01;act 1", "act;closed;2025-02-01;act 1"))
    message = site.error("record", acts(line, "act;revoked;2025-09-01;act 9"))
    assert "acts.csv:2" in message
    assert reason in message
    assert states(site) == ("suspended", "closed", "ineligible")


def test_situacao_feeds_authorization(any_site, situacao):
    assert situacao(any_site, "ATIVA", "2025-01-01", act="") == ("unknown", "unknown", "pending")
    assert situacao(any_site, "ATIVA", "2025-02-01") == ("authorized", "unknown", "eligible")
    assert situacao(any_site, "SUSPENSA", "2025-01-15")[0] == "authorized"
    assert situacao(any_site, "CANCELADA", "2025-03-01") == ("revoked", "unknown", "withdrawn")
    assert situacao(any_site, "ATIVA", "2025-04-01")[0] == "revoked"
    assert "cannot go from revoked" in any_site.json("show", cnpj(1))["conflict"]


def test_the_registry_cannot_lift_an_acts_suspension(site, situacao, acts):
    situacao(site, "ATIVA", "2025-01-01")
    site.run("record", acts("act;suspended;2025-02-01;act 2"))
    assert situacao(site, "ATIVA", "2025-03-01")[0] == "suspended"
    site.run("record", acts("act;authorized;2025-04-01;act 3"))
    assert states(site) == ("authorized", "unknown", "eligible")
