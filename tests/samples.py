"""Invented stations, written in ANP's layouts."""

import csv
import json
import zipfile
from xml.sax.saxutils import escape

import openpyxl

from postos.domain.identity.cnpj import with_check_digits

HEADER = (
    "CODIGOISIMP AUTORIZACAO DATAPUBLICACAO RAZAOSOCIAL CNPJ ENDERECO COMPLEMENTO BAIRRO CEP UF "
    "MUNICIPIO BANDEIRA DATAVINCULACAO"
).split()
API_KEYS = (
    "codigoSIMP autorizacao dataPublicacao razaoSocial cnpj endereco complemento bairro cep uf "
    "municipio distribuidora dataVinculacao"
).split()


def cnpj(number):
    return with_check_digits(f"{number:08}0001")


def format_cnpj(text):
    return f"{text[:2]}.{text[2:5]}.{text[5:8]}/{text[8:12]}-{text[12:]}"


def row(number, **changes):
    """Station `number`, in Cuiabá. `point=(lat, lon)` and `products=[...]` reach API pages only."""
    values = (
        *(str(1000 + number), f"PR/MT{number:07}", "01/03/2024", f"POSTO EXEMPLO {number} LTDA"),
        *(cnpj(number), f"RUA DAS ACÁCIAS,  {10 * number}", "", "CENTRO", "78005000", "MT"),
        *("CUIABA", "VIBRA", "15/03/2024"),
    )
    return dict(zip(HEADER, values, strict=True)) | changes


def rows(count, start=1, **changes):
    return [row(number, **changes) for number in range(start, start + count)]


