import gzip
import random
import zlib

import brotli
import pytest
import zstandard

from freshd.content.compression import inflate
from freshd.model.errors import UnreadableError

TEXT = b"<html>" + random.Random(0).randbytes(300_000).hex().encode()
CODINGS = [
    ("gzip", gzip.compress),
    ("deflate", zlib.compress),
    ("deflate", lambda data: zlib.compress(data, wbits=-15)),
    ("br", lambda data: brotli.compress(data, quality=1)),
    ("zstd", zstandard.compress),
]


@pytest.mark.parametrize(("name", "compress"), CODINGS)
def test_each_coding_is_read_whole_or_not_at_all(name, compress):
    packed = compress(TEXT)
    assert inflate(packed, name, 10**6) == TEXT
    with pytest.raises(UnreadableError, match="cut off"):
        inflate(packed[: len(packed) // 2], name, 10**6)


@pytest.mark.parametrize(("name", "compress"), CODINGS)
def test_a_bomb_stops_at_the_limit(name, compress):
    with pytest.raises(UnreadableError, match="limit of 1,000,000"):
        inflate(compress(bytes(30_000_000)), name, 10**6)


@pytest.mark.parametrize("name", ["utf-8", "identity", "gzip", "br", "deflate"])
def test_a_plain_body_is_read_whatever_it_is_called(name):
    assert inflate(TEXT, name, 10**6) == TEXT


def test_gzip_is_found_unlabelled_doubled_or_in_members():
    assert inflate(gzip.compress(gzip.compress(b"ab")), "", 100) == b"ab"
    assert inflate(gzip.compress(b"a") + gzip.compress(b"b"), "gzip", 100) == b"ab"
