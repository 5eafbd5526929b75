"""Masking of credentials in URLs, text and nested values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vqa_rmu import redaction
from vqa_rmu.redaction import redact, redact_text, redact_value

SECRETS = st.text("abcXYZ019-_%+/=@:", min_size=1, max_size=12).map("Q{}Q".format)
URL_TEMPLATES = ["u:{}@h/a", "h/a?sig={}", "h/a?{}", "h/a#key={}"]
LISTED_URLS = ["u:SECRET@h/a", "h/a?sig=SECRET", "h/token=SECRET/a", "h/a?id=1", "h/a"]


@pytest.fixture(scope="module", autouse=True)
def fast_key_derivation():
    """Reduce key stretching to one iteration, because each generated password needs a new key."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(redaction, "KEY_ITERATION_COUNT", 1)
        redaction._derive_key.cache_clear()
        yield
    redaction._derive_key.cache_clear()


@given(SECRETS, SECRETS, st.sampled_from(URL_TEMPLATES))
def test_redact_masks_secrets_keeps_urls_distinct_and_is_idempotent(first, second, template):
    redacted, other = (redact("https://" + template.format(secret)) for secret in (first, second))
    assert first not in redacted
    assert (redacted == other) == (first == second)
    assert redact(redacted) == redacted


@pytest.mark.parametrize(
    "url", ["http://[::1]:80/@ann/a.mp4?id=7", "s3://b/day=1/a#2.mp4", "https://h:8/a@2x.mp4"]
)
def test_url_without_secrets_is_unchanged(url):
    assert redact(url) == url


@given(
    st.lists(st.sampled_from(LISTED_URLS), min_size=1, max_size=3),
    st.sampled_from([" ", ",", ";", "|", "\n", '", "', "', '"]),
)
def test_every_url_in_a_list_is_redacted(urls, separator):
    text = separator.join(f"https://{url}" for url in urls)
    redacted = redact_text(text)
    assert "SECRET" not in redacted
    assert "SECRET" not in redact(text)
    assert redact_text(redacted) == redacted


def test_nested_values_are_redacted():
    value = {"urls": ["https://h/a?sig=1", "b.mp4"], "count": 2}
    assert redact_value(value) == {"urls": [redact("https://h/a?sig=1"), "b.mp4"], "count": 2}
