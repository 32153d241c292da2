"""The language of a body of texts, as far as choosing an encoder and a word splitter needs it."""

import re
from collections.abc import Sequence
from typing import Literal

Language = Literal["en", "ja", "zh", "other"]

_KANA = re.compile("[\u3041-\u30fa\uff66-\uff9d]")
_HAN = re.compile("[\u3400-\u9fff]")
_WORD = re.compile(r"[^\W\d_]+")
# Words that English uses all the time and its neighbours in the Latin alphabet hardly at all.
_ENGLISH = re.compile(
    r"\b(?:the|and|with|my|you|your|it|this|that|what|how|why|when|where|which|can|does|not|have|has|are"
    r"|from|please|would|there|they|about|using|to|of|for)\b"
)
_NEIGHBOURS = re.compile(
    r"\b(?:el|los|las|una|que|por|para|mi|le|les|une|est|je|pas|pour|mon|der|das|und|ich|nicht|ist|meine?"
    r"|che|non|il|uma|meu|het|een|niet|ik|jag|och|jeg|ikke|nie|jak|yang|saya|tidak|ang|bir)\b"
)
_SAMPLE = 5000
_MINORITY = 0.05  # this share of texts in another language already calls for a multilingual encoder


def detect_language(texts: Sequence[str]) -> Language:
    """Anything that is not plainly English, Japanese or Chinese is "other"."""
    sample = [text[:1000].lower() for text in texts[:: max(1, len(texts) // _SAMPLE)]]
    few = _MINORITY * len(sample)
    n_kana = sum(bool(_KANA.search(text)) for text in sample)
    n_han = sum(bool(_HAN.search(text)) for text in sample)
    if max(n_kana, n_han) > few:
        return "ja" if n_kana > 0.2 * n_han else "zh"
    n_english = n_foreign = 0
    for text in sample:
        words = _WORD.findall(text)
        lead = len(_ENGLISH.findall(text)) - len(_NEIGHBOURS.findall(text))
        n_english += lead > 0
        n_foreign += lead < 0 or sum(not word.isascii() for word in words) > 0.25 * len(words)
    return "en" if n_foreign <= few and n_english >= 0.25 * len(sample) else "other"
