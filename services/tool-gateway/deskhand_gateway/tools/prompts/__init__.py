"""Prompt tools: a template, one model call and a typed result."""
