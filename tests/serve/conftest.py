import pytest

from tests.harness.project import PRICE, Project
from tests.harness.site import OLD, Site, product
from tests.harness.tools import eventually

HOSTILE = "&lt;img src=x onerror=document.title='hacked'&gt;"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A daemon with five items, one of which has changed."""
    with Site() as site, Project(tmp_path_factory.mktemp("served")) as project:
        sitemap = site.sitemap(dict.fromkeys(site.stock(5), OLD))
        project.configure(sitemaps=[sitemap], fields=PRICE | {"name": {"css": "h1"}}, daemon={"listen": "127.0.0.1:0"})
        daemon = project.start()
        eventually(lambda: len(project.changes()) == 5)
        site["/p1"] = product(HOSTILE, "5")
        assert daemon.ask("/api/v1/refresh", {"urls": [site.url("/p1")]}).status == 202
        eventually(lambda: len(project.changes()) == 7)
        yield daemon
