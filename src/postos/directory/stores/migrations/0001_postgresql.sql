ALTER TABLE station_versions ADD COLUMN point geography(Point, 4326)
GENERATED ALWAYS AS (CAST(ST_SetSRID(ST_MakePoint(longitude, latitude), 4326) AS geography)) STORED

CREATE INDEX station_versions_by_point ON station_versions USING gist (point)
WHERE point IS NOT NULL

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% is append-only', TG_TABLE_NAME;
END $$

CREATE TRIGGER station_versions_only_close BEFORE UPDATE ON station_versions FOR EACH ROW
WHEN (old.to_generation IS NOT NULL OR new.to_generation IS NULL)
EXECUTE FUNCTION refuse_change()

CREATE TRIGGER station_versions_no_update BEFORE UPDATE OF
    id, from_generation, digest, station_id, cnpj, legal_name, trade_name, brand, address, street,
    number, complement, district, postal_code, municipality, municipality_ibge, uf,
    authorization_ref, simp_ref, "authorization", operation, eligibility, products, first_seen,
    last_seen, in_latest_snapshot, succeeded_by, latitude, longitude, location_quality, tier, rule,
    reason, confirmed_by, location_source, location_license, candidates, review_reasons
ON station_versions EXECUTE FUNCTION refuse_change()

CREATE TRIGGER stations_keep_identity BEFORE UPDATE OF station_id, cnpj ON stations
EXECUTE FUNCTION refuse_change()

CREATE VIEW current_stations AS
SELECT
    v.station_id, v.cnpj, v.legal_name, v.trade_name, v.brand, v.address, v.street, v.number,
    v.complement, v.district, v.postal_code, v.municipality, v.municipality_ibge, v.uf,
    v.authorization_ref, v.simp_ref, v."authorization", v.operation, v.eligibility,
    CAST(v.products AS jsonb) AS products, CAST(v.first_seen AS date) AS first_seen,
    CAST(nullif(CASE
        WHEN NOT h.pinned THEN s.last_seen
        WHEN v.in_latest_snapshot THEN greatest(v.last_seen, CAST(g.editions AS jsonb) ->> v.uf)
        ELSE v.last_seen
    END, '') AS date) AS last_seen,
    v.in_latest_snapshot, v.succeeded_by, v.latitude, v.longitude, v.location_quality, v.tier,
    v.rule, v.reason, CAST(CAST(c.errors AS jsonb) ->> v.rule AS double precision) AS error_p95_m,
    CAST(v.confirmed_by AS jsonb) AS confirmed_by,
    v.location_source, v.location_license, h.generation, v.point
FROM head h
JOIN generations g ON g.number = h.generation
JOIN calibrations c ON c.id = (SELECT max(id) FROM calibrations WHERE generation = h.generation)
JOIN station_versions v
    ON v.from_generation <= h.generation
    AND (v.to_generation IS NULL OR v.to_generation > h.generation)
JOIN stations s ON s.cnpj = v.cnpj
