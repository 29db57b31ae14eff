"""Scrapy with its RFC 2616 cache, hashing the text of each page that the cache did not serve: spider.py URLS"""

import hashlib
import sys
from pathlib import Path

import scrapy
from lxml import etree
from scrapy.crawler import CrawlerProcess

NOISE = "script, style, noscript, .cart-badge, .ad, .cache-timestamp"


class Watcher(scrapy.Spider):
    name = "watcher"
    start_urls = Path(sys.argv[1]).read_text().split()

    def parse(self, response):
        if "cached" not in response.flags:
            for node in response.css(NOISE):
                node.drop()
            text = " ".join(etree.tostring(response.selector.root, method="text", encoding=str).split())
            yield {"url": response.url, "text": text, "hash": hashlib.sha256(text.encode()).hexdigest()}


process = CrawlerProcess(
    {
        "CONCURRENT_REQUESTS": 32,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 32,
        "DOWNLOAD_DELAY": 0,
        "COOKIES_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "LOG_LEVEL": "WARNING",
        "HTTPCACHE_ENABLED": True,
        "HTTPCACHE_POLICY": "scrapy.extensions.httpcache.RFC2616Policy",
        "FEEDS": {"pages.jsonl": {"format": "jsonlines"}},
    }
)
process.crawl(Watcher)
process.start()
