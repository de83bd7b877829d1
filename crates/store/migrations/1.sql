-- SQL that both databases accept. SQLite keeps a BYTEA as it is given. Times are milliseconds since 1970, in UTC.

CREATE TABLE windlass_runs (
    stack TEXT NOT NULL,
    number BIGINT NOT NULL,
    verb TEXT NOT NULL,
    target TEXT NOT NULL,
    user_name TEXT NOT NULL,
    host TEXT NOT NULL,
    git_commit TEXT,
    -- The name of a lock that the run's process holds until it ends.
    pulse TEXT NOT NULL,
    started BIGINT NOT NULL,
    ended BIGINT,
    outcome TEXT,
    summary TEXT,
    report BYTEA,
    PRIMARY KEY (stack, number)
);

CREATE TABLE windlass_snapshots (
    stack TEXT NOT NULL,
    run BIGINT NOT NULL,
    snapshot BYTEA NOT NULL,
    PRIMARY KEY (stack, run)
);

CREATE TABLE windlass_journal (
    resource TEXT NOT NULL,
    number BIGINT NOT NULL,
    recorded BIGINT NOT NULL,
    stage TEXT NOT NULL,
    PRIMARY KEY (resource, number)
);

CREATE TABLE windlass_states (
    resource TEXT NOT NULL,
    number BIGINT NOT NULL,
    recorded BIGINT NOT NULL,
    method TEXT NOT NULL,
    state BYTEA NOT NULL,
    PRIMARY KEY (resource, number)
);

CREATE TABLE windlass_clusters (
    stack TEXT NOT NULL,
    entry TEXT NOT NULL,
    PRIMARY KEY (stack, entry)
);
