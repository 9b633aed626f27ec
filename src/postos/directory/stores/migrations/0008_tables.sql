CREATE TABLE retractions (
    id INTEGER PRIMARY KEY,
    input_id TEXT NOT NULL,
    reason TEXT CHECK (reason <> ''),
    recorded_at TEXT NOT NULL
)

ALTER TABLE runs ADD COLUMN unstated TEXT NOT NULL DEFAULT ''

ALTER TABLE runs ADD COLUMN row_ids TEXT NOT NULL DEFAULT '[]'

UPDATE run_outcomes SET outcome = 'applied', note = '' WHERE outcome = 'stale'

ALTER TABLE head ADD COLUMN runs_digest TEXT NOT NULL DEFAULT ''

-- Three columns are no longer needed. They are reused, since SQLite before 3.35 cannot drop one.
ALTER TABLE stations RENAME COLUMN points_edition TO municipality_ibge

ALTER TABLE stations RENAME COLUMN products_edition TO uf

ALTER TABLE stations RENAME COLUMN trade_name_edition TO statuses

UPDATE stations SET
    municipality_ibge = (SELECT a.municipality_ibge FROM assertions a WHERE a.id = assertion_id),
    uf = (SELECT a.uf FROM assertions a WHERE a.id = assertion_id),
    statuses = '[]'

ALTER TABLE stations ADD COLUMN transitions TEXT NOT NULL DEFAULT '[]'

ALTER TABLE stations ADD COLUMN registry_history TEXT NOT NULL DEFAULT '[]'

ALTER TABLE stations ADD COLUMN removed BOOLEAN NOT NULL DEFAULT FALSE

ALTER TABLE station_versions ADD COLUMN approx_latitude DOUBLE PRECISION

ALTER TABLE station_versions ADD COLUMN approx_longitude DOUBLE PRECISION

ALTER TABLE station_versions ADD COLUMN approx_radius_m DOUBLE PRECISION

ALTER TABLE station_versions ADD COLUMN approx_method TEXT

ALTER TABLE station_versions ADD COLUMN location_doubt TEXT

ALTER TABLE station_versions ADD COLUMN cnpj_root TEXT

ALTER TABLE station_versions ADD COLUMN sign TEXT

ALTER TABLE station_versions ADD COLUMN authorized_on TEXT

ALTER TABLE station_versions ADD COLUMN brand_since TEXT

ALTER TABLE station_versions ADD COLUMN predecessor {uuid}

CREATE TABLE evidence_log (id INTEGER PRIMARY KEY, entry TEXT NOT NULL)

ALTER TABLE head ADD COLUMN settings TEXT NOT NULL DEFAULT '{{}}'

ALTER TABLE head ADD COLUMN settings_number INTEGER NOT NULL DEFAULT 0

ALTER TABLE head ADD COLUMN stamp TEXT NOT NULL DEFAULT ''

ALTER TABLE head ADD COLUMN publication_id TEXT NOT NULL DEFAULT ''

ALTER TABLE calibrations ADD COLUMN approximate TEXT NOT NULL DEFAULT '[]'

CREATE TABLE prices (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL,
    product {bytewise} NOT NULL,
    collected_on {bytewise} NOT NULL,
    millireais INTEGER NOT NULL CHECK (millireais > 0)
)

CREATE INDEX prices_by_station ON prices (cnpj)

CREATE INDEX prices_by_day ON prices (collected_on)

CREATE TABLE latest_prices (
    id INTEGER NOT NULL,
    cnpj {cnpj} NOT NULL,
    product {bytewise} NOT NULL,
    collected_on {bytewise} NOT NULL,
    millireais INTEGER NOT NULL,
    PRIMARY KEY (cnpj, product)
)

CREATE TABLE pmqc_results (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs (id),
    cnpj {cnpj} NOT NULL,
    sample TEXT NOT NULL
)

CREATE INDEX pmqc_results_by_run ON pmqc_results (run, id)

CREATE INDEX pmqc_results_by_station ON pmqc_results (cnpj)

CREATE TABLE counted_rows (
    kind TEXT PRIMARY KEY,
    row_ids TEXT NOT NULL
)

CREATE INDEX transitions_by_station ON transitions (cnpj)

CREATE UNIQUE INDEX station_versions_by_start ON station_versions (from_generation, cnpj)

CREATE INDEX station_versions_by_end ON station_versions (to_generation, cnpj)
WHERE to_generation IS NOT NULL

CREATE INDEX station_versions_to_review ON station_versions (cnpj) WHERE review_reasons <> '[]'

CREATE INDEX station_versions_withheld ON station_versions (cnpj) WHERE reason = 'rule_withheld'

CREATE INDEX latest_by_price ON latest_prices (millireais, cnpj, product, collected_on)
