"""A short text that stays the same while a value does. `runs` stores these, so the recipe is fixed."""

from hashlib import sha256


def digest(parts: object) -> str:
    return sha256(repr(parts).encode()).hexdigest()[:16]
