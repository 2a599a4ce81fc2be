"""Get a result for every job: from the cache, from kernels here, or from a cluster."""
