"""A loopback server that stands in for every publisher, and a clock that never waits."""

import gzip
import hashlib
import io
import json
import re
import threading
import zipfile
from base64 import b64encode
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from postos.fetch.transport.throttle import Clock

ANP = "/anp/pt-br/centrais-de-conteudo/dados-abertos/arquivos"
REGISTRY = (
    f"{ANP}/arquivos-dados-cadastrais-dos-revendedores-varejistas-de-combustiveis-automotivos"
    "/dados-cadastrais-revendedores-varejistas-combustiveis-automoveis.csv"
)
PRICES = f"{ANP}/shpc/qus/ultimas-4-semanas"
WEEKLY_PRICES = "/anp/pt-br/assuntos/precos-e-defesa-da-concorrencia/precos"
PRICES_PAGE = f"{WEEKLY_PRICES}/levantamento-de-precos-de-combustiveis-ultimas-semanas-pesquisadas"
INSPECTIONS = (
    "/anp/pt-br/centrais-de-conteudo/paineis-dinamicos-da-anp/arquivos-dados-brutos-do-painel-"
    "dinamico-da-fiscalizacao-do-abastecimento-da-sfi/dados-fisc-a-partir-2019.xlsx"
)
API = "/v1/combustivel"
MUNICIPALITIES = "/api/v1/localidades/municipios"
BOUNDARIES = "/api/v4/malhas/paises/BR"
CNEFE = (
    "/Cadastro_Nacional_de_Enderecos_para_Fins_Estatisticos/Censo_Demografico_2022"
    "/Arquivos_CNEFE/CSV/UF"
)
OSM = "/south-america/brazil"
TOKEN = "s3cretShareT0ken"
NO_DATA = {"status": 200, "title": "Nenhum dado encontrado", "succeeded": True}


class FakeClock(Clock):
    def __init__(self):
        self.moment = datetime(2026, 10, 27, 6, 0, tzinfo=UTC)
        self.slept_s = []

    def now(self):
        return self.moment

    def sleep(self, duration_s):
        self.slept_s.append(duration_s)
        self.advance(seconds=duration_s)

    def advance(self, **duration):
        self.moment += timedelta(**duration)


@dataclass
class Answer:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    """A value of None leaves the header out."""
    cut_at: int | None = None
    stall_at: int | None = None


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict


