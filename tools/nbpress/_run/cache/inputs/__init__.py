"""What a cache entry depends on. `kinds` lists every kind of input."""
