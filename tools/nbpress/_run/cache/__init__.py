"""Reuse a run for as long as nothing that it depended on has changed."""
