DROP TRIGGER IF EXISTS station_versions_only_close

CREATE TRIGGER station_versions_only_close BEFORE UPDATE ON station_versions
WHEN old.to_generation IS NOT NULL OR new.to_generation IS NULL BEGIN
    SELECT RAISE(ABORT, 'station_versions is append-only');
END

DROP TRIGGER IF EXISTS station_versions_no_update

CREATE TRIGGER station_versions_no_update BEFORE UPDATE OF {fixed_columns}
ON station_versions BEGIN
    SELECT RAISE(ABORT, 'station_versions is append-only');
END

DROP VIEW IF EXISTS current_stations

CREATE VIEW current_stations AS
SELECT
    v.station_id, v.cnpj, v.legal_name, v.trade_name, v.brand, v.address, v.street, v.number,
    v.complement, v.district, v.postal_code, v.municipality, v.municipality_ibge, v.uf,
    v.authorization_ref, v.simp_ref, v."authorization", v.operation, v.eligibility,
    v.products, v.first_seen,
    nullif(CASE
        WHEN NOT h.pinned THEN s.last_seen
        WHEN v.in_latest_snapshot
        THEN max(coalesce(v.last_seen, ''), coalesce(json_extract(g.editions, '$.' || v.uf), ''))
        ELSE v.last_seen
    END, '') AS last_seen,
    v.in_latest_snapshot, v.succeeded_by, v.latitude, v.longitude, v.location_quality, v.tier,
    v.rule, v.reason,
    CASE WHEN v.location_doubt IS NULL THEN coalesce(
        CASE WHEN v.confirmed_by <> '[]' THEN json_extract(c.errors, '$.' || v.rule || '_confirmed') END,
        json_extract(c.errors, '$.' || v.rule)
    ) END AS error_p95_m,
    v.confirmed_by,
    v.location_source, v.location_license, h.generation{later_fields}
FROM head h
JOIN generations g ON g.number = h.generation
JOIN calibrations c ON c.id = (SELECT max(id) FROM calibrations WHERE generation = h.generation)
JOIN station_versions v
    ON v.from_generation <= h.generation
    AND (v.to_generation IS NULL OR v.to_generation > h.generation)
JOIN stations s ON s.cnpj = v.cnpj