class Server(ThreadingHTTPServer):
    """A route is an Answer, a function of the request, or a list of these whose last one stays."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.routes, self.requests = {}, []
        self.closing = threading.Event()

    def start(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def stop(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""

    def asked(self, path):
        return [request for request in self.requests if request.path == path]

    def answer(self, request):
        self.requests.append(request)
        route = self.routes.get(request.path, Answer(b"<html>Not found</html>", 404))
        if isinstance(route, list):
            route = route.pop(0) if len(route) > 1 else route[0]
        return route(request) if callable(route) else route


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url = urlsplit(self.path)
        request = Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers)
        self.reply(self.server.answer(request))

    def reply(self, answer):
        headers = {"Content-Length": len(answer.body), **answer.headers}
        self.send_response(answer.status)
        for name, value in headers.items():
            if value is not None:
                self.send_header(name, str(value))
        self.end_headers()
        end = answer.stall_at if answer.cut_at is None else answer.cut_at
        self.wfile.write(answer.body[:end])
        if answer.stall_at is not None:
            self.server.closing.wait()
        self.close_connection = end is not None or headers["Content-Length"] != len(answer.body)

    def do_PROPFIND(self):
        self.do_GET()

    def log_message(self, *_):
        pass


def static(body, *, etag=True, **faults):
    """A file as a web server gives it, with conditional and Range requests."""
    tag = f'"{hashlib.sha256(body).hexdigest()[:12]}"'
    headers = {"ETag": tag} if etag else {}

    def answer(request):
        if request.headers["If-None-Match"] == tag:
            return Answer(status=304)
        span = re.fullmatch(r"bytes=(\d+)-(\d*)", request.headers["Range"] or "")
        if not span or request.headers["If-Range"] not in (None, tag):
            return Answer(body, 200, headers, **faults)
        first, last = int(span[1]), int(span[2] or len(body) - 1)
        if first >= len(body):
            return Answer(status=416, headers={"Content-Range": f"bytes */{len(body)}"})
        where = {"Content-Range": f"bytes {first}-{last}/{len(body)}"}
        return Answer(body[first : last + 1], 206, headers | where, **faults)

    return answer


def redirect(location, status=302):
    return Answer(status=status, headers={"Location": location})


def gzipped(body):
    return Answer(gzip.compress(body, 1), headers={"Content-Encoding": "gzip"})


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return packed.getvalue()


def as_json(document, status=200):
    return Answer(json.dumps(document).encode(), status)


def api(records, page_size=5000, **envelope):
    def answer(request):
        query = dict(request.query)
        number = int(query.pop("numeropagina", 1))
        found = [r for r in records if all(r[key] == value for key, value in query.items())]
        page = found[(number - 1) * page_size : number * page_size]
        paging = {
            "numeroPagina": number,
            "tamanhoPagina": page_size,
            "totalRegistro": len(found),
            "totalPagina": -(-len(found) // page_size),
        }
        reply = {"status": 200, "title": "Dados Encontrados", "succeeded": True, "data": page}
        return as_json(reply | {"searchPageFilter": paging | envelope} if page else NO_DATA)

    return answer


def geofabrik(body, day="261025"):
    dated = f"{OSM}/brazil-{day}.osm.pbf"
    return {
        "/south-america/brazil-latest.osm.pbf": redirect(
            f"https://download.geofabrik.de{OSM}/brazil-latest.osm.pbf", 301
        ),
        f"{OSM}/brazil-latest.osm.pbf": redirect(f"brazil-{day}.osm.pbf", 307),
        dated: static(body, etag=False),
        f"{dated}.md5": Answer(f"{hashlib.md5(body).hexdigest()}  brazil-{day}.osm.pbf\n".encode()),
    }


def receita(files_by_month, folder="", **faults):
    root = f"/public.php/webdav{folder}/"
    routes = {root: _webdav(root, {f"{month}/": b"" for month in files_by_month})}
    routes.setdefault("/public.php/webdav/", _webdav("/public.php/webdav/", {"Dados/": b""}))
    for month, files in files_by_month.items():
        routes[f"{root}{month}/"] = _webdav(f"{root}{month}/", files)
        for name, body in files.items():
            if folder:
                routes[f"{root}{month}/{name}"] = _behind_login(static(body, **faults))
            else:
                routes[f"/public.php/dav/files/{TOKEN}/{month}/{name}"] = static(body, **faults)
    return routes


def _behind_login(route):
    login = "Basic " + b64encode(f"{TOKEN}:".encode()).decode()
    return lambda asked: (
        route(asked) if asked.headers["Authorization"] == login else Answer(status=401)
    )


def _webdav(folder, files):
    items = "".join(
        f"<d:response><d:href>{folder}{name}</d:href><d:propstat><d:prop><d:getcontentlength>"
        f"{len(body)}</d:getcontentlength></d:prop></d:propstat></d:response>"
        for name, body in {"": b"", **files}.items()
    )
    listing = f'<?xml version="1.0"?><d:multistatus xmlns:d="DAV:">{items}</d:multistatus>'

    def answer(request):
        is_listing = (request.method, request.headers["Depth"]) == ("PROPFIND", "1")
        return Answer(listing.encode(), 207) if is_listing else Answer(status=405)

    return _behind_login(answer)


def overture(parts, release="2026-10-21.0"):
    prefix = f"release/{release}/theme=places/type=place/"
    files = {f"{prefix}part-{n:05}-c000.zstd.parquet": body for n, body in enumerate(parts)}
    items = "".join(
        f"<Contents><Key>{key}</Key><Size>{len(body)}</Size></Contents>"
        for key, body in files.items()
    )
    namespace = "http://s3.amazonaws.com/doc/2006-03-01/"
    listing = Answer(f'<ListBucketResult xmlns="{namespace}">{items}</ListBucketResult>'.encode())
    query = {"list-type": "2", "prefix": prefix}
    return {
        "/catalog.json": as_json({"type": "Catalog", "latest": release}),
        "/": lambda request: listing if request.query == query else Answer(status=400),
        **{f"/{key}": static(body) for key, body in files.items()},
    }
