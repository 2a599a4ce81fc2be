"""Code that runs inside kernels. It imports nothing from nbpress."""
