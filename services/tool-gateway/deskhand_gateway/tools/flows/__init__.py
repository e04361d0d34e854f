"""Flows: tools that are made of calls to other tools."""
