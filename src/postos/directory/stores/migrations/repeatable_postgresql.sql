DROP TRIGGER IF EXISTS station_versions_only_close ON station_versions

CREATE TRIGGER station_versions_only_close BEFORE UPDATE ON station_versions FOR EACH ROW
WHEN (old.to_generation IS NOT NULL OR new.to_generation IS NULL)
EXECUTE FUNCTION refuse_change()

DROP TRIGGER IF EXISTS station_versions_no_update ON station_versions

CREATE TRIGGER station_versions_no_update BEFORE UPDATE OF {fixed_columns}
ON station_versions EXECUTE FUNCTION refuse_change()

-- Replaced, not dropped, so that its grants and the views that users built on it stay.
CREATE OR REPLACE VIEW current_stations AS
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
    v.rule, v.reason,
    CAST(CASE WHEN v.location_doubt IS NULL THEN coalesce(
        CASE WHEN v.confirmed_by <> '[]' THEN CAST(c.errors AS jsonb) ->> (v.rule || '_confirmed') END,
        CAST(c.errors AS jsonb) ->> v.rule
    ) END AS double precision) AS error_p95_m,
    CAST(v.confirmed_by AS jsonb) AS confirmed_by,
    v.location_source, v.location_license, h.generation, v.point{later_fields}
FROM head h
JOIN generations g ON g.number = h.generation
JOIN calibrations c ON c.id = (SELECT max(id) FROM calibrations WHERE generation = h.generation)
JOIN station_versions v
    ON v.from_generation <= h.generation
    AND (v.to_generation IS NULL OR v.to_generation > h.generation)
JOIN stations s ON s.cnpj = v.cnpj
