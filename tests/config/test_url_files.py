import gzip

import pytest

from freshd.config.url_files import read_url_file
from freshd.model.errors import InputError
from freshd.model.tiers import BUILT_IN_TIERS

A, B = "http://shop.test/a", "http://shop.test/caf%C3%A9"
CSV = f"url,tier\n{A},weekly\nhttp://shop.test/café,\n"


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "urls").write_bytes(data.encode() if isinstance(data, str) else data)
        return list(read_url_file(tmp_path / "urls", BUILT_IN_TIERS))

    return read


@pytest.mark.parametrize(
    "data",
    [
        CSV,
        *(CSV.replace(",", separator) for separator in (";", "\t", "|", ", ")),
        *(CSV.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,\n")),
        *(CSV.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        gzip.compress(CSV.encode()),
        "Products to watch,\nExported in March,\n\n" + CSV,
        "sep=;\n" + CSV.replace(",", ";"),
        CSV.replace("url,tier", "Product Link,Freshness Tier").replace("weekly", "Weekly"),
        CSV.removeprefix("url,tier\n"),
        f'name,image,address,tier\n"Mug, blue",http://shop.test/a.jpg,{A},weekly\nCup,,{B},\n',
        f"# mine\n{A} weekly\n\f\u3000\n  {B}  \n",
        f'# mine\n{{"url": "{A}", "tier": "weekly"}}\n{{"url": "{B}"}}\n',
        f'[\n{{"link": "{A}", "tier": "weekly"}},\n"{B}"]',
    ],
    ids=range(21),
)
def test_a_list_gives_the_same_items_however_it_is_saved(read, data):
    assert [(row.url, row.tier, row.problem) for row in read(data)] == [(A, "weekly", None), (B, None, None)]


def test_a_comma_in_a_url_is_kept(read):
    assert [row.url for row in read(f"{A}?ids=1,2\n{B}\n")] == [f"{A}?ids=1,2", B]


def test_a_bad_row_is_reported_by_line_and_the_others_load(read):
    rows = read(f"url,tier\n{A},\nshop.test/b,\n{B},weakly\n")
    assert [(row.line, row.url) for row in rows] == [(2, A), (3, None), (4, B)]
    assert "http://" in rows[1].problem
    assert 'did you mean "weekly"' in rows[2].problem


@pytest.mark.parametrize(
    ("data", "advice"),
    [
        (b"PK\x03\x04binary", "save it as CSV"),
        (f"old,new\n{A},{B}\n", 'name the one to fetch "url"'),
        (f"{A},1\n{B},2\n", "add a header"),
        (f'url,name\n{A},"Mug\n{B},Cup\n', "quote is left open"),
        (gzip.compress(CSV.encode())[:-12], "cannot be read"),
        ("url\n", "no URLs"),
    ],
    ids=range(6),
)
def test_an_ambiguous_or_broken_file_is_refused_with_advice(read, data, advice):
    with pytest.raises(InputError, match=advice):
        read(data)