def write_registry(path, stations, delimiter=";", encoding="utf-8"):
    with path.open("w", encoding=encoding, newline="") as stream:
        writer = csv.DictWriter(stream, HEADER, delimiter=delimiter, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(stations)
    return path


def write_ods(path, table, gap_rows=1):
    """As LibreOffice writes it, with the empty rest of each row and of the sheet as repeats."""

    def cell(value):
        kind = f'"float" office:value="{value}"' if isinstance(value, int) else '"string"'
        text = escape(str(value)).replace("  ", " <text:s/>")
        content = f"<text:p>{text}</text:p>"
        return f"<table:table-cell office:value-type={kind}>{content}</table:table-cell>"

    def line(cells, repeats=1):
        rest = '<table:table-cell table:number-columns-repeated="16000"/>'
        opening = f'<table:table-row table:number-rows-repeated="{repeats}">'
        return f"{opening}{cells}{rest}</table:table-row>"

    header, *body = (line("".join(map(cell, values))) for values in table)
    lines = header + line("", gap_rows) + "".join(body) + line("", 1_000_000)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr(
            "content.xml",
            "<office:document-content><office:body><office:spreadsheet>"
            f'<table:table table:name="Postos">{lines}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return path


def api_record(station):
    latitude, longitude = station.get("point", ("", ""))
    products = station.get("products", ["GASOLINA C COMUM"])
    return {key: station[name] for key, name in zip(API_KEYS, HEADER, strict=True)} | {
        "produtos": [{"produto": name, "tancagem": 15, "qtdeBicos": 4} for name in products],
        "latitude": str(latitude),
        "longitude": str(longitude),
        "srid": "4674" if latitude else "",
        "src": "SIRGAS2000" if latitude else "",
        "dataObtencao": "15/06/2024" if latitude else "",
    }


def write_api_page(path, stations, page=1, pages=1, total=None):
    paging = {"numeroPagina": page, "totalPagina": pages, "totalRegistro": total or len(stations)}
    reply = {
        "status": 200,
        "title": "Dados Encontrados",
        "succeeded": True,
        "data": [api_record(station) for station in stations],
        "searchPageFilter": paging | {"tamanhoPagina": 5000},
    }
    path.write_text(json.dumps(reply), encoding="utf-8")
    return path


def write_osm_sites(path, numbers, day=None, latitude=-15.6):
    """An Overpass export in which each of these stations is mapped and tagged with its CNPJ."""
    features = [
        {
            "type": "Feature",
            "properties": {"@id": f"node/{n}", "amenity": "fuel", "ref:vatin": f"BR{cnpj(n)}"},
            "geometry": {"type": "Point", "coordinates": [-56.1, latitude - n / 100]},
        }
        for n in numbers
    ]
    export = {"type": "FeatureCollection", "generator": "overpass-turbo"}
    export |= {"timestamp": f"{day}T00:00:00Z"} if day else {}
    path.write_text(json.dumps(export | {"features": features}))
    return path


SURVEY_HEADER = (
    "Regiao - Sigla;Estado - Sigla;Municipio;Revenda;CNPJ da Revenda;Nome da Rua;Numero Rua;"
    "Complemento;Bairro;Cep;Produto;Data da Coleta;Valor de Venda;Valor de Compra;"
    "Unidade de Medida;Bandeira"
)


def price(number, amount="5,99", day="15/04/2024", product="DIESEL S10", unit=None):
    """A line of the price survey's CSV, for station `number`."""
    unit = unit or ("R$ / m³" if product == "GNV" else "R$ / litro")
    place = f"CO;MT;CUIABA;POSTO EXEMPLO {number} LTDA; {format_cnpj(cnpj(number))};RUA A;1;;CENTRO"
    return f"{place};78005-000;{product};{day};{amount};;{unit};BRANCA"


def write_survey(path, lines):
    path.write_text("\r\n".join([SURVEY_HEADER, *lines, ""]), encoding="utf-8-sig", newline="")
    return path


def inspected(
    who,
    day,
    document,
    procedure="Boletim de Fiscalização",
    result="Sem Registro de Ocorrência",
    **changes,
):
    """A row of ANP's inspections, of a station by its number or of any text in its place."""
    cells = {"name": "POSTO EXEMPLO LTDA", "segment": "Revenda de Combustíveis"} | changes
    number = cnpj(who) if isinstance(who, int) else who
    return [
        "MT",
        "CUIABA",
        "CENTRO",
        "RUA A",
        number,
        *cells.values(),
        day,
        document,
        procedure,
        result,
    ]


def write_inspections(target, inspections):
    header = (
        "UF,Município,Bairro,ENDEREÇO,CNPJ/CPF,Agente Econômico,Segmento Fiscalizado,DATA DO DF,"
        "Número do Documento,Procedimento de Fiscalização,Resultado"
    )
    book = openpyxl.Workbook()
    for cells in (header.split(","), *inspections):
        book.active.append(cells)
    book.save(target)
    return target


def write_assays(path, assays):
    """Each is (station number, sample id, day, assay, result, conforming)."""
    header = "CnpjPosto;IdNumeric;DataColeta;Ensaio;Resultado;Conforme;Produto;Latitude;Longitude"
    lines = [";".join([cnpj(n), *rest, "ETANOL HIDRATADO COMUM", "", ""]) for n, *rest in assays]
    path.write_text("\n".join([header, *lines, ""]), encoding="utf-8")
    return path


def write_week(target, prices):
    """The weekly workbook. Each price is (station number, trade name, product, amount, date)."""
    book = openpyxl.Workbook()
    for title in ("SISTEMA DE LEVANTAMENTO DE PREÇOS", None, "COMBUSTÍVEL: TODOS"):
        book.active.append([title])
    header = "CNPJ,FANTASIA,PRODUTO,PREÇO DE REVENDA,DATA DA COLETA,UNIDADE DE MEDIDA,RAZÃO"
    book.active.append(header.split(","))
    for number, name, product, amount, day in prices:
        unit = "R$ / 13 kg" if product == "GLP" else "R$ / litro"
        book.active.append([int(cnpj(number)), name, product, amount, day, unit, "POSTO LTDA"])
    book.save(target)
    return target
