-- What a flow began with. How far it has come is told by its steps, which are rows of gateway.calls.
CREATE TABLE gateway.flows (
    call_id uuid PRIMARY KEY,
    tenant text NOT NULL,
    definition json NOT NULL,
    variables json NOT NULL,
    context json NOT NULL,
    -- The call of its newest step, which goes on waking the flow until this has changed or the flow has ended.
    step_id uuid UNIQUE,
    step_number int NOT NULL DEFAULT -1
);
