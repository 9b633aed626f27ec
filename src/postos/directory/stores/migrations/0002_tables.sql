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
