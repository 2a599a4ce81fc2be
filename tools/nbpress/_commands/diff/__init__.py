"""Which outputs differ between two sites, going by the notebooks that their pages offer."""
