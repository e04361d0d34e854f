-- What the console works out from ended runs, in the background, so that a run pays for no index or count.

-- Its one row names the last run that was entered, in the order of their ends.
CREATE TABLE console.ledger (
    finished_at timestamptz NOT NULL,
    run_id uuid NOT NULL
);
INSERT INTO console.ledger VALUES ('epoch', '00000000-0000-0000-0000-000000000000');

-- What each run has added, which is taken back if it is retried. An erasure takes its terms alone.
CREATE TABLE console.ledger_entries (
    id uuid PRIMARY KEY,
    tenant text NOT NULL,
    facets bigint[] NOT NULL,
    -- Of its sender, its subject and its readers.
    private_terms bigint[] NOT NULL,
    agent text NOT NULL,
    hour timestamptz NOT NULL,
    counts json NOT NULL
);

-- A term is a hash of a tenant and something that a list can ask for. Its runs lie together, in order.
CREATE TABLE console.run_terms (
    term bigint NOT NULL,
    run_id uuid NOT NULL,
    tenant text NOT NULL,
    PRIMARY KEY (term, run_id)
);

CREATE TABLE console.totals (
    tenant text NOT NULL,
    span text NOT NULL CHECK (span IN ('hour', 'day')),
    start timestamptz NOT NULL,
    agent text NOT NULL,
    measure text NOT NULL,
    amount bigint NOT NULL,
    PRIMARY KEY (tenant, span, start, agent, measure)
);
