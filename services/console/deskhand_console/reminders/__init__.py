"""The reminders that are still to fire."""
