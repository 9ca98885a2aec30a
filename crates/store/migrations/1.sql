-- Every `body`, `load` and `summary` is sealed, and bound to the columns that name its row.

CREATE TABLE meta (
    name TEXT PRIMARY KEY,
    body BYTES NOT NULL
);

CREATE TABLE runs (
    key NUMBER_KEY,
    id TEXT NOT NULL UNIQUE,
    driver TEXT,
    load BYTES,
    summary BYTES NOT NULL
);
CREATE INDEX runs_with_load ON runs (key) WHERE load IS NOT NULL;

-- A row holds the events that one transaction added to one run. `first` counts those before it,
-- so two writers that saw the same history cannot both append.
CREATE TABLE events (
    sequence NUMBER_KEY,
    run BIGINT,
    first BIGINT NOT NULL,
    body BYTES NOT NULL,
    UNIQUE (run, first)
);

CREATE TABLE blobs (
    digest TEXT NOT NULL,
    part BIGINT NOT NULL,
    at BIGINT NOT NULL,
    body BYTES NOT NULL,
    PRIMARY KEY (digest, part)
);

-- An entry that names a `run` is deleted with it.
CREATE TABLE entries (
    space TEXT NOT NULL,
    name TEXT NOT NULL,
    version BIGINT NOT NULL,
    run BIGINT,
    body BYTES NOT NULL,
    PRIMARY KEY (space, name, version)
);
CREATE INDEX entries_of_run ON entries (run) WHERE run IS NOT NULL;

CREATE TABLE leases (
    owner TEXT PRIMARY KEY,
    until BIGINT NOT NULL,
    worker BIGINT NOT NULL
);
