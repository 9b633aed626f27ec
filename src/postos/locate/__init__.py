"""Point checks, matching rules, tiers and calibration."""
