"""Why a download failed. The class decides on a retry, and the pipeline adds the remedy."""

from postos.domain.errors import PostosError


class FetchError(PostosError):
    """A publisher did not deliver, and asking again at once would not help."""


class UnreachableError(FetchError):
    """The host has no address, or nothing listens there."""


class ForbiddenTargetError(FetchError):
    """A redirect or an address lies outside what postos may contact."""


class BadContentError(FetchError):
    """A reply arrived, but it is not the data that was asked for."""


class TransientError(FetchError):
    """A cut connection or a stall, which may pass."""


class StatusError(FetchError):
    """The server answered with an HTTP error."""

    def __init__(self, host: str, status: int, retry_after_s: float = 0) -> None:
        super().__init__(f"{host} answered HTTP {status}")
        self.status = status
        self.retry_after_s = retry_after_s

    @property
    def is_refusal(self) -> bool:
        return self.status in (401, 403, 429)

    @property
    def is_missing(self) -> bool:
        return self.status in (404, 410)

    @property
    def may_pass(self) -> bool:
        return self.status in (408, 429) or self.status >= 500


class ApiStoppedError(PostosError):
    """Requests to ANP's API are stopped by a STOP record, which only an operator lifts."""
