import pytest

from freshd.web.guard import is_public, literal_address


@pytest.mark.parametrize(
    "name",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1", "0.0.0.0", "224.0.0.1"),
        *("2130706433", "0x7f.1", "0177.0.0.1", "127.1"),
        *("[::1]", "[::]", "[fe80::1]", "[fd00::1]", "[::ffff:10.0.0.1]", "[64:ff9b::a00:1]", "[2002:a00:1::]"),
    ],
)
def test_a_private_address_is_known_in_any_spelling(name):
    assert not is_public(literal_address(name))


@pytest.mark.parametrize("name", ["8.8.8.8", "[2606:4700::1]", "[::ffff:8.8.8.8]"])
def test_a_public_address_passes(name):
    assert is_public(literal_address(name))


def test_a_name_is_not_an_address():
    assert literal_address("shop.test") is None
