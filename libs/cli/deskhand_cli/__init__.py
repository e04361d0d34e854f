# How many new objects start a collection. Work in flight is young and mostly freed by counting alone.
YOUNG_OBJECTS = 50_000
