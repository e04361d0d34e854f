"""`deskhand test`: scenario files, played by the real services against the sandbox."""
