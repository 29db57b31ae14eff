"""From bytes to text: the byte-order mark, then the header, then the page's own declaration, then detection.

Bytes that are valid UTF-8 are read as UTF-8 whatever they are called. Other encodings almost never are by accident,
and a header that comes and goes must not look like a change.
"""

import codecs
import re
from contextlib import suppress

import webencodings

_BOMS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_IN_HEADER = re.compile(r"charset\s*=\s*[\"']?([\w:.-]+)", re.I | re.A)
_IN_PAGE = re.compile(rb"<(?:meta\b[^<>]{0,200}?charset|\?xml[^<>]{0,50}?encoding)\s*=\s*[\"']?\s*([\w:.-]+)", re.I)
_DECLARED_WITHIN = 32_768  # the HTML standard says 1,024, but browsers honour a later one, so pages have them
# Pages that carry these labels use the vendors' larger sets.
_SUPERSETS = {"gbk": "gb18030", "gb2312": "gb18030", "shift_jis": "cp932", "euc_kr": "cp949", "big5": "big5hkscs"}
_WESTERN = "cp1252"
_DETECTABLE = [
    *("cp1251", "koi8_r", "cp932", "euc_jp", "gb18030", "big5", "cp949"),
    *("cp1252", "cp1250", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
]
_HIGH_RUN = re.compile(rb"[\x80-\xff]+")
_FOREIGN_TEXT = re.compile(rb"[\x80-\xff][^<>]{0,400}")


def wide_encoding(start: bytes) -> str | None:
    """The encoding that a byte-order mark names, or UTF-16 that shows itself by its zero bytes."""
    for mark, name in _BOMS:
        if start.startswith(mark):
            return name
    if len(start) >= 8 and not any(start[1:8:2]) and all(start[0:8:2]):
        return "utf-16-le"
    if len(start) >= 8 and not any(start[0:8:2]) and all(start[1:8:2]):
        return "utf-16-be"
    return None


def decode(data: bytes, content_type: str = "") -> str:
    if wide := wide_encoding(data):
        return data.decode(wide, "replace")
    with suppress(UnicodeDecodeError):
        return data.decode("iso2022_jp" if 0x1B in data and b"\x1b$B" in data else "utf-8")
    in_header = _IN_HEADER.search(content_type)
    in_page = _IN_PAGE.search(data, 0, _DECLARED_WITHIN)
    labels = (in_header[1] if in_header else "", in_page[1].decode() if in_page else "")
    # Latin-1 is what servers say when nobody told them anything, so it yields to any other declaration.
    declared = sorted(filter(None, map(_codec, labels)), key=lambda name: name == _WESTERN)
    for name in ("utf-8", *declared):
        text = data.decode(name, "replace")
        if name == _WESTERN or _mostly_right(text):
            return text
    return data.decode(_detect(data), "replace")


def _codec(label: str) -> str | None:
    encoding = webencodings.lookup(label)
    if encoding is None or encoding.name.startswith(("utf-16", "x-user", "replacement")):
        return None
    name: str = encoding.codec_info.name
    return _SUPERSETS.get(name, name)


def _mostly_right(text: str) -> bool:
    """A few damaged characters among many good ones mean a damaged page, not another encoding."""
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return text.count("\ufffd") * 4 <= beyond_ascii


def _detect(data: bytes) -> str:
    sample = b" ".join(_FOREIGN_TEXT.findall(data, 0, 1_000_000)[:200])
    runs = _HIGH_RUN.findall(sample)
    if sum(map(len, runs)) <= 1.5 * len(runs):
        return _WESTERN  # lone accents among ASCII letters, which detectors attribute to any Latin code page
    from charset_normalizer import from_bytes  # slow to import, and seldom needed

    match = from_bytes(sample, cp_isolation=_DETECTABLE).best()
    return _SUPERSETS.get(match.encoding, match.encoding) if match else _WESTERN
