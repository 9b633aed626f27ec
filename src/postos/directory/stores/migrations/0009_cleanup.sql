INSERT INTO quarantine SELECT id, run, row_locator, reason, detail, cnpj FROM old_quarantine

INSERT INTO pmqc_samples (id, cnpj, collected_on, checksum, sample_ref, latitude, longitude)
SELECT id, cnpj, observed_at, checksum, sample_ref, latitude, longitude FROM old_pmqc_samples

DROP TABLE old_quarantine

DROP TABLE old_pmqc_samples

DROP TABLE old_pmqc_results

DROP TABLE run_outcomes

DROP TABLE runs

DROP TABLE evidence_log

DROP TABLE counted_rows

ALTER TABLE head DROP COLUMN revision

ALTER TABLE head DROP COLUMN runs_digest

ALTER TABLE head DROP COLUMN settings_number

ALTER TABLE head DROP COLUMN stamp

ALTER TABLE head DROP COLUMN publication_id

ALTER TABLE head RENAME COLUMN inputs_digest TO fingerprint

CREATE INDEX quarantine_by_input ON quarantine (input)

CREATE INDEX pmqc_samples_by_day ON pmqc_samples (collected_on)

CREATE INDEX pmqc_results_by_day ON pmqc_results (collected_on)

CREATE INDEX pmqc_results_by_station ON pmqc_results (cnpj)

CREATE INDEX pmqc_samples_disputed ON pmqc_samples (disputes) WHERE disputes IS NOT NULL

CREATE INDEX pmqc_results_disputed ON pmqc_results (disputes) WHERE disputes IS NOT NULL

CREATE INDEX prices_disputed ON price_observations (disputes) WHERE disputes IS NOT NULL
