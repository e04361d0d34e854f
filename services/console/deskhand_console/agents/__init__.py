"""Agents: what they are told, what they may use, and trying them."""
