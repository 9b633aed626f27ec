CREATE INDEX station_versions_by_approx_point ON station_versions
USING gist (geography(ST_MakePoint(approx_longitude, approx_latitude)))
WHERE approx_latitude IS NOT NULL
