CREATE VIRTUAL TABLE station_approx_points USING rtree (id, south, north, west, east)

CREATE TRIGGER station_versions_index_approx_point AFTER INSERT ON station_versions
WHEN new.approx_latitude IS NOT NULL BEGIN
    INSERT INTO station_approx_points VALUES (
        new.id, new.approx_latitude, new.approx_latitude, new.approx_longitude, new.approx_longitude
    );
END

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

DROP INDEX station_versions_by_cnpj

-- Without statistics, SQLite would prefer an index per filter even to the spatial one. So the
-- index that orders the pages holds what filters read, and only a match costs a row.
CREATE INDEX station_versions_by_cnpj ON station_versions (cnpj, from_generation,
to_generation, succeeded_by, in_latest_snapshot, uf, brand_key, location_quality,
location_doubt, latitude, longitude, search_text, products)
