"""Names of agents and roles that differ only in letter case, surrounding space or Unicode form are one."""

from collections.abc import Iterable
from unicodedata import normalize


def name_key(name: str) -> str:
    return normalize("NFKD", name).casefold().strip()


def respellings(names: Iterable[str | None]) -> dict[str | None, str]:
    """For each name that changes, the spelling that stands: the last when sorted, so lower case wins."""
    keys = {name: name_key(name) for name in names if name}
    tidied = sorted((normalize("NFC", name.strip()), key) for name, key in keys.items())
    spellings = {key: spelling for spelling, key in tidied}
    return {name: spellings[key] for name, key in keys.items() if key and spellings[key] != name}
