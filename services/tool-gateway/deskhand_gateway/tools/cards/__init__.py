"""Adaptive Cards for the requester."""
