"""Pure reading: pages, fields, diffs, sitemaps and URL lists."""
