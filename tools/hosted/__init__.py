"""Local imitations of the hosted services, for the nox sessions. No part of the package."""
