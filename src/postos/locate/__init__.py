"""Where each station is. `stages.Locator` runs the four stages and is the place to start."""

RULES_VERSION = "locate-rules-v5"
"""Changes whenever the same inputs could give other decisions."""
