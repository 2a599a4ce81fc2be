"""`pytest --nbpress`: each notebook as a test."""
