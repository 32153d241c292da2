"""Words and sentences of English, Japanese and Chinese texts, and of texts that mix them."""

import re
import shlex
import threading
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import fugashi
import ipadic
import regex

from shiwake.lib.errors import UserError
from shiwake.lib.language import Language

# Unlike re's \w, this keeps the vowel signs of Indic scripts inside their word.
_WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*(?:'[a-z]{1,2}\b)?")
_KANA = re.compile("[\u3041-\u30fa\uff66-\uff9d]")
_HAN = re.compile("([\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003134f]+)")
_UNREADABLE = re.compile("[\x00\ud800-\udfff]")
_SENTENCE_END = regex.compile(
    r"""(?<=[。！？!?][」』）)"'”’]?)(?![。！？!?」』）)"'”’])
    |(?<=\.["')”’]?)(?<!\b(?:\p{L}|mrs?|ms|dr|prof|st|vs|al|fig|eq|inc|ltd|co)\.)\s
    |\n""",
    regex.VERBOSE | regex.IGNORECASE,
)
# MeCab's time grows with the square of a run of like characters, and it gives up on a huge text.
_MECAB_PIECE = re.compile(r".{1,1000}\Z|.{1,1000}[。、\s]|.{1,1000}", re.DOTALL)
_MECAB_LOCK = threading.Lock()  # a tagger's next call overwrites the nodes of its last

_IPADIC_CONTENT = (
    *(f"名詞,{kind}," for kind in ("サ変接続", "ナイ形容詞語幹", "一般", "形容動詞語幹", "固有名詞")),
    "動詞,自立,",
    "形容詞,自立,",
)
_IPADIC_SUFFIX = "名詞,接尾,一般,"
_LIGHT_WORD = re.compile("する|なる|ある|いる|できる|ない|[\u3041-\u3096]|[是有要想能会请]")
_JIEBA_CONTENT = tuple("nvailjx")  # nouns, verbs, adjectives, idioms, set phrases, short forms, new words
_FUNCTION_WORD = re.compile(
    r"(?:a|an|the|this|that|these|those|some|any|each|every|all|both|such|no|not|i|me|my|mine|we|us|our|you|your"
    r"|he|him|his|she|her|it|its|they|them|their|who|whom|whose|what|which|when|where|why|how|there|here|am|is"
    r"|are|was|were|be|been|being|do|does|did|have|has|had|can|cannot|could|will|would|shall|should|may|might"
    r"|must|and|or|but|nor|if|so|as|than|then|because|while|of|to|in|on|at|by|for|from|with|without|about|into"
    r"|onto|over|under|between|through|during|before|after|up|down|out|off|very|too|also|just|please)"
    r"(?:'\w+)?|\w+n't|\d+|[st]"
)


def split_words(text: str, language: Language, dictionary: Path | None = None) -> list[str]:
    """Every word as it is written, in order and in lower case, with no punctuation."""
    return [word for word, _ in _analyse(text, language, dictionary)]


def content_words(text: str, language: Language, dictionary: Path | None = None) -> list[str]:
    """Nouns, verbs and adjectives: in Japanese their base forms, by Paper B's filter over IPAdic's tags.

    English has no tagger here: its function words and numbers are left out, and the rest stay as written.
    dictionary is MeCab's: a compiled user dictionary, or the folder of a system one with IPAdic's tags.
    """
    return [base for _, base in _analyse(text, language, dictionary) if base]


def keywords_of(text: str, language: Language) -> list[str]:
    """The content words that are short enough to name a topic. A Japanese noun keeps its suffix: 領収書."""
    words = (base for _, base in _analyse(text, language, None, suffixes=True) if base)
    return [w for w in words if len(w) <= (10 if is_unspaced(w) else 30) and not _LIGHT_WORD.fullmatch(w)]


def shorten(text: str, n_characters: int = 120) -> str:
    return text if len(text) <= n_characters else text[: n_characters - 1] + "…"


def split_sentences(text: str) -> list[str]:
    """Ends one at 。, ! or ?, at a new line, and at a full stop that follows no initial or abbreviation."""
    return [sentence for part in _SENTENCE_END.split(text) if (sentence := part.strip())]


def is_unspaced(word: str) -> bool:
    """Whether it has kana or Chinese characters."""
    return bool(_KANA.search(word) or _HAN.search(word))


def _analyse(
    text: str, language: Language, dictionary: Path | None, *, suffixes: bool = False
) -> Iterator[tuple[str, str | None]]:
    """Each word, with its base form if it is a content word. The language settles a text with no kana."""
    if dictionary or not text.isascii():
        text = _UNREADABLE.sub(" ", text).replace("’", "'")
        if _KANA.search(text) or (language == "ja" and (dictionary or _HAN.search(text))):
            return _japanese(text, dictionary, suffixes)
        if _HAN.search(text):
            return _chinese(text)
    return _spaced(text)


def _spaced(text: str) -> Iterator[tuple[str, str | None]]:
    for word in _WORD.findall(text.lower()):
        yield word, None if _FUNCTION_WORD.fullmatch(word) else word.removesuffix("'s")


def _chinese(text: str) -> Iterator[tuple[str, str | None]]:
    import rjieba  # importing it builds its dictionary, which only Chinese texts should pay for

    for i, run in enumerate(_HAN.split(text)):
        if i % 2:
            yield from ((w, w if tag.startswith(_JIEBA_CONTENT) else None) for w, tag in rjieba.tag(run))
        else:
            yield from _spaced(run)


def _japanese(text: str, dictionary: Path | None, suffixes: bool) -> Iterator[tuple[str, str | None]]:
    with _MECAB_LOCK:
        nodes = [
            (node.surface, node.feature_raw, node.white_space if node.is_unk else None)
            for piece in _MECAB_PIECE.findall(text)
            for node in _tagger(dictionary)(piece)
        ]
    for i in range(len(nodes) - 1, 0, -1) if suffixes else ():
        if nodes[i][1].startswith(_IPADIC_SUFFIX) and nodes[i - 1][1].startswith(
            ("名詞,一般", "名詞,サ変接続")
        ):
            nodes[i - 1 : i + 1] = [(nodes[i - 1][0] + nodes[i][0], "名詞,一般,", None)]

    def is_foreign(node: tuple[str, str, str | None]) -> bool:
        return node[2] is not None and not is_unspaced(node[0])

    for foreign, run in groupby(nodes, is_foreign):
        if foreign:  # split as in an English text, where MeCab would cut up "don't" and "mp3"
            yield from _spaced("".join(space + surface for surface, _, space in run))
            continue
        for surface, tags, _ in run:
            if _WORD.search(surface):
                base = None
                if tags.startswith(_IPADIC_CONTENT):
                    listed = tags.split(",")[6:7]
                    base = (surface if listed in ([], ["*"]) else listed[0]).lower()
                yield surface.lower(), base


@lru_cache(maxsize=4)
def _tagger(dictionary: Path | None) -> Any:
    arguments = ["-r", Path(ipadic.DICDIR, "mecabrc"), "-d", ipadic.DICDIR]
    if dictionary:
        arguments += ["-d", dictionary] if dictionary.is_dir() else ["-u", f'"{dictionary}"']
    try:
        tagger = fugashi.GenericTagger(shlex.join(map(str, arguments)))
        if "\t助詞,格助詞,一般," in tagger.parse("本を読む"):  # another encoding or tag set opens too
            return tagger
    except (RuntimeError, UnicodeError):
        pass
    raise UserError(
        f"MeCab cannot use the dictionary {dictionary or ipadic.DICDIR}. It must be in UTF-8 with IPAdic's "
        "tags: a compiled user dictionary (.dic), or a folder with a sys.dic. See docs/encoders.md."
    )
