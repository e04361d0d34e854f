"""`deskhand init` and `deskhand schema`: ready agents, and JSON Schemas for editors."""
