"""The failures that a user can cause or mend."""


class PostosError(Exception):
    """Base of every error that postos raises on purpose. It prints as one line."""

    code = "failed"
    """For programs and translations, which therefore need not read the message."""
    remedy = ""

    def __init__(self, cause: str, remedy: str = "", *, code: str = "") -> None:
        super().__init__(cause)
        self.cause, self.remedy, self.code = cause, remedy or self.remedy, code or self.code

    def __str__(self) -> str:
        return f"{self.cause}; {self.remedy}" if self.remedy else self.cause


class InputError(PostosError):
    """A file or value cannot be read as what it should be."""

    code = "invalid_input"


class UnknownFormatError(InputError):
    """A file is none of the formats that postos reads."""

    code = "unknown_format"


class LimitError(InputError):
    """An input is past a documented limit."""

    code = "past_limit"


class NotFoundError(PostosError):
    """The station or generation asked for does not exist."""

    code = "not_found"


class NothingPublishedError(NotFoundError):
    code = "nothing_published"
    remedy = "run `postos build` or `postos sync`, or see what is held with `postos status`"

    def __init__(self, cause: str = "nothing is published yet") -> None:
        super().__init__(cause)


class RefusedError(PostosError):
    """A rule forbids the change, so nothing was written."""

    code = "refused"


class StaleError(RefusedError):
    """What the change was decided on has changed meanwhile."""

    code = "stale_revision"


class StoreError(PostosError):
    """The database or the disk failed."""

    code = "store_failed"
