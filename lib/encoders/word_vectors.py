"""Where word vectors come from: a fastText file, a pretrained encoder, or the texts at hand."""

import gzip
import re
import struct
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

import numpy as np

from shiwake.lib.encoders import Fetch
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Advance, tell

Found = dict[str, Vectors]

_FILE = re.compile(r"\.(vec|bin|txt)(\.gz)?$", re.IGNORECASE)
_PIECE_MARK = re.compile("^(##|▁|Ġ)")
_LEAST_COVERED = 0.25  # of the training texts' words; fewer means vectors of another language
_TRAINED_WORDS, _BUCKETS = 500_000, 50_000  # fastText's usual 2 million buckets would take 2.4 GB


def names_a_file(source: str) -> bool:
    """As opposed to a pretrained encoder. Refuses a file that is not there."""
    is_file = Path(source).expanduser().is_file()
    if _FILE.search(source) and not is_file:
        raise UserError(
            f"There is no file {source}. Set embedding.vectors to a fastText file, or leave it out."
        )
    return is_file


def pretrained(source: str, counts: Counter[str], n_more: int, fetch: Fetch) -> Found:
    """Vectors for those of the counted words that the source has, and for up to n_more of its other words."""
    path = Path(source).expanduser().resolve()
    if not names_a_file(source):
        found = _from_encoder(fetch(source), counts, n_more)
    else:
        read = _from_bin if ".bin" in path.suffixes[-2:] else _from_vec
        try:
            found = read(path, counts, n_more)
        except (OSError, EOFError, ValueError, AssertionError, NotImplementedError, struct.error) as error:
            raise UserError(
                f"Cannot read word vectors from {path}: {error}. "
                "Set embedding.vectors to a fastText .vec or .bin file, or leave it out."
            ) from None
    covered = sum(n for word, n in counts.items() if word in found) / counts.total()
    if covered < _LEAST_COVERED:
        raise UserError(
            f"{source} has vectors for only {covered:.0%} of these texts' words. "
            "Set embedding.vectors to vectors for their language, or use --encoder tfidf."
        )
    return found


def trained(texts: Sequence[list[str]], dim: int, seed: int) -> Found:
    """Skip-gram with character n-grams. One thread, so that the seed settles the outcome."""
    from gensim.models import FastText

    n_words, stage = sum(map(len, texts)), "Training word vectors"
    tell(Advance(stage, 0, 1))
    model = FastText(
        texts,
        sg=1,
        vector_size=dim,
        min_count=1,
        bucket=min(_BUCKETS, 10 * n_words),
        alpha=0.05,
        epochs=min(50, max(2, _TRAINED_WORDS // n_words)),
        seed=seed,
        workers=1,
    )
    tell(Advance(stage, 1, 1))
    # From so little text all the words point much the same way; what tells them apart is the rest.
    vectors = model.wv.vectors - (model.wv.vectors.mean(0) if len(model.wv) > 1 else 0)
    return dict(zip(model.wv.index_to_key, vectors, strict=True))


def as_table(own: Collection[str], found: Found) -> tuple[list[str], Vectors]:
    """The texts' own words, then the others; and their rows from 1. Row 0 is zero, as is a missing word's."""
    words = [*own, *(word for word in found if word not in own)]
    zero = np.zeros_like(next(iter(found.values())))
    return words, np.stack([zero, *(found.get(word, zero) for word in words)])


class _Picker:
    """Goes down a source's words, which come commonest first, and lower-cases those to keep."""

    def __init__(self, own: Collection[str], n_more: int) -> None:
        self.missing, self.n_more = set(own), n_more
        self.taken: set[str] = set()

    def pick(self, entry: str) -> str | None:
        word = unicodedata.normalize("NFKC", entry).lower()
        if word in self.missing:
            self.missing.remove(word)
        elif self.n_more and word.isalnum() and word not in self.taken:
            self.n_more -= 1
        else:
            return None
        self.taken.add(word)
        return word


def _from_vec(path: Path, own: Collection[str], n_more: int) -> Found:
    """Streamed, because a published file has millions of words and few of them are kept."""
    found, picker, dim = {}, _Picker(own, n_more), 0
    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            entry, _, numbers = line.partition(b" ")
            if number == 1 and entry.isdigit() and numbers.strip().isdigit():
                dim = int(numbers)
            elif word := picker.pick(entry.decode(errors="replace")):
                found[word] = vector = np.array(numbers.split(), dtype=np.float32)
                dim = dim or len(vector)
                if not 0 < len(vector) == dim or not np.isfinite(vector).all():
                    raise ValueError(f"line {number} is not a word and its {dim or 'vector of'} numbers")
    return found


def _from_bin(path: Path, own: Collection[str], n_more: int) -> Found:
    from gensim.models.fasttext import load_facebook_vectors

    with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        # gensim takes any other start for an old format, and allocates whatever sizes it then reads.
        if file.read(4) != struct.pack("<i", 793712314):
            raise ValueError("it does not start as a fastText model does")
    model, picker = load_facebook_vectors(str(path)), _Picker(own, n_more)
    found = {word: model[entry].copy() for entry in model.index_to_key if (word := picker.pick(entry))}
    return found | {word: model[word] for word in own if word not in found and model.bucket}


def _from_encoder(folder: Path, own: Collection[str], n_more: int) -> Found:
    """A word's vector is the mean of the input embeddings of its pieces."""
    from shiwake.lib.encoders.transformer import load_backbone
    from shiwake.lib.encoders.windows import Windows

    tokenizer = Windows.of_pretrained(folder).tokenizer
    table = load_backbone(folder).get_input_embeddings().weight.detach().numpy()
    ids = tokenizer.vocabulary()
    entries = (_PIECE_MARK.sub("", piece) for piece in sorted(ids, key=ids.__getitem__))
    picker = _Picker(own, n_more)
    words = list(dict.fromkeys([*own, *filter(None, map(picker.pick, _in_scripts_of(own, entries)))]))
    blank, centre = {tokenizer.unknown_id(), ids.get("▁")}, table.mean(0)
    pieces = ([i for i in row if i not in blank] for row in tokenizer.ids([f" {word}" for word in words]))
    return {word: table[row].mean(0) - centre for word, row in zip(words, pieces, strict=True) if row}


def _in_scripts_of(words: Iterable[str], entries: Iterable[str]) -> list[str]:
    """The script that most of the words are in comes first: a multilingual vocabulary is mostly of no use."""

    def script(word: str) -> str:
        return unicodedata.name(word[0], "").partition(" ")[0]

    used = Counter(map(script, words))
    return sorted((e for e in entries if e and script(e) in used), key=lambda e: -used[script(e)])
