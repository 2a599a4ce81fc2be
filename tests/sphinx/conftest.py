import pytest


@pytest.fixture(scope="module", params=["nbsphinx", "myst-nb"])
def renderer(request):
    return request.param


@pytest.fixture
def both(site, renderer):
    """An empty site, once for each renderer."""
    site.env["NBPRESS_RENDERER"] = renderer
    return site
