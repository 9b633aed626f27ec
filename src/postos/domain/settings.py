"""What postos.toml may hold. An unknown key is an error, so no typo passes for a choice."""

import json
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


class DirectorySettings(msgspec.Struct, frozen=True):
    """Those that change results, which the database therefore keeps."""

    registry: RegistrySettings = RegistrySettings()
    locations: LocationPolicy = LocationPolicy()
    states: StateSettings = StateSettings()

    def changed(self) -> list[str]:
        """Those that are not at their default, as postos.toml would have them."""
        usual = msgspec.to_builtins(DirectorySettings())
        return [
            f"{name} = {json.dumps(value)} under [{title}]"
            for title, table in msgspec.to_builtins(self).items()
            for name, value in table.items()
            if value != usual[title][name]
        ]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    registry: RegistrySettings | None = None
    locations: LocationPolicy | None = None
    states: StateSettings | None = None
    mirrors: dict[str, str] = {}
    receita: ReceitaSettings = ReceitaSettings()
    review: ReviewSettings = ReviewSettings()
    proxy: str = ""
    redirect_hosts: tuple[str, ...] = ()
    """Besides the publishers' own, hosts to which a download may be redirected."""

    def __repr__(self) -> str:
        return "Settings(...)"

    def laid_over(self, kept: DirectorySettings) -> DirectorySettings:
        """A table that the file has takes the place of the directory's. The others stand."""
        return DirectorySettings(
            self.registry or kept.registry,
            self.locations or kept.locations,
            self.states or kept.states,
        )

    def without_secrets(self) -> "Settings":
        return msgspec.structs.replace(
            self,
            receita=ReceitaSettings(),
            review=ReviewSettings(),
            proxy=_CREDENTIALS.sub(r"\1", self.proxy),
            mirrors={host: _CREDENTIALS.sub(r"\1", url) for host, url in self.mirrors.items()},
        )
