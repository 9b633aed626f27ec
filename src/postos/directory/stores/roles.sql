-- Two group roles for a PostGIS directory. Run this as the owner, after the first `postos build`
-- or `postos publish` and again after an upgrade, then grant one to a login:
--     GRANT postos_reader TO my_app;

DO $$
BEGIN
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'postos_loader') THEN
        CREATE ROLE postos_loader NOLOGIN;
    END IF;
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'postos_reader') THEN
        CREATE ROLE postos_reader NOLOGIN;
    END IF;
END $$;

GRANT USAGE ON SCHEMA postos TO postos_loader, postos_reader;
GRANT SELECT ON postos.postos_version, postos.inputs, postos.retractions, postos.quarantine,
    postos.pmqc_results, postos.generations
TO postos_loader, postos_reader;

-- Can stage batches with `postos load`, and can neither read nor change a station.
GRANT SELECT, INSERT
ON postos.inputs, postos.assertions, postos.supersessions, postos.facts, postos.pmqc_samples,
    postos.pmqc_results, postos.quarantine
TO postos_loader;

-- Can query, export and serve. Reviews are left out: suggestions are private until accepted.
GRANT SELECT
ON postos.current_stations, postos.prices, postos.head, postos.calibrations,
    postos.station_versions, postos.stations, postos.transitions, postos.generation_rows,
    postos.price_observations, postos.latest_prices, postos.kept_rows, postos.sellers,
    postos.survey_visits, postos.inspections
TO postos_reader;
