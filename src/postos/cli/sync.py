"""`sync` and `fetch`, the two commands that use the network."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from postos.cli import options as opt
from postos.cli.build import print_summary, print_warnings
from postos.cli.present import print_json, print_table, progress_bars, say, say_aside, warn
from postos.domain.errors import InputError

if TYPE_CHECKING:
    from postos.pipeline.sync import Listener, SourceReport

DAILY_SOURCES = ("municipalities", "boundaries", "registry", "api")
OPTIONAL_SOURCES = ("pmqc", "prices", "inspections", "osm", "cnefe", "receita", "overture")
_SOURCES = DAILY_SOURCES + OPTIONAL_SOURCES

Ufs = Annotated[
    list[str] | None,
    typer.Option("--uf", metavar="UF", help="Limit the API and CNEFE to states, such as SP,RJ."),
]
Since = Annotated[str | None, opt.day_option("prices: also fetch those from this day on.")]


def sync(
    workspace: opt.WorkspaceOption = None,
    uf: Ufs = None,
    extras: Annotated[
        list[str] | None,
        typer.Option("--with", metavar="SOURCE", help=f"{','.join(OPTIONAL_SOURCES)} or all."),
    ] = None,
    since: Since = None,
    accept_held: opt.AcceptHeld = False,
    as_json: opt.JsonOption = False,
) -> None:
    """Fetch the official sources, then build: the daily job."""
    named = _values(extras, "--with", lambda name: _one_of(name, (*OPTIONAL_SOURCES, "all")))
    sources = [*DAILY_SOURCES, *(s for s in OPTIONAL_SOURCES if s in named or "all" in named)]
    ufs = _ufs(uf)
    _check_since(since, sources)

    from postos.pipeline import sync as step

    unnamed = [source for source in sources if source not in named]
    request = step.FetchRequest(sources, ufs, if_configured=unnamed, since=since)
    with opt.open_workspace(workspace) as opened, _listening() as listener:
        result = step.sync(opened, request, listener, accept_held=accept_held)
    if as_json:
        print_json(result)
    else:
        _print_sources(result.sources)
        if result.build:
            say()
            print_summary(result.build)
    if result.build:
        print_warnings(result.build)
    _finish(result.sources, held=bool(result.build and result.build.held))


def fetch(
    source: Annotated[str, typer.Argument(help=f"One of {', '.join(_SOURCES)}.")],
    workspace: opt.WorkspaceOption = None,
    uf: Ufs = None,
    cnpj: Annotated[
        list[str] | None,
        typer.Option("--cnpj", metavar="CNPJ", help="api: look these up; 1,000 a day at most."),
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="api: lift a STOP and go on.")] = False,
    since: Since = None,
    as_json: opt.JsonOption = False,
) -> None:
    """Download one source into the workspace, without building."""
    from postos.domain.identity.cnpj import parse_cnpj

    source = opt.parsed(source, lambda name: _one_of(name, _SOURCES), "SOURCE")
    ufs, cnpjs = _ufs(uf), _values(cnpj, "--cnpj", parse_cnpj)
    if source != "api" and (cnpjs or resume):
        raise typer.BadParameter("--cnpj and --resume belong to `fetch api`")
    _check_since(since, [source])
    if ufs and cnpjs:
        raise typer.BadParameter("give --uf or --cnpj, not both")

    from postos.pipeline import sync as step

    request = step.FetchRequest([source], ufs, cnpjs, resume, since=since)
    with opt.open_workspace(workspace) as opened, _listening() as listener:
        reports = step.fetch(opened, request, listener)
    if as_json:
        print_json({"sources": reports})
    else:
        _print_sources(reports)
        flags = ["--workspace", str(workspace)] if workspace else []
        _print_build_command(reports, [*flags, "--partial"] if cnpjs else flags)
    _finish(reports, held=False)


def _check_since(since: str | None, sources: Sequence[str]) -> None:
    if since and "prices" not in sources:
        raise typer.BadParameter("--since is for prices, which were not asked for")


def _ufs(given: list[str] | None) -> list[str]:
    from postos.domain.addresses.municipality import parse_uf

    return _values(given, "--uf", parse_uf)


def _values(given: list[str] | None, option: str, parse: Callable[[str], str]) -> list[str]:
    """An option may be repeated, or hold a list with commas."""
    return [opt.parsed(text, parse, option) for texts in given or () for text in texts.split(",")]


def _one_of(name: str, choices: Sequence[str]) -> str:
    if name.lower() not in choices:
        raise InputError(f"{name[:40]!r} is not one of {', '.join(choices)}")
    return name.lower()


@contextmanager
def _listening() -> Iterator["Listener"]:
    from postos.pipeline.sync import Listener

    try:
        with progress_bars() as progress:
            yield Listener(progress, say_aside)
    except KeyboardInterrupt:
        warn("what had arrived is kept; run the same command to go on", "interrupted")
        raise


def _print_sources(reports: Sequence["SourceReport"]) -> None:
    from postos.pipeline.sync import format_size

    rows = []
    for (source, state), alike in groupby(reports, lambda report: (report.source, report.state)):
        group = list(alike)
        edition = max(report.edition or "" for report in group) or None
        if edition and state in ("failed", "stopped"):
            edition = f"keeping {edition}"
        size_bytes = sum(report.size_bytes for report in group)
        keys = " ".join(report.key for report in group)
        rows.append((source, state, edition, format_size(size_bytes) if size_bytes else None, keys))
    print_table(("SOURCE", "STATE", "EDITION", "SIZE", "PARTS"), rows)


def _print_build_command(reports: Sequence["SourceReport"], flags: list[str]) -> None:
    if arrived := [report for report in reports if report.paths]:
        edition = ["--edition", day] if (day := arrived[0].edition_for_build) else []
        paths = [path for report in arrived for path in report.paths]
        say()
        say(f"To use it: {shlex.join(['postos', 'build', *flags, *edition, *paths])}")


def _finish(reports: Sequence["SourceReport"], held: bool) -> None:
    for report in reports:
        if report.notice:
            warn(f"{report.source}: {report.notice}", "skipped")
        if report.error:
            label = "stopped" if report.state == "stopped" else "error"
            warn(f"{f'{report.source} {report.key}'.strip()}: {report.error}", label)
    states = {report.state for report in reports}
    if "failed" in states:
        raise typer.Exit(opt.EXIT_FAILED)
    if held or "stopped" in states:
        raise typer.Exit(opt.EXIT_HELD)
