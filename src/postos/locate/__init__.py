"""Point checks, matching rules, tiers and calibration."""

RULES_VERSION = "locate-rules-v1"
"""Changes whenever the same inputs could give other decisions."""
