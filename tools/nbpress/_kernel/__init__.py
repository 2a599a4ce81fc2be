"""Run one job in one kernel."""
