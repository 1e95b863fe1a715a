"""Keep passwords and tokens out of stored tables, logs and errors."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import quote, unquote

from spark_eval.lake.locations import Source

HIDDEN = "***"

Span = tuple[int, int]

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
_SQL_TOKEN = re.compile(
    r"""--[^\n]*|/\*.*?\*/|(?P<call>`[^`]*`|\w+)(?:\s|/\*.*?\*/)*\(|`[^`]*`|=>|[(),]"""
    r"""|r(?P<raw_quote>['"])(?P<raw>.*?)(?:(?P=raw_quote)|\Z)"""
    r"""|(?P<quote>['"])(?P<text>(?:\\.|(?P=quote){2}|.)*?)(?:(?P=quote)(?!(?P=quote))|\Z)"""
    r"|(?P<number>\d{6,})|\w+",
    re.IGNORECASE | re.DOTALL,
)
_TAKES_A_KEY = re.compile(r"crypt|cipher|hmac", re.IGNORECASE)
_AES_SETTINGS = ("ECB", "CBC", "GCM", "PKCS", "NONE", "DEFAULT", "UTF-8")
# Spark cuts the SQL that it quotes, also in the middle of a key.
_TELLING_PART = 8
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
        key: HIDDEN if _is_secret(key, value) else _hide(_without(value, _keys(value)), _IN_SETTING)
        for key, value in source.options.items()
    }
    path, where = source.path and _hide(source.path, _IN_SETTING), source.where and safe_sql(source.where)
    return replace(source, path=path, where=where, options=options)


def safe_sql(text: str) -> str:
    """A SQL expression without its keys and passwords. Other literals stay."""
    return _hide(_without(text, _keys(text)), _IN_PROSE)


def _keys(sql: str) -> Iterator[Span]:
    """The literals given to functions that take a key, however deeply they are nested there."""
    # For each open bracket: whether its function takes a key, and whether this argument may be the key.
    brackets: list[tuple[bool, bool]] = []
    for token in _SQL_TOKEN.finditer(sql):
        if token["call"] or token[0] == "(":
            function = (token["call"] or "").lower()
            takes_a_key = bool(_TAKES_A_KEY.search(function))
            # Spark's own functions take the data first. A user's function may take its key anywhere.
            brackets.append((takes_a_key, takes_a_key and "aes_" not in function))
        elif brackets and token[0] == ")":
            brackets.pop()
        elif brackets and token[0] in (",", "=>"):
            brackets[-1] = brackets[-1][0], brackets[-1][0]
        elif any(may_be_key for _, may_be_key in brackets):
            for kind in ("raw", "text", "number"):
                if token[kind] and token[kind].upper() not in _AES_SETTINGS:
                    yield token.span(kind)


def _is_secret(key: str, value: str) -> bool:
    return bool(_SECRET_OPTION.search(key)) and value.strip().lower() not in ("", "true", "false")


def _secrets(source: Source) -> Iterator[str]:
    yield from (value for key, value in source.options.items() if _is_secret(key, value))
    for value in (source.path or "", *source.options.values()):
        yield from (match["secret"] for pattern in _IN_SETTING for match in pattern.finditer(value))
    where = source.where or ""
    yield from (match["secret"] for pattern in _IN_PROSE for match in pattern.finditer(where))
    for key in (sql[start:end] for sql in (where, *source.options.values()) for start, end in _keys(sql)):
        # A plan shows a key unescaped, or as bytes.
        plain = re.sub(r"\\(.)|(['\"])\2", r"\1\2", key)
        yield from (key, plain, key.upper(), plain.encode().hex().upper())
        for length in range(_TELLING_PART, len(key)):
            yield from (key[:length], key[-length:])


def _spellings(secret: str) -> set[str]:
    """Drivers echo a secret decoded or encoded, and messages escape it."""
    spelt = {secret, unquote(secret), quote(secret, safe=""), json.dumps(secret)[1:-1], repr(secret)[1:-1]}
    return {spelling for spelling in spelt if spelling.strip()}


def _hide(text: str, patterns: Iterable[re.Pattern[str]]) -> str:
    for pattern in patterns:
        text = _without(text, (match.span("secret") for match in pattern.finditer(text)))
    return text


def _without(text: str, spans: Iterable[Span]) -> str:
    for start, end in reversed(list(spans)):
        text = text[:start] + HIDDEN + text[end:]
    return text
