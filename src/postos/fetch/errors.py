"""Why a download failed, and whether it is worth a retry."""

from postos.domain.errors import InputError, PostosError


class FetchError(PostosError):
    """A publisher did not deliver. Unless it `may_pass`, asking again at once would not help."""

    code = "fetch_failed"
    remedy = "try again later"
    may_pass = is_refusal = is_missing = False
    retry_after_s = 0.0


class UnreachableError(FetchError):
    """The host has no address, or nothing answers there."""

    code = "unreachable"
    remedy = "check the network (behind a proxy, set `proxy` in postos.toml)"


class ProxyError(UnreachableError):
    """The proxy is down, or will not pass the request on."""


class ForbiddenTargetError(FetchError):
    """A redirect or an address lies outside what postos may contact."""

    code = "forbidden_target"


class BadContentError(FetchError):
    """A reply arrived, but it is not the data that was asked for."""

    code = "bad_content"


class TransientError(FetchError):
    """A cut connection or a stall, which may pass."""

    remedy = "run again to go on"
    may_pass = True


class SilenceError(TransientError):
    """Nothing came within the time-out."""


class StatusError(FetchError):
    """The server answered with an HTTP error."""

    def __init__(self, host: str, status: int, retry_after_s: float = 0) -> None:
        super().__init__(f"{host} answered HTTP {status}")
        self.status = status
        self.retry_after_s = retry_after_s
        self.may_pass = status in (408, 429) or status >= 500
        self.is_refusal = status in (401, 403, 429)
        self.is_missing = status in (404, 410)


class ApiStoppedError(PostosError):
    """Requests to ANP's API are stopped by a STOP record, which only an operator lifts."""

    code = "api_stopped"
    remedy = "leave it some hours, then run `postos fetch api --resume`"


class NotConfiguredError(InputError):
    """A source needs a setting that was not given."""

    code = "not_configured"
