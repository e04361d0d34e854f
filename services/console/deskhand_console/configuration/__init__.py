"""Reading and editing the configuration, one object at a time."""
