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

CREATE TRIGGER stations_keep_identity BEFORE UPDATE OF station_id, cnpj ON stations
EXECUTE FUNCTION refuse_change()
