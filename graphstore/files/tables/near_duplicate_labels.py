"""Detect distinct labels that are probably variants of the same label."""

import logging
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable
from decimal import Decimal

# Includes the forms that pandas, R and NumPy write for integer ids stored as floats.
_INTEGRAL = re.compile(r"(0|-?[1-9]\d*)(\.0+|(\.\d+)?[eE]\+\d\d)?", re.ASCII)


def check_near_duplicates(names: list[str], text: bytes) -> None:
    """Raise ValueError for equivalent labels, such as 7 and 7.0, and warn about similar ones."""
    strict_key: Callable[[str], Hashable] = (
        Decimal if all(map(_INTEGRAL.fullmatch, names)) else _to_nfc
    )
    for key in (
        (strict_key, _fold_label) if strict_key is Decimal or not text.isascii() else (_fold_label,)
    ):
        seen: dict[Hashable, str] = {}
        pairs = ((o, name) for name in names if (o := seen.setdefault(key(name), name)) != name)
        if (pair := next(pairs, None)) and not any(f'{n}"'.encode() in text for n in pair):
            cause = f"labels {pair[0]!a} and {pair[1]!a} appear to be variants of one id"
            if key is strict_key:
                raise ValueError(f"{cause}; make them identical, or quote one to keep both")
            logging.getLogger(__name__).warning(f"{cause}, but are read as two nodes")


def match_labels(names: list[str], labels: Iterable[str]) -> list[str]:
    """Replace each name not in `labels` with a label that differs only in case or encoding."""
    labels = set(labels)
    unmatched = {_fold_label(label): label for label in sorted(labels - set(names))}
    return [name if name in labels else unmatched.get(_fold_label(name), name) for name in names]


def _to_nfc(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("\xa0", " ")


def _fold_label(name: str) -> str:
    """Normalise case, Unicode compatibility forms, apostrophes and trailing periods."""
    text = name if name.isascii() else unicodedata.normalize("NFKC", name).replace("\u2019", "'")
    return text.casefold().rstrip(".")
