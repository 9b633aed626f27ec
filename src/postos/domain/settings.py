"""What postos.toml may hold. An unknown key is an error, so no typo passes for a choice."""

import msgspec

from postos.domain.location import LocationPolicy


class ReceitaSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    share_url: str = ""

    def __repr__(self) -> str:
        return "ReceitaSettings(...)"


class ReviewSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    token: str = ""

    def __repr__(self) -> str:
        return "ReviewSettings(...)"


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    locations: LocationPolicy = LocationPolicy()
    mirrors: dict[str, str] = {}
    receita: ReceitaSettings = ReceitaSettings()
    review: ReviewSettings = ReviewSettings()
