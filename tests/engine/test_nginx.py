"""Real pages, as files behind a real nginx."""

import json
import os

from freshd.model.times import format_time
from tests.harness.tools import CORPUS, needs_corpus, nginx, unzipped


@needs_corpus
def test_every_real_edit_is_found_and_no_other(project, tmp_path):
    pairs = json.loads((CORPUS / "pairs" / "expected.json").read_text())
    (root := tmp_path / "www").mkdir()

    def publish(capture, at):
        for number, pair in enumerate(pairs):
            (root / f"{number}.html").write_bytes(unzipped(CORPUS / "pairs" / pair[capture]))
            os.utime(root / f"{number}.html", (at, at))
        urls = (
            f"<url><loc>{origin}/{n}.html</loc><lastmod>{format_time(at)}</lastmod></url>" for n in range(len(pairs))
        )
        (root / "sitemap.xml").write_text(f"<urlset>{''.join(urls)}</urlset>")
        os.utime(root / "sitemap.xml", (at, at))

    with nginx(tmp_path, f"root {root}; gzip on;") as port:
        origin = f"http://127.0.0.1:{port}"
        project.configure(sitemaps=[f"{origin}/sitemap.xml"])
        publish("a", 1_600_000_001)
        project.once()
        assert "2 requests" in project.once().out
        publish("b", 1_700_000_001)
        project.once()
    edited = {f"{origin}/{number}.html" for number, pair in enumerate(pairs) if pair["changed"]}
    assert {change.url for change in project.changes("changed")} == edited
