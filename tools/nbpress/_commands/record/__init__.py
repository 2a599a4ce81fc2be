"""`nbpress record`."""
