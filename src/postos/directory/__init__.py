"""The store: schema, staging, reconciliation, reviews, generations and queries."""
