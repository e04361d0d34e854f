"""Tool calls that a service makes over REST."""
