"""Get a result for every job: plan it, then take it from the cache or run it in a kernel."""
