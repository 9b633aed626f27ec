CREATE VIRTUAL TABLE station_points USING rtree (id, south, north, west, east)

CREATE TRIGGER station_versions_index_point AFTER INSERT ON station_versions
WHEN new.latitude IS NOT NULL BEGIN
    INSERT INTO station_points
    VALUES (new.id, new.latitude, new.latitude, new.longitude, new.longitude);
END

CREATE TRIGGER station_versions_only_close BEFORE UPDATE ON station_versions
WHEN old.to_generation IS NOT NULL OR new.to_generation IS NULL BEGIN
    SELECT RAISE(ABORT, 'station_versions is append-only');
END

CREATE TRIGGER stations_keep_identity BEFORE UPDATE OF station_id, cnpj ON stations BEGIN
    SELECT RAISE(ABORT, 'a station keeps its id and CNPJ');
END
