-- Decided in shadow mode, so it changed nothing.
ALTER TABLE gateway.calls ADD shadow boolean NOT NULL DEFAULT false;
CREATE INDEX ON gateway.calls (tenant, created_at, id) WHERE shadow;

-- It has been in shadow mode. No other run reads it, and nobody is told if it fails.
ALTER TABLE orchestrator.runs ADD shadow boolean NOT NULL DEFAULT false;
