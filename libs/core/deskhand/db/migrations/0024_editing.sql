-- The objects that the console owns, by `KIND.NAME`. A file owns all others.
ALTER TABLE catalog.tenants ADD COLUMN edited json NOT NULL DEFAULT '{}';

-- Who changed which object of the configuration. It holds no values.
CREATE TABLE catalog.changes (
    id uuid PRIMARY KEY,
    tenant text NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    action text NOT NULL,
    fields json NOT NULL,
    author text NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON catalog.changes (tenant, id);
CREATE INDEX ON catalog.changes (tenant, kind, name, id);
