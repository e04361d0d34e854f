"""The audit log, which the gateway keeps."""
