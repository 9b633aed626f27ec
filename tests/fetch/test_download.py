"""One file on its way into the raw store, and all that can go wrong with it."""

import gzip
import hashlib
from contextlib import closing
from pathlib import Path

import pytest

from postos.domain.errors import StoreError
from postos.domain.reports import no_progress
from postos.domain.settings import Settings
from postos.fetch.download import Downloader, RemoteFile
from postos.fetch.errors import BadContentError
from postos.fetch.transport.client import Client
from postos.fetch.transport.connection import Network
from postos.fetch.transport.origins import GOV_BR, Origins
from tests.fetch.publishers import REGISTRY, Answer, FakeClock, gzipped, static
from tests.reference import real_data


@pytest.fixture(scope="module")
def body():
    return real_data("sp/registry-2018-08.csv").read_bytes()


def content(report):
    return Path(report.paths[0]).read_bytes()


def ranges(server):
    return [request.headers["Range"] for request in server.requests]


def test_a_file_is_kept_by_hash_with_its_url_time_size_and_edition(site, server, clock, body):
    server.routes[REGISTRY] = Answer(body)
    (report,) = site.fetch("registry")
    (entry,) = site.raw.entries()
    (file,) = entry.files
    assert (report.state, entry.edition, content(report)) == ("new", "2026-10-27", body)
    assert report.paths == (str(site.root / "raw" / hashlib.sha256(body).hexdigest() / file.name),)
    assert (file.url, file.fetched_at) == (f"https://www.gov.br{REGISTRY}", clock.now())
    assert file.size_bytes == 1_587_960
    assert site.announced == [f"registry: downloading {file.name} (1.5 MiB)"]


@pytest.mark.parametrize(("etag", "transfers"), [(True, 1), (False, 2)])
def test_unchanged_bytes_get_the_new_days_edition(site, server, clock, body, etag, transfers):
    server.routes[REGISTRY] = static(body, etag=etag)
    (first,) = site.fetch("registry")
    clock.advance(days=1)
    (second,) = site.fetch("registry")
    assert (second.state, second.edition, second.paths) == ("unchanged", "2026-10-28", first.paths)
    assert len(site.announced) == transfers


def test_a_deleted_copy_is_fetched_again_despite_its_etag(site, server, body):
    server.routes[REGISTRY] = static(body)
    Path(site.fetch("registry")[0].paths[0]).unlink()
    assert content(site.fetch("registry")[0]) == body


@pytest.mark.parametrize("is_declared", [True, False])
def test_unasked_gzip_is_taken_off(site, server, body, is_declared):
    server.routes[REGISTRY] = gzipped(body) if is_declared else Answer(gzip.compress(body, 1))
    assert content(site.fetch("registry")[0]) == body


def test_a_cut_connection_is_resumed(site, server, clock, body):
    server.routes[REGISTRY] = static(body, cut_at=600_000)
    assert content(site.fetch("registry")[0]) == body
    assert ranges(server) == [None, "bytes=600000-", "bytes=1200000-"]


def test_retries_are_not_used_up_while_bytes_arrive(site, server, clock, body):
    server.routes[REGISTRY] = static(body, cut_at=100_000)
    assert content(site.fetch("registry")[0]) == body
    assert len(server.requests) == 16 and max(clock.slept_s) <= 1.5


def test_after_three_fruitless_retries_the_next_run_goes_on(site, server, clock, body):
    server.routes[REGISTRY] = [static(body, cut_at=300_000), static(body, cut_at=0)]
    (failed,) = site.fetch("registry")
    assert "cut the connection; run again to go on" in failed.error
    assert (len(server.requests), site.raw.entries()) == (4, [])
    assert 0.5 <= clock.slept_s[0] <= 1.5 and 2 <= clock.slept_s[2] <= 6
    server.routes[REGISTRY] = static(body)
    assert content(site.fetch("registry")[0]) == body
    assert ranges(server)[4] == "bytes=300000-"


def test_bytes_that_cannot_be_resumed_earn_no_retry(site, server, body):
    server.routes[REGISTRY] = [Answer(body, cut_at=1000 * n) for n in range(1, 9)]
    assert (site.fetch("registry")[0].state, len(server.requests)) == ("failed", 4)


def test_without_a_validator_a_daily_file_starts_again(site, server, body):
    server.routes[REGISTRY] = [Answer(body, cut_at=1000), static(body)]
    assert content(site.fetch("registry")[0]) == body
    assert ranges(server) == [None, None]


@pytest.mark.parametrize("heeds_if_range", [True, False])
def test_halves_of_two_editions_are_never_joined(site, server, body, heeds_if_range):
    later = body.replace(b"POSTO", b"PORTO")

    def second_edition(request):
        if not heeds_if_range:
            del request.headers["If-Range"]
        return static(later)(request)

    server.routes[REGISTRY] = [static(body, cut_at=600_000), second_edition]
    assert content(site.fetch("registry")[0]) == later


