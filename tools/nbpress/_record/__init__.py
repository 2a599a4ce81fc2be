"""Outputs made on hardware that the build lacks: their format, freshness and making."""
