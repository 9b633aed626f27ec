"""The view that a command reads: today's directory, one generation, or that of a past day."""

from contextlib import AbstractContextManager

from postos.directory.queries.view import Reader, View
from postos.domain.errors import InputError
from postos.pipeline.workspace import Workspace


def open_view(
    workspace: Workspace,
    generation: int | None = None,
    as_of: str | None = None,
    as_published: bool = False,
) -> AbstractContextManager[View]:
    if as_of is None:
        return Reader(workspace.store).view(generation, as_published=as_published)
    if generation is not None:
        raise InputError("--as-of and --generation each choose a directory", "give one of them")
    from postos.pipeline.reading.past import view_as_of  # slow to import

    return view_as_of(workspace, as_of)