def test_a_stall_times_out_and_is_resumed(site, server, body):
    site.use(timeout_s=0.3)
    server.routes[REGISTRY] = [static(body, stall_at=500_000), static(body)]
    assert content(site.fetch("registry")[0]) == body
    assert ranges(server)[-1] == "bytes=500000-"


def test_a_lasting_stall_ends_clearly(site, server, body):
    site.use(timeout_s=0.1, retry_pauses_s=())
    server.routes[REGISTRY] = static(body, stall_at=0)
    assert "sent nothing for 0.1 s" in site.fetch("registry")[0].error


def test_a_trickle_counts_as_a_stall(site, server, body):
    class SlowLine(FakeClock):
        def now(self):
            self.advance(seconds=61)
            return self.moment

    site.use(clock=SlowLine())
    server.routes[REGISTRY] = Answer(body, stall_at=10)
    assert "slowed to a trickle" in site.fetch("registry")[0].error


@pytest.mark.parametrize("at_bytes", [1 << 20, 1_587_960])
def test_ctrl_c_keeps_what_had_arrived(site, server, body, at_bytes):
    def press_ctrl_c(label, done, total):
        if done >= at_bytes:
            raise KeyboardInterrupt

    server.routes[REGISTRY] = static(body)
    with pytest.raises(KeyboardInterrupt):
        site.fetch("registry", progress=press_ctrl_c)
    assert site.raw.entries() == []
    assert content(site.fetch("registry")[0]) == body
    assert int(ranges(server)[1].strip("bytes=-")) >= at_bytes


def test_a_busy_server_is_given_the_time_it_asks_for(site, server, clock, body):
    server.routes[REGISTRY] = [Answer(status=503, headers={"Retry-After": 20}), Answer(body)]
    assert (site.fetch("registry")[0].state, clock.slept_s) == ("new", [20])


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(b"\n<!DOCTYPE html><title>Erro</title>"), "sent a web page instead of data"),
        (Answer(b""), "is empty"),
        (Answer(b"name;price\r\nx;1\r\n"), "automoveis.csv"),
        (Answer(b'[{"municipio-id": 3550308, "municipio-nome": "X"}]'), "holds no registry data"),
        (Answer(gzip.compress(b"x" * 5000)[:-9]), "gzip is damaged"),
        (Answer(headers={"Content-Length": 101 << 20}), "over the limit of 100.0 MiB"),
        (Answer(status=403), "www.gov.br answered HTTP 403"),
        (Answer(status=404), "www.gov.br answered HTTP 404"),
    ],
)
def test_a_bad_reply_never_replaces_good_data(site, server, clock, body, answer, cause):
    server.routes[REGISTRY] = [Answer(body), answer]
    site.fetch("registry")
    clock.advance(days=1)
    (report,) = site.fetch("registry")
    assert (report.state, report.edition) == ("failed", "2026-10-27")
    assert cause in report.error
    assert f"https://www.gov.br{REGISTRY} and run `postos build FILE --edition" in report.error
    assert site.raw.path(site.raw.last_good("registry", "").files[0]).read_bytes() == body
    assert len(server.requests) == 2


def download(site, server, max_bytes):
    network = Network(site.network.resolve, FakeClock())
    with closing(Client(Origins(Settings(mirrors={GOV_BR: server.url})), network)) as client:
        downloader = Downloader(client, site.raw, lambda *_: None, no_progress, lambda _: None)
        downloader.download(RemoteFile("test", "", "", f"https://{GOV_BR}/file", "file", max_bytes))


@pytest.mark.parametrize(
    "answer", [Answer(b"x" * 70_000, headers={"Content-Length": None}), gzipped(b"x" * 70_000)]
)
def test_the_cap_holds_without_a_stated_size_and_after_decompression(site, server, answer):
    server.routes["/file"] = answer
    with pytest.raises(BadContentError, match=r"over the limit of 64\.0 KiB"):
        download(site, server, max_bytes=65_536)
    assert list(site.raw.partial_dir.glob("*/*")) == []


def test_free_disk_is_checked_before_the_body_is_read(site, server):
    server.routes["/file"] = Answer(headers={"Content-Length": 1 << 59})
    with pytest.raises(StoreError, match=r"the download needs .* make room"):
        download(site, server, max_bytes=1 << 60)


def test_a_raw_folder_that_cannot_be_written_is_one_line(site):
    site.raw.raw_dir.mkdir()
    site.raw.partial_dir.write_text("in the way")
    assert "check the disk's space and permissions" in site.fetch("registry")[0].error
