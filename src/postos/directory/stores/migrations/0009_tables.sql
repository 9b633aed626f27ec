CREATE TABLE inputs (
    id INTEGER PRIMARY KEY,
    input_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    file TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    edition TEXT NOT NULL,
    given_at TEXT NOT NULL,
    partial BOOLEAN NOT NULL,
    accepted INTEGER NOT NULL,
    duplicates INTEGER NOT NULL,
    quarantined INTEGER NOT NULL,
    details TEXT NOT NULL,
    row_ids TEXT NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('staged', 'applied', 'held')),
    note TEXT NOT NULL
)

CREATE TABLE kept_rows (digest TEXT PRIMARY KEY, content {bytes} NOT NULL)

CREATE TABLE row_digests (
    id INTEGER PRIMARY KEY,
    policy TEXT NOT NULL,
    digest {bytes} NOT NULL,
    cnpj TEXT NOT NULL,
    assertion_id INTEGER NOT NULL REFERENCES assertions (id),
    facts_id INTEGER
)

CREATE TABLE generation_rows (
    id INTEGER PRIMARY KEY,
    table_name TEXT NOT NULL,
    first_id INTEGER NOT NULL,
    last_id INTEGER NOT NULL,
    from_generation INTEGER NOT NULL,
    to_generation INTEGER CHECK (to_generation > from_generation)
)

CREATE INDEX generation_rows_by_table ON generation_rows (table_name, first_id)

ALTER TABLE assertions RENAME COLUMN published_at TO authorized_on

ALTER TABLE assertions RENAME COLUMN effective_at TO brand_since

ALTER TABLE station_versions DROP COLUMN digest

ALTER TABLE prices RENAME TO price_observations

ALTER TABLE price_observations ADD COLUMN disputes INTEGER

-- SQLite cannot alter a constraint, so these three tables are made again.
ALTER TABLE quarantine RENAME TO old_quarantine

ALTER TABLE pmqc_samples RENAME TO old_pmqc_samples

ALTER TABLE pmqc_results RENAME TO old_pmqc_results

CREATE TABLE quarantine (
    id INTEGER PRIMARY KEY,
    input INTEGER NOT NULL REFERENCES inputs (id),
    row_locator TEXT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    cnpj {cnpj}
)

CREATE TABLE pmqc_samples (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL,
    collected_on {bytewise} NOT NULL,
    checksum TEXT NOT NULL,
    sample_ref TEXT NOT NULL,
    latitude DOUBLE PRECISION,
    longitude DOUBLE PRECISION,
    disputes INTEGER
)

CREATE TABLE pmqc_results (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL,
    collected_on {bytewise} NOT NULL,
    sample_ref TEXT NOT NULL,
    product TEXT NOT NULL,
    sample TEXT NOT NULL,
    disputes INTEGER
)
