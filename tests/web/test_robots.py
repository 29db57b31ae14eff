import json
from base64 import b64decode

import pytest

from freshd.model.urls import canonical
from freshd.web.robots import MAX_SIZE, Rules
from tests.harness.tools import CORPUS, needs_corpus

AGENT = "freshd/1.0 (+mailto:us@shop.test)"


def test_our_own_group_and_the_longest_match_win():
    rules = Rules(
        b"\xef\xbb\xbfUser-agent: *\nDisallow: /\nUser-agent: FreshD\nDisallow: /*.pdf$\nDisallow: /a\nAllow: /a/b"
    )
    allowed = [path for path in ("/a", "/a/b", "/c.pdf", "/c.pdf?x") if rules.allow(f"http://shop.test{path}", AGENT)]
    assert allowed == ["/a/b", "/c.pdf?x"]


@pytest.mark.parametrize(("name", "is_ours"), [("fresh", False), ("freshd-news", False), ("freshd/1.0", True)])
def test_only_a_group_for_our_whole_name_is_ours(name, is_ours):
    rules = Rules(f"User-agent: *\nDisallow: /\nUser-agent: {name}\nAllow: /".encode())
    assert rules.allow("http://shop.test/a", AGENT) == is_ours


def test_a_rule_cut_by_the_size_limit_does_not_count():
    start = b"User-agent: *\nDisallow: /a\n"
    rules = Rules(start + b"#" * (MAX_SIZE - len(start) - 12) + b"\nDisallow: /private\n")
    assert [rules.allow(f"http://shop.test{path}", AGENT) for path in ("/a", "/b")] == [False, True]


@needs_corpus
def test_every_standard_case():
    wrong = []
    for case in map(json.loads, (CORPUS / "robots.jsonl").read_text().splitlines()):
        rules = Rules(b64decode(case["robots_b64"]) if "robots_b64" in case else case["robots"].encode())
        if rules.allow(canonical(case["url"]), case["agent"]) != case["allowed"]:
            wrong.append(case)
    assert wrong == []
