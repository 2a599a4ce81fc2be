"""Local imitations of hosted services and of Windows, for nox. No part of the package."""
