"""Removes credentials from URLs. Errors, standard error and records all pass through here."""

import hashlib
import re
from functools import lru_cache

MASK = "***"
KEY_ITERATION_COUNT = 200_000
SHARD_MEMBER = re.compile(r"(.*?\.tar(?:[?#].*?)?)::(.+)", re.IGNORECASE | re.DOTALL)
"""`SHARD::MEMBER`. The member name is not part of the URL."""
_PUBLIC_PARAMETER = re.compile(
    r"((video_?|clip_?|file_?|version_?)?id|v|n|video|clip|file|(file)?name|format|quality|version"
    r"|dl|download|raw|width|height)(=[\w.-]*)?",
    re.IGNORECASE,
)
"""An allowlist of query parameters. There are too many signing schemes to list the secret ones."""
_REPRESENTATION_ID = re.compile(r"[^=]*|video\w*=\d+")
"""A fragment that names a DASH representation. Any other `name=value` fragment may be a token."""
# The second alternative matches a password that contains an unescaped `/`, `?` or `#`.
_USERINFO = re.compile(r"(?<=://)(?:[^/?#]*|[^/?#:@\[]*:(?!\d*(?:[/?#]|$))[^@]*)@")
_TOKEN_IN_PATH = re.compile(
    r"(?:(?<=token=)|(?<=hmac=)|(?<=sig=)|(?<=signature=)|(?<=sessionid=))[^/~;&]+"
    r"|eyJ[\w-]+\.[\w-]+\.[\w-]+",
    re.IGNORECASE,
)
_COLLAPSED_SCHEME = re.compile(r"\b(https?|s3a?|gc?s|az|abfss?|s?ftp|rt[sm]ps?):/(?!/)", re.I)
"""`scheme://` after `pathlib` has collapsed the double slash."""
_URL_IN_TEXT = re.compile(
    r"""
    (?<![\w+])[\w+]+://
    (?:(?:(?!://)[^\n"?]){0,2000}\?(?=[\w.%-]+=))?  # A path with spaces, if a query follows it.
    (?:[^\s"<>']|'(?=\w))*(?<![:;,.)])
    """,
    re.VERBOSE,
)


def redact(source: str) -> str:
    """Return the path or URL `source` as records show it, with its credentials masked.

    A URL that has anything masked gets a digest after `#`, so that different URLs stay distinct.
    Redacting the result again does not change it.

    >>> redact("https://ann:secret@example.org/a.mp4?id=7&sig=abc").partition("#")[0]
    'https://***@example.org/a.mp4?id=7&sig=***'
    >>> redact("s3://bucket/a.mp4")
    's3://bucket/a.mp4'
    """
    if "::" in source and (match := SHARD_MEMBER.fullmatch(source)):
        return f"{redact(match[1])}::{match[2]}"
    if "://" not in source:
        return source
    # Ignore the digest that an earlier call appended.
    url = re.sub(r"#[0-9a-f]{16}$", "", source) if MASK in source else source
    if (masked := _mask_url(url)) == url:
        return source
    key = _derive_key("".join(_USERINFO.findall(source)))
    digest = hashlib.blake2b(source.encode(errors="backslashreplace"), key=key, digest_size=8)
    return f"{masked}#{digest.hexdigest()}"


def redact_text(text: str) -> str:
    """Return `text` with every URL in it redacted.

    >>> redact_text("https:/example.org/a.csv?sig=abc: no such file")
    'https://example.org/a.csv?sig=***#1d9e8d032da31342: no such file'
    """
    if ":/" not in text:
        return text
    return _URL_IN_TEXT.sub(lambda match: redact(match[0]), _COLLAPSED_SCHEME.sub(r"\1://", text))


def append_fragment(url: str, name: str) -> str:
    """Return `url#name`, with `name` escaped if `redact` would otherwise mask it.

    >>> append_fragment("a.mpd", "video=400000"), append_fragment("a.mpd", "rate=4k")
    ('a.mpd#video=400000', 'a.mpd#rate=4k')
    >>> append_fragment("https://example.org/a.mpd", "rate=4k")
    'https://example.org/a.mpd#rate%3D4k'
    """
    is_masked = "://" in url and not _REPRESENTATION_ID.fullmatch(name)
    return f"{url}#{name.replace('=', '%3D') if is_masked else name}"


def redact_value(value: object) -> object:
    """Apply `redact_text` to each string in `value`, which may nest lists and dictionaries."""
    if isinstance(value, str):
        return redact_text(value)
    if isinstance(value, list | tuple):
        return type(value)(map(redact_value, value))
    if isinstance(value, dict):
        return {name: redact_value(item) for name, item in value.items()}
    return value


def _mask_url(url: str) -> str:
    url, fragments = _USERINFO.sub(f"{MASK}@", url), list[str]()
    if "http" in url.lower().partition("://")[0]:  # In other schemes `#` is part of a name.
        url, *fragments = url.split("#")
    base_url, separator, query = url.partition("?")
    masked_query = "&".join(map(_mask_parameter, query.split("&")))
    masked_fragments = (
        _TOKEN_IN_PATH.sub(MASK, fragment) if _REPRESENTATION_ID.fullmatch(fragment) else MASK
        for fragment in fragments
    )
    masked_base_url = _TOKEN_IN_PATH.sub(MASK, base_url)
    return "#".join([masked_base_url + separator + masked_query, *masked_fragments])


def _mask_parameter(parameter: str) -> str:
    if not parameter or _PUBLIC_PARAMETER.fullmatch(parameter):
        return parameter
    name, _, value = parameter.partition("=")
    return f"{name}={MASK}" if value.strip("=") else MASK


@lru_cache(maxsize=64)
def _derive_key(userinfo: str) -> bytes:
    """Stretch `userinfo` into a key, so that guessing a password from the digest is slow."""
    if not userinfo:
        return b""
    secret = userinfo.encode(errors="backslashreplace")
    return hashlib.pbkdf2_hmac("sha256", secret, b"vqa-rmu", KEY_ITERATION_COUNT)
