"""Seeing what an agent would do before it does it: shadow mode, draft mode, and the plan of an apply."""
