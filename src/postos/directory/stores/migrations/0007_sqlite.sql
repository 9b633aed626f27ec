-- SQLite cannot alter a CHECK, so the table is made again.
CREATE TEMPORARY TABLE earlier_reviews AS SELECT * FROM reviews

DROP TABLE reviews

CREATE TABLE reviews (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL REFERENCES stations (cnpj),
    action TEXT NOT NULL CHECK (action IN ('accept', 'reject', 'suggest', 'undo')),
    candidate TEXT NOT NULL,
    address_key TEXT NOT NULL,
    confirmed_by TEXT NOT NULL,
    reviewer TEXT NOT NULL CHECK (reviewer <> ''),
    evidence TEXT NOT NULL,
    crs_operation TEXT NOT NULL,
    checksum TEXT NOT NULL,
    recorded_at TEXT NOT NULL
)

INSERT INTO reviews SELECT * FROM earlier_reviews

DROP TABLE earlier_reviews

CREATE INDEX reviews_by_station ON reviews (cnpj)

CREATE INDEX reviews_by_action ON reviews (action, cnpj)
