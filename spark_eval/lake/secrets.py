"""Keep passwords and tokens out of stored tables, logs and errors."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import quote, unquote

from spark_eval.lake.locations import Source

HIDDEN = "***"

_SECRET_OPTION = re.compile(
    r"pass|pwd|secret|token|credential|auth(?!or$)|private|cookie|jaas|signature|user.?info"
    r"|(?<![a-z])(sas|pat|sig|jwt)(?![a-z])|(?<!partition)(?<!primary)(?<!row)key(?!space)",
    re.IGNORECASE,
)
_SECRET_PARAMETER = (
    r"(?:password\d?|passwd|passphrase|pwd|secret|token|signature|credentials?|pvtkey|(?<![a-z])sig"
    r"|(?:api|access|account|private|secret)[-_.]?key(?:[-_.]?id)?|(?<=[?&;])(?:key|code|auth|pass))"
)


def _patterns(ends: str) -> list[re.Pattern[str]]:
    """Where secrets sit inside longer text. A secret that is not in quotes stops at a character of `ends`."""
    shapes = [
        # scheme://user:secret@host. Keys hold slashes and passwords hold @, but host:port/a@b is no login.
        rf"://[^/:@?;\s]*:(?!\d+[/;?])(?P<secret>[^{ends}]*?[^{ends}@])@(?![^/?;\s]*@)",
        rf"://[^/:@?;\s]*:(?P<secret>\d+[;?][^{ends}=]*)@",
        r"https?://(?P<secret>[^/:@?\s]+)@",
        rf"jdbc:oracle:\w+:[^/@\s]+/(?P<secret>[^{ends}]+)@",
        rf"{_SECRET_PARAMETER}\s?=\s?(?P<quote>[\"'])(?P<secret>[^\n]+?)(?P=quote)",
        rf"{_SECRET_PARAMETER}=\{{(?P<secret>(?:[^}}]|\}}\}})+)\}}",
        rf"{_SECRET_PARAMETER}=(?![\"'{{\\])(?P<secret>[^&;{ends}]+)",
        # Where semicolons part the parameters, an ampersand belongs to the value.
        rf";{_SECRET_PARAMETER}=(?![\"'{{\\])(?P<secret>[^;{ends}]+)",
        r"\bBearer (?P<secret>[\w.~+/=-]{8,})",
    ]
    return [re.compile(shape, re.IGNORECASE) for shape in shapes]


_IN_SETTING = _patterns(r"\n")
_IN_PROSE = _patterns(r"\s\"'\\")
# A shorter secret is hidden only as a whole word: a password "a" must not blank out every such letter.
_UNMISTAKABLE_LENGTH = 6


def redact(text: str, sources: Iterable[Source] = ()) -> str:
    """`text` without the secrets of `sources`, and without anything else that is shaped like one."""
    spellings = {spelt for source in sources for secret in _secrets(source) for spelt in _spellings(secret)}
    for spelt in sorted(spellings, key=len, reverse=True):
        pattern = re.escape(spelt)
        if len(spelt) < _UNMISTAKABLE_LENGTH:
            pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
        text = re.sub(pattern, HIDDEN, text)
    return _hide(text, _IN_PROSE)


def safe_source(source: Source) -> Source:
    """A copy of `source` that is safe to store or print."""
    options = {
        key: HIDDEN if _is_secret(key, value) else _hide(value, _IN_SETTING)
        for key, value in source.options.items()
    }
    return replace(source, path=source.path and _hide(source.path, _IN_SETTING), options=options)


def _is_secret(key: str, value: str) -> bool:
    return bool(_SECRET_OPTION.search(key)) and value.strip().lower() not in ("", "true", "false")


def _secrets(source: Source) -> Iterator[str]:
    yield from (value for key, value in source.options.items() if _is_secret(key, value))
    for value in (source.path or "", *source.options.values()):
        yield from (match["secret"] for pattern in _IN_SETTING for match in pattern.finditer(value))


def _spellings(secret: str) -> set[str]:
    """Drivers echo a secret decoded or encoded, and messages escape it."""
    spelt = {secret, unquote(secret), quote(secret, safe=""), json.dumps(secret)[1:-1], repr(secret)[1:-1]}
    return {spelling for spelling in spelt if spelling.strip()}


def _hide(text: str, patterns: Iterable[re.Pattern[str]]) -> str:
    for pattern in patterns:
        for match in reversed(list(pattern.finditer(text))):
            text = text[: match.start("secret")] + HIDDEN + text[match.end("secret") :]
    return text
