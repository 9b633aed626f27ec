"""What postos.toml may hold. An unknown key is an error, so no typo passes for a choice."""

import re
from typing import Literal

import msgspec

from postos.domain.places.location import LocationPolicy

_CREDENTIALS = re.compile(r"^((?:\w+://)?).*@", re.DOTALL)


class ReceitaSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    share_url: str = ""

    def __repr__(self) -> str:
        return "ReceitaSettings(...)"


class ReviewSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    token: str = ""

    def __repr__(self) -> str:
        return "ReviewSettings(...)"


class RegistrySettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    contract: Literal["v1", "v2"] = "v1"


class StateSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    registry_authorizes: bool = False
    observation_proves_operation: bool = False


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    registry: RegistrySettings = RegistrySettings()
    locations: LocationPolicy = LocationPolicy()
    states: StateSettings = StateSettings()
    mirrors: dict[str, str] = {}
    receita: ReceitaSettings = ReceitaSettings()
    review: ReviewSettings = ReviewSettings()
    proxy: str = ""
    redirect_hosts: tuple[str, ...] = ()
    """Besides the publishers' own, hosts to which a download may be redirected."""

    def __repr__(self) -> str:
        return "Settings(...)"

    def without_secrets(self) -> "Settings":
        return msgspec.structs.replace(
            self,
            receita=ReceitaSettings(),
            review=ReviewSettings(),
            proxy=_CREDENTIALS.sub(r"\1", self.proxy),
            mirrors={host: _CREDENTIALS.sub(r"\1", url) for host, url in self.mirrors.items()},
        )
