import pytest

from freshd.config.load import load
from freshd.model.errors import InputError

SOURCE = '[sources.store]\nurls = ["http://shop.test/a"]\n'


@pytest.fixture
def loaded(tmp_path):
    def loaded(text, **options):
        (tmp_path / "config.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load(tmp_path / "config.toml", **options)

    return loaded


def test_only_an_inventory_is_required(loaded, tmp_path):
    settings = loaded(SOURCE)
    assert settings.database.address == str(tmp_path / "freshd.db")
    assert list(settings.sources["store"].promises.fields) == ["content"]
    assert settings.sources["store"].promises.most_urgent().name == "daily"


@pytest.mark.parametrize("data", [SOURCE.encode("utf-8-sig"), SOURCE.encode("utf-16"), SOURCE.replace("\n", "\r\n")])
def test_a_config_loads_as_windows_saves_it(loaded, data):
    assert loaded(data).sources["store"].urls == ("http://shop.test/a",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOURCE + 'teir = "daily"', 'sources.store.teir: unknown key; did you mean "tier"?'),
        (SOURCE + 'tier = "dialy"', 'sources.store.tier: unknown tier "dialy"; did you mean "daily"?'),
        (SOURCE + 'listen = ""', "sources.store.listen: unknown key; it belongs in [daemon]"),
        (SOURCE + "timeout = 30", 'sources.store.timeout: a duration needs a unit and quotes; write "30s"'),
        (SOURCE + "host_rate = 0", "sources.store.host_rate: must be more than 0"),
        (SOURCE + 'drop = ".ad"', "sources.store.drop: must be a list"),
        (SOURCE + 'drop = ["p["]', 'sources.store.drop[0]: "p[" is not a CSS selector'),
        (SOURCE + 'slowest = "volatile"', "sources.store.slowest: is faster than the tier"),
        (SOURCE + 'url_files = ["none.csv"]', "sources.store.url_files: "),
        (SOURCE + 'fields.price = ".price"', 'sources.store.fields.price: must be a table, as in { css = ".price" }'),
        (SOURCE + 'fields.n = { css = "p", type = "int", default = "x" }', "sources.store.fields.n.default: must be"),
        (SOURCE + 'headers = { A = "${NO_SUCH_VARIABLE}" }', "sources.store.headers.A: ${NO_SUCH_VARIABLE} is not"),
        (SOURCE + 'headers = { A = "a\\nB: b" }', "sources.store.headers.A: holds a line break"),
        (SOURCE + '[tiers.daily]\npoll_interval = "2d"', "tiers.daily.poll_interval: is longer than max_age"),
        (SOURCE + '[daemon]\nlisten = "0.0.0.0:8750"', "daemon.api_token: is needed to listen beyond loopback"),
        (SOURCE + "tier = “daily”", "not valid TOML"),
        ('[sources.store]\nurls = ["shop.test"]', "sources.store.urls[0]: the URL does not start with http"),
        ("[sources.store]", "sources.store: has no inventory"),
        ("", "sources: there are none"),
    ],
    ids=range(19),
)
def test_a_mistake_names_the_file_the_key_and_the_fix(loaded, text, message):
    with pytest.raises(InputError) as refusal:
        loaded(text)
    assert f"config.toml: {message}" in str(refusal.value)


def test_tiers_are_ordered_by_max_age_and_polled_at_half_of_it(loaded):
    tiers = loaded(SOURCE + '[tiers.brisk]\nmax_age = "2h"').tiers
    assert list(tiers)[1:4] == ["volatile", "brisk", "daily"]
    assert tiers["brisk"].poll_interval == 3600


def test_a_tiers_rate_is_no_part_of_a_promise(loaded):
    assert loaded(SOURCE + "[tiers.daily]\nrate = 5").sources == loaded(SOURCE).sources


def test_a_tier_with_no_slack_is_a_warning(loaded):
    assert "no time to retry" in loaded(SOURCE + '[tiers.daily]\npoll_interval = "1d"').warnings[0]


def test_a_variable_is_needed_only_by_commands_that_use_it(loaded, monkeypatch):
    text = SOURCE + 'headers = { Authorization = "Bearer ${SHOP_TOKEN}" }'
    assert loaded(text, secrets=False).sources["store"].access.headers == ()
    monkeypatch.setenv("SHOP_TOKEN", "hunter2")
    assert loaded(text).sources["store"].access.headers == (("Authorization", "Bearer hunter2"),)
    assert "hunter2" not in repr(loaded(text))


def test_a_secret_in_a_file_is_read_at_each_load(loaded, monkeypatch, tmp_path):
    text = SOURCE + 'headers = { Key = "${SHOP_TOKEN}" }'
    monkeypatch.setenv("SHOP_TOKEN_FILE", str(tmp_path / "token"))
    with pytest.raises(InputError, match="cannot be read"):
        loaded(text)
    for token in ("old", "new"):
        (tmp_path / "token").write_text(f"{token}\n")
        assert loaded(text).sources["store"].access.headers == (("Key", token),)


def test_the_environment_overrides_the_database_and_the_address(loaded, monkeypatch):
    monkeypatch.setenv("FRESHD_DATABASE", "/data/x.db")
    monkeypatch.setenv("FRESHD_LISTEN", "")
    assert (loaded(SOURCE).database.address, loaded(SOURCE).listen) == ("/data/x.db", None)
