CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL,
    input_key TEXT NOT NULL,
    manifest_sha256 TEXT NOT NULL,
    reference TEXT NOT NULL,
    source_sha256 TEXT NOT NULL,
    edition TEXT NOT NULL,
    loaded_at TEXT NOT NULL,
    from_api BOOLEAN NOT NULL,
    partial BOOLEAN NOT NULL,
    input INTEGER NOT NULL,
    accepted INTEGER NOT NULL,
    duplicates INTEGER NOT NULL,
    quarantined INTEGER NOT NULL,
    assertion_ids TEXT NOT NULL,
    superseded_ids TEXT NOT NULL,
    facts_ids TEXT NOT NULL,
    stations_by_uf TEXT NOT NULL,
    UNIQUE (run_id, input_key),
    CHECK (input = accepted + duplicates + quarantined)
)

CREATE TABLE assertions (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL,
    checksum TEXT NOT NULL,
    municipality_ibge TEXT NOT NULL,
    uf TEXT NOT NULL,
    municipality TEXT NOT NULL,
    legal_name TEXT NOT NULL,
    brand TEXT NOT NULL,
    address TEXT NOT NULL,
    complement TEXT NOT NULL,
    district TEXT NOT NULL,
    postal_code TEXT NOT NULL,
    authorization_ref TEXT NOT NULL,
    simp_ref TEXT NOT NULL,
    published_at TEXT NOT NULL,
    effective_at TEXT NOT NULL,
    UNIQUE (cnpj, checksum, municipality_ibge)
)

CREATE TABLE supersessions (
    id INTEGER PRIMARY KEY,
    checksum TEXT NOT NULL,
    superseded_by TEXT NOT NULL,
    UNIQUE (checksum, superseded_by)
)

CREATE TABLE facts (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL,
    checksum TEXT NOT NULL,
    facts TEXT NOT NULL,
    UNIQUE (cnpj, checksum)
)

CREATE TABLE pmqc_samples (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL,
    checksum TEXT NOT NULL,
    sample_ref TEXT NOT NULL,
    observed_at TEXT NOT NULL,
    latitude DOUBLE PRECISION,
    longitude DOUBLE PRECISION,
    UNIQUE (cnpj, checksum)
)

CREATE TABLE quarantine (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs (id),
    row_locator TEXT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    cnpj {cnpj}
)

CREATE INDEX quarantine_by_run ON quarantine (run)

CREATE TABLE run_outcomes (
    run INTEGER PRIMARY KEY REFERENCES runs (id),
    outcome TEXT NOT NULL CHECK (outcome IN ('applied', 'stale', 'held')),
    note TEXT NOT NULL
)

CREATE TABLE stations (
    station_id {uuid} PRIMARY KEY,
    cnpj {cnpj} NOT NULL UNIQUE,
    assertion_id INTEGER NOT NULL REFERENCES assertions (id),
    first_seen TEXT NOT NULL,
    last_seen TEXT NOT NULL,
    in_latest_snapshot BOOLEAN NOT NULL,
    successor_cnpj TEXT,
    conflict TEXT,
    points_id INTEGER,
    products_id INTEGER,
    trade_name_id INTEGER,
    points_edition TEXT NOT NULL,
    products_edition TEXT NOT NULL,
    trade_name_edition TEXT NOT NULL
)

CREATE TABLE transitions (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL REFERENCES stations (cnpj),
    machine TEXT NOT NULL,
    state TEXT NOT NULL,
    effective_on TEXT NOT NULL,
    source TEXT NOT NULL,
    reference TEXT NOT NULL CHECK (reference <> '')
)

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL REFERENCES stations (cnpj),
    action TEXT NOT NULL CHECK (action IN ('accept', 'reject', 'suggest')),
    candidate TEXT NOT NULL,
    address_key TEXT NOT NULL,
    confirmed_by TEXT NOT NULL,
    reviewer TEXT NOT NULL CHECK (reviewer <> ''),
    evidence TEXT NOT NULL,
    crs_operation TEXT NOT NULL,
    checksum TEXT NOT NULL,
    recorded_at TEXT NOT NULL
)

CREATE INDEX reviews_by_station ON reviews (cnpj)

CREATE TABLE generations (
    number INTEGER PRIMARY KEY,
    published_at TEXT NOT NULL,
    cause TEXT NOT NULL,
    editions TEXT NOT NULL,
    coverage TEXT NOT NULL,
    product_names TEXT NOT NULL
)

CREATE TABLE calibrations (
    id INTEGER PRIMARY KEY,
    generation INTEGER NOT NULL REFERENCES generations (number),
    errors TEXT NOT NULL,
    accuracy TEXT NOT NULL
)

CREATE TABLE head (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    generation INTEGER REFERENCES generations (number),
    revision INTEGER NOT NULL,
    pinned BOOLEAN NOT NULL,
    inputs_digest TEXT NOT NULL
)

INSERT INTO head VALUES (1, NULL, 0, FALSE, '')

CREATE TABLE station_versions (
    id INTEGER PRIMARY KEY,
    from_generation INTEGER NOT NULL,
    to_generation INTEGER CHECK (to_generation > from_generation),
    digest TEXT NOT NULL,
    station_id {uuid} NOT NULL,
    cnpj {cnpj} NOT NULL,
    legal_name TEXT NOT NULL,
    trade_name TEXT,
    brand TEXT,
    address TEXT,
    street TEXT,
    number TEXT,
    complement TEXT,
    district TEXT,
    postal_code TEXT,
    municipality TEXT NOT NULL,
    municipality_ibge TEXT NOT NULL,
    uf TEXT NOT NULL,
    authorization_ref TEXT,
    simp_ref TEXT,
    "authorization" TEXT NOT NULL,
    operation TEXT NOT NULL,
    eligibility TEXT NOT NULL,
    products TEXT NOT NULL,
    first_seen TEXT,
    last_seen TEXT,
    in_latest_snapshot BOOLEAN NOT NULL,
    succeeded_by {uuid},
    latitude DOUBLE PRECISION,
    longitude DOUBLE PRECISION,
    location_quality TEXT NOT NULL,
    tier TEXT NOT NULL,
    rule TEXT,
    reason TEXT NOT NULL,
    confirmed_by TEXT NOT NULL,
    location_source TEXT,
    location_license TEXT,
    candidates TEXT NOT NULL,
    review_reasons TEXT NOT NULL,
    brand_key TEXT NOT NULL,
    search_text TEXT NOT NULL,
    x DOUBLE PRECISION,
    y DOUBLE PRECISION,
    z DOUBLE PRECISION,
    CHECK ((latitude IS NULL) = (longitude IS NULL)),
    CHECK (latitude IS NULL OR (location_source IS NOT NULL AND location_license IS NOT NULL))
)

CREATE UNIQUE INDEX station_versions_by_cnpj ON station_versions (cnpj, from_generation)

CREATE INDEX station_versions_by_city ON station_versions (municipality_ibge, cnpj)
