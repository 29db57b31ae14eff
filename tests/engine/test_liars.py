"""The real daemon, on tiers of seconds, against sites that lie."""

from itertools import count

import pytest

from tests.harness.project import PRICE
from tests.harness.site import OLD, Page, product
from tests.harness.tools import eventually

QUICK = {"tiers": {"daily": {"max_age": "2s"}}, "audit_every": "4s"}


def credits(project, signal):
    (found,) = (it for it in project.source()["signals"] if it["signal"] == signal)
    return {it["field"]: it["credit"] for it in found["fields"]}


def test_a_sitemap_silent_about_one_field_is_revoked_for_that_field_for_good(project, site):
    paths = site.stock(6)
    project.configure(
        sitemaps=[site.sitemap(dict.fromkeys(paths, OLD))], fields=PRICE | {"name": {"css": "h1"}}, **QUICK
    )
    daemon = project.start()
    eventually(lambda: project.source()["vouched"] == 6)
    for path in paths:
        site.reprice(path, "5")
    eventually(lambda: daemon.logged("sitemap revoked for price") and set(project.values().values()) == {5})
    daemon.stop()
    project.once()
    assert credits(project, "sitemap") == {"price": "revoked", "name": "presumed"}
    assert "listing" not in {it["evidence"] for it in project.export("--field", "price")}


@pytest.mark.parametrize("rotates", [False, True])
def test_a_server_that_always_answers_304_is_caught_by_the_audit(project, site, rotates):
    price, serial = "1", count()

    def page(request):
        if request.headers["If-None-Match"]:
            return Page(status=304)
        return Page(product(request.path, price), headers={"ETag": f'"{rotates * next(serial)}"'})

    site.pages.update(dict.fromkeys(site.stock(6), page))
    project.configure(urls=list(map(site.url, site.pages)), fields=PRICE, **QUICK)
    project.start()
    eventually(lambda: project.source()["checks"]["not_modified"] >= 6)
    price = "2"
    eventually(lambda: set(project.values().values()) == {2} and credits(project, "validators")["price"] == "revoked")


def test_items_are_fetched_once_their_listing_has_been_down_too_long(project, site):
    sitemap = site.sitemap(dict.fromkeys(site.stock(3), OLD))
    project.configure(sitemaps=[sitemap], tiers=QUICK["tiers"], audit_every="30d", fields=PRICE)
    project.start()
    eventually(lambda: project.source()["vouched"] == 3)
    site["/sitemap.xml"] = Page(status=404)
    site.reprice("/p1", "5")
    eventually(lambda: project.values()["/p1"] == 5)
