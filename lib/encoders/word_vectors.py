"""Where word vectors come from: a fastText file, a pretrained encoder, or the texts at hand."""

import gzip
import random
import re
import shutil
import struct
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

import numpy as np

from shiwake.lib.encoders import Fetch
from shiwake.lib.encoders.tokens import Vectors
from shiwake.lib.errors import UserError
from shiwake.lib.progress import Advance, tell

Found = dict[str, Vectors]

_FILE = re.compile(r"\.(vec|bin|txt)(\.gz)?$", re.IGNORECASE)
_PIECE_MARK = re.compile("^(##|▁|Ġ)")
_BIN_SIZES = struct.Struct("<4xi28xi20xii")  # from the header of a .bin, after its first four bytes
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
        except (OSError, EOFError, ValueError, struct.error) as error:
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
    """Skip-gram with character n-grams. One thread, so that the order of the texts settles the outcome."""
    from fasttext import train_unsupervised

    n_words, stage = sum(map(len, texts)), "Training word vectors"
    settings = {
        "dim": dim,
        "bucket": min(_BUCKETS, 10 * n_words),
        "epoch": min(50, max(2, _TRAINED_WORDS // n_words)),
        "minCount": 1,
        "t": 1e-3,
        "label": " ",  # so that no word is taken for a label
        "thread": 1,
        "verbose": 0,
    }
    tell(Advance(stage, 0, 1))
    # fastText ignores Ctrl-C, so it runs on a thread that need not be waited for.
    with TemporaryDirectory() as folder, ThreadPool(1) as aside:
        corpus, shuffled = Path(folder, "texts"), random.Random(seed).sample(texts, len(texts))
        corpus.write_text("".join(f"{' '.join(words)}\n" for words in shuffled), encoding="utf-8")
        model = aside.apply(train_unsupervised, [str(corpus)], settings)
    tell(Advance(stage, 1, 1))
    words = list(dict.fromkeys(word for text in texts for word in text))
    vectors = np.stack([model[word] for word in words])
    # From so little text all the words point much the same way; what tells them apart is the rest.
    return dict(zip(words, vectors - (vectors.mean(0) if len(words) > 1 else 0), strict=True))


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
    from fasttext import load_model

    if path.suffix == ".gz":
        with gzip.open(path) as packed, NamedTemporaryFile() as plain:
            shutil.copyfileobj(packed, plain)
            plain.flush()
            return _from_bin(Path(plain.name), own, n_more)
    _check_whole(path)
    model, picker = load_model(str(path)), _Picker(own, n_more)
    entries = model.get_words(on_unicode_error="replace")
    found = {word: model[entry] for entry in entries if (word := picker.pick(entry))}
    return found | {word: vector for word in own if word not in found and (vector := model[word]).any()}


def _check_whole(path: Path) -> None:
    """In a file that is cut short, fastText reads on for ever, or takes stray memory for vectors."""
    with path.open("rb") as file:
        if file.read(4) != struct.pack("<i", 793712314):
            raise ValueError("it does not start as a fastText model does")
        dim, n_buckets, n_entries, n_words = _BIN_SIZES.unpack(file.read(_BIN_SIZES.size))
    n_outputs = n_entries - n_words or n_words  # a classifier's labels, or the words
    if path.stat().st_size < 11 * n_entries + 4 * dim * (n_words + n_buckets + n_outputs):
        raise ValueError("it is cut short, or quantised")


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
