"""The schema, its migrations, and what differs between SQLite and PostGIS."""
