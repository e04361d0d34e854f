-- What a run has asked of the client that started it. The gateway opens one, and the client's answer or its
-- deadline closes it, whichever comes first.
CREATE TABLE agenda.client_calls (
    id uuid PRIMARY KEY,
    tenant text NOT NULL,
    run_id uuid NOT NULL,
    -- A call that is tried again under a failure policy asks anew.
    call_id uuid NOT NULL,
    attempt int NOT NULL,
    -- The tool, its arguments and the schema of its result.
    asked json NOT NULL,
    -- The client has been shown it, and so may have carried it out.
    shown boolean NOT NULL DEFAULT false,
    -- Its result or its error.
    answer json,
    expired boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz NOT NULL,
    UNIQUE (call_id, attempt)
);
CREATE INDEX ON agenda.client_calls (run_id);
