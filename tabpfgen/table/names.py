"""People's names in any script, known by the given and family names that Faker's locales list."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, NamedTuple

from tabpfgen.table.headers import fold

_SEPARATORS = re.compile(r"[\s.,_·・]+")
_NOT_IN_NAMES = re.compile(r"[\d@/\\:;=<>&+%$#|]")
_UNSPACED = re.compile("[\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2,7}")
_TITLED = re.compile(r"(?i:dr|dra|prof|mr|mrs|ms|miss|herr|frau|mme|sra?)\.? \D{3,40}")
_FILLERS = """
    mr mrs ms miss mx dr prof sir herr frau mme mlle sr sra jr ii iii iv md phd dds dvm
    van von der den de del della di da do dos das du la le ter bin binti ibn al y e
"""
# Many places are named after people, and begin with one of these.
_PLACE_WORDS = "san santa santo sao saint st new north south east west port fort los las el lake"
_MAX_WORDS = 5
# A list of names is never complete, and places and brands borrow from it. These are the shares of
# a column's values that must hold a given and a family name, or one of the two.
_BOTH, _ONE, _NEARLY_ALL = 0.4, 0.6, 0.8
# With fewer different values, one known word or a shape in each is too often chance.
_FEW, _SOME, _MANY = 3, 8, 20


class _Lexicon(NamedTuple):
    given: frozenset[str]
    family: frozenset[str]
    ordinary: frozenset[str]


def are_full_names(values: Sequence[str], *, in_doubt: bool = False) -> bool:
    """Whether distinct texts are people's names. `in_doubt` asks for more evidence."""
    if sum(bool(_TITLED.fullmatch(value)) for value in values) > _ONE * len(values):
        return not in_doubt
    spelt = [words for words in map(_words, values) if words]
    if len(spelt) < _BOTH * len(values):
        return False
    known = Counter(map(_known_parts, spelt))
    if in_doubt:
        return len(values) >= _FEW and known[2] >= _NEARLY_ALL * len(values)
    # Names of places and firms end in the same few characters.
    ends = Counter(value[-1:] for value in values if _UNSPACED.fullmatch(value))
    if len(values) >= _FEW and max(ends.values(), default=0) > _ONE * len(values):
        return False
    has_one = len(values) >= _FEW and known[1] + known[2] >= _ONE * len(values)
    return has_one or known[2] > _BOTH * len(values)


def are_shaped_as_names(values: Sequence[str]) -> bool:
    """Whether distinct texts could be names that no list has: capitalised, and no common words."""

    def is_shaped(value: str) -> bool:
        words = _words(value)
        if len(words) == 1:
            return len(value) > 2 and len(values) >= _MANY
        is_capitalised = sum(not word[0].islower() for word in value.split()) > 1
        return bool(words) and is_capitalised and not _has_ordinary_word(words)

    return len(values) >= _FEW and sum(map(is_shaped, values)) >= _NEARLY_ALL * len(values)


def are_name_parts(values: Sequence[str], *, expected: bool = False) -> bool:
    """Whether distinct texts are all given names, or all family names. Few do if `expected`."""
    words = [fold(value.strip()) for value in values if value.strip().isalpha()]
    if len(values) < (_FEW if expected else _SOME) or len(words) < _NEARLY_ALL * len(values):
        return False
    given, family, ordinary = _lexicon()
    lists = [given, family] if expected or len(values) >= _MANY else [given]
    found = max(sum(word in names for word in words) for names in lists)
    return found >= _NEARLY_ALL * len(values) and len(ordinary & set(words)) < _BOTH * len(words)


def _words(value: str) -> list[str]:
    """Return the words of what could be a full name, or none. A Chinese name is one word."""
    if _UNSPACED.fullmatch(value := value.strip()):
        return [value]
    words = _SEPARATORS.split(fold(re.sub(r"\(.*\)", "", value)))
    words = [word for word in words if word and word not in _FILLERS.split()]
    is_name = 1 < len(words) <= _MAX_WORDS and not _NOT_IN_NAMES.search(value)
    return words if is_name and words[0] not in _PLACE_WORDS.split() else []


def _known_parts(words: list[str]) -> int:
    """Return 2 for a given and a family name, in either order, and 1 for a telling one of them."""
    given, family, ordinary = _lexicon()
    if len(words) == 1:
        cuts = [cut for cut in (1, 2, 3) if words[0][:cut] in family and cut < len(words[0])]
        return 2 if any(words[0][cut:] in given for cut in cuts) else int(bool(cuts))
    if _has_ordinary_word(words):
        return 0
    parts = [part for word in words for part in word.split("-") if part]
    firsts = {k for k, part in enumerate(parts) if part in given}
    lasts = {k for k, part in enumerate(parts) if part in family}
    telling = {k for k in firsts | lasts if len(parts[k]) > 2 and parts[k] not in ordinary}
    if firsts and lasts and len(firsts | lasts) > 1 and not ordinary.issuperset(parts):
        return 2
    return int(bool(telling))


def _has_ordinary_word(words: list[str]) -> bool:
    given, family, ordinary = _lexicon()
    return any(len(w) > 2 and w in ordinary and w not in given and w not in family for w in words)


@cache
def _lexicon() -> _Lexicon:
    given, family = set[str](), set[str]()
    for locale in iter_modules(import_module("faker.providers.person").__path__):
        provider = import_module(f"faker.providers.person.{locale.name}").Provider
        for attribute, listed in vars(provider).items():
            if "name" in attribute and "format" not in attribute:
                (given if "first" in attribute else family).update(_listed_words(listed))
    ordinary = {
        word
        for module, attribute in (
            ("lorem.en_US", "word_list"),
            ("lorem.en_US", "parts_of_speech"),
            ("job", "jobs"),
            ("address.en", "countries"),
            ("color", "all_colors"),
        )
        for word in _listed_words(
            getattr(import_module(f"faker.providers.{module}").Provider, attribute)
        )
    }
    return _Lexicon(frozenset(given), frozenset(family), frozenset(ordinary))


def _listed_words(listed: Any) -> Iterator[str]:
    """Yield the words of Faker's lists, which nest, and may be the keys or values of a dict."""
    if isinstance(listed, str):
        yield from _SEPARATORS.split(fold(listed))
    elif isinstance(listed, dict | list | tuple):
        for item in listed.items() if isinstance(listed, dict) else listed:
            yield from _listed_words(item)
