CREATE TABLE sellers (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL,
    legal_name TEXT NOT NULL,
    brand TEXT NOT NULL,
    municipality TEXT NOT NULL,
    municipality_ibge TEXT NOT NULL,
    uf TEXT NOT NULL
)

CREATE INDEX sellers_by_cnpj ON sellers (cnpj)

CREATE TABLE survey_visits (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL,
    collected_on {bytewise} NOT NULL,
    seller_id INTEGER NOT NULL,
    disputes INTEGER
)

CREATE TABLE inspections (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL,
    collected_on {bytewise} NOT NULL,
    document_ref TEXT NOT NULL,
    procedure TEXT NOT NULL,
    results TEXT NOT NULL,
    disputes INTEGER
)

DROP INDEX prices_by_day

CREATE INDEX prices_by_day ON price_observations (collected_on, product)
