-- When its latest turn began. That turn answers every earlier prompt.
ALTER TABLE ingest.mailboxes ADD COLUMN turn_began_at timestamptz;
