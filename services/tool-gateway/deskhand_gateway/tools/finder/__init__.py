"""For an agent with more tools than a model can be shown at once."""
