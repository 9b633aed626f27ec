"""Pure rules and record types."""
