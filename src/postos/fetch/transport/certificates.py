"""Which authorities are trusted, and the intermediate certificates that servers forget to send."""

import os
import ssl
from pathlib import Path

import certifi
from urllib3.util import create_urllib3_context

from postos.domain.errors import InputError
from postos.fetch.transport.origins import IBGE_API

# Browsers fetch a missing intermediate by themselves; Python does not. Valid to 2036-03-21.
MISSING_INTERMEDIATES = {IBGE_API: Path(__file__).with_name("sectigo-dv-r36.pem")}


def trusted_authorities() -> str:
    """The path of the bundle that the environment names, else of certifi's."""
    for variable in ("REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"):
        if path := os.environ.get(variable):
            if not Path(path).is_dir():
                _require_bundle(variable, path)
            return path
    return certifi.where()


def chain_completer(intermediate: Path) -> ssl.SSLContext:
    """Knows the intermediate, yet accepts only a chain that ends at a trusted root."""
    context = create_urllib3_context()
    # With this flag, the default from Python 3.13, the intermediate itself would be a root.
    context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(intermediate)
    return context


def _require_bundle(variable: str, path: str) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(path)
    except OSError as error:
        fault = "holds no certificate" if isinstance(error, ssl.SSLError) else "cannot be read"
        raise InputError(
            f"{variable} names {path}, which {fault}; point it at a PEM bundle, or unset it"
        ) from None
