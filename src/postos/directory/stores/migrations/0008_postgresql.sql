CREATE INDEX station_versions_by_approx_point ON station_versions
USING gist (geography(ST_MakePoint(approx_longitude, approx_latitude)))
WHERE approx_latitude IS NOT NULL

ALTER TABLE reviews DROP CONSTRAINT reviews_action_check,
ADD CHECK (action IN ('accept', 'reject', 'suggest', 'undo'))

CREATE INDEX reviews_by_action ON reviews (action, cnpj)

CREATE INDEX station_versions_by_uf ON station_versions (uf, cnpj)

CREATE INDEX station_versions_by_brand ON station_versions (brand_key, cnpj)
