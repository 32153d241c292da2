"""Altered copies of texts, for training on and for probing a model with."""

import random
import re
from collections.abc import Sequence

# Words where a language has spaces; runs of one script, which come close to words, where it has none.
_PIECE = re.compile(
    "(?:[\u3041-\u309f]{1,3}|[\u30a0-\u30ff]+|[\u3400-\u9fff]{1,2}|\\S[^\\s\u3041-\u9fff]*)\\s*"
)
_CLAUSE = re.compile(r"(?<=[、。，！？])|(?<=[,.;!?] )")
_TO_HIRAGANA = {code: code - 0x60 for code in range(0x30A1, 0x30F7)}
_DROPPED, _RESPELT, _ROTATED = 0.1, 0.2, 0.3
_CLIPPED, _SLIPS = 0.3, 0.05


def augment(text: str, rng: random.Random) -> str:
    """Drops a few words, may start at another clause, and may spell a katakana word in hiragana."""
    clauses = _CLAUSE.split(text)
    if rng.random() < _ROTATED:
        first = rng.randrange(len(clauses))
        text = " ".join(clauses[first:] + clauses[:first])
    kept = [piece for piece in _PIECE.findall(text) if rng.random() >= _DROPPED]
    return "".join(p.translate(_TO_HIRAGANA) if rng.random() < _RESPELT else p for p in kept).strip() or text


def mistype(text: str, rng: random.Random) -> str:
    """As if typed in haste: it may end early, and a few characters are dropped, swapped or struck in."""
    if rng.random() < _CLIPPED:
        text = text[: max(3, int(len(text) * rng.uniform(0.6, 0.9)))]
    typed = [""]
    for character in text:
        if rng.random() >= _SLIPS:
            typed.append(character)
        else:
            last = typed[-1]
            typed[-1:] = rng.choice([[last], [character, last], [last, character, rng.choice(text)]])
    return "".join(typed).strip() or text


def estrange(text: str, other: str, words: Sequence[str], rng: random.Random) -> str:
    """Like a text of a neighbouring topic: it may end as the other does, and has some of these words."""
    pieces = _PIECE.findall(text)
    if rng.random() < 0.5:
        ending = _PIECE.findall(other)
        pieces = (
            pieces[: int(len(pieces) * rng.uniform(0, 0.7))]
            + ending[int(len(ending) * rng.uniform(0.3, 1)) :]
        )
    share = rng.choice([0.1, 0.25, 0.4])
    changed = (rng.choice(words) + p[len(p.rstrip()) :] if rng.random() < share else p for p in pieces)
    return "".join(changed).strip() or text
