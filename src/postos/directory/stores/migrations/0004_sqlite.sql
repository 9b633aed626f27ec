CREATE VIRTUAL TABLE station_approx_points USING rtree (id, south, north, west, east)

CREATE TRIGGER station_versions_index_approx_point AFTER INSERT ON station_versions
WHEN new.approx_latitude IS NOT NULL BEGIN
    INSERT INTO station_approx_points VALUES (
        new.id, new.approx_latitude, new.approx_latitude, new.approx_longitude, new.approx_longitude
    );
END
