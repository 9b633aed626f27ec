"""The failures that a user can cause or mend. Each message is one line: cause, then remedy."""


class PostosError(Exception):
    """Base of every error that postos raises on purpose."""


class InputError(PostosError):
    """A file or value cannot be read as what it should be."""


class UnknownFormatError(InputError):
    """A file is none of the formats that postos reads."""


class LimitError(InputError):
    """An input is past a documented limit."""


class NotFoundError(PostosError):
    """The station or generation asked for does not exist."""


class NothingPublishedError(NotFoundError):
    def __init__(self) -> None:
        super().__init__(
            "nothing is published yet; run `postos build` or `postos sync`, "
            "or see what is held with `postos status`"
        )


class RefusedError(PostosError):
    """A rule forbids the change, so nothing was written."""


class StaleError(RefusedError):
    """What the change was decided on has changed meanwhile."""


class StoreError(PostosError):
    """The database or the disk failed."""
