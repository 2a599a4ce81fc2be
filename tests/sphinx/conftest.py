import pytest


@pytest.fixture(scope="module", params=["nbsphinx", "myst-nb"])
def renderer(request):
    return request.param


@pytest.fixture(params=["nbsphinx", pytest.param("myst-nb", marks=pytest.mark.slow)])
def both(site, request):
    """An empty site, once for each renderer."""
    site.env["NBPRESS_RENDERER"] = request.param
    return site
