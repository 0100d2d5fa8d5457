"""Comparing names, which an LMS, a zip and a student each spell in their own way."""

import re
import unicodedata

ACCENTS = re.compile("[\u0300-\u036f]")  # other marks are the vowels of Hindi, Thai and the like
PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "\u0131": "i", "æ": "ae", "œ": "oe"})


def is_letter(character: str) -> bool:
    """A letter or a digit, in any script."""
    return unicodedata.category(character)[0] in "LMN"


def letters(text: str) -> str:
    """No case, accents, spaces or punctuation.

    >>> letters("Núñez, Søren"), letters("राम") == letters("रमा")
    ('nunezsoren', False)
    """
    bare = ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold())).translate(PLAIN)
    return "".join(filter(is_letter, bare))


def words(name: str) -> frozenset[str]:
    return frozenset(map(letters, re.split(r"[\s,_-]+", name))) - {""}


def spellings(name: str, *others: str) -> frozenset[str]:
    """The letters of a name in either order, and of ids, logins and email addresses.

    >>> sorted(spellings("Ito, Ken", "kito@x.test"))
    ['itoken', 'kenito', 'kito', 'kitoxtest']
    """
    first, _, rest = name.partition(",") if "," in name else name.rpartition(" ")
    logins = [text.partition("@")[0] for text in (name, *others)]
    return frozenset(map(letters, [name, rest + first, *others, *logins])) - {""}
