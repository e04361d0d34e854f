"""Skills, read on demand."""
