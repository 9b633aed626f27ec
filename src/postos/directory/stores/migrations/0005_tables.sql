CREATE TABLE prices (
    id INTEGER PRIMARY KEY,
    cnpj {cnpj} NOT NULL,
    product {bytewise} NOT NULL,
    collected_on {bytewise} NOT NULL,
    millireais INTEGER NOT NULL CHECK (millireais > 0)
)

CREATE INDEX prices_by_station ON prices (cnpj)

CREATE INDEX prices_by_day ON prices (collected_on)

CREATE TABLE latest_prices (
    id INTEGER NOT NULL,
    cnpj {cnpj} NOT NULL,
    product {bytewise} NOT NULL,
    collected_on {bytewise} NOT NULL,
    millireais INTEGER NOT NULL,
    PRIMARY KEY (cnpj, product)
)

CREATE TABLE pmqc_results (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs (id),
    cnpj {cnpj} NOT NULL,
    sample TEXT NOT NULL
)

CREATE INDEX pmqc_results_by_run ON pmqc_results (run, id)

CREATE INDEX pmqc_results_by_station ON pmqc_results (cnpj)

CREATE TABLE counted_rows (
    kind TEXT PRIMARY KEY,
    row_ids TEXT NOT NULL
)

CREATE INDEX transitions_by_station ON transitions (cnpj)
