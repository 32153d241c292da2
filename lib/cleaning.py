"""Paper B's cleaning. A model stores its steps and applies them alike in training and in scoring."""

import html
import re
import unicodedata

from shiwake.lib.settings import Settings

# Only real HTML elements: "List<String>" and "<urgent>" are text.
_ELEMENTS = (
    "a|b|blockquote|body|br|center|code|div|em|font|h[1-6]|head|hr|html|i|img|li|meta|o:p|ol|p|pre|small|span"
    "|strong|sub|sup|table|tbody|td|th|thead|tr|u|ul"
)
_TAG = re.compile(rf"</?(?:{_ELEMENTS})(?:\s[^<>=]{{1,50}}=[^<>]{{0,2000}})?\s?/?>", re.IGNORECASE)
# ASCII only, because Japanese and Chinese go on after an address with no space.
_URL = re.compile(r"(?:https?://|ftp://|\bwww\.)[!-~]+", re.ASCII)
_PATH = re.compile(r"(?<![\w/\\.~-])(?:(?:[A-Za-z]:|\\)\\[!-~]+|~?(?:/[\w.-]+){2,}/?)", re.ASCII)
_ENTITY = re.compile(r"&(?:\w{2,31}|#\d{1,7}|#[xX][0-9a-fA-F]{1,6});")
_DIGIT = re.compile(r"\d")
_INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\u2060\ufeff\ud800-\udfff]")
_BLANKS = re.compile(r"[^\S\n]+")


class Cleaning(Settings):
    newlines: bool = True
    entities: bool = True
    tags: bool = True
    urls: bool = True
    paths: bool = True
    normalise: bool = True
    digits: bool = False

    def apply(self, text: str | None) -> str:
        """The text as the encoder sees it; "" when there is nothing to read."""
        text = _INVISIBLE.sub("", text or "")
        if self.entities:
            text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
        if self.normalise:
            text = unicodedata.normalize("NFKC", text)
        if self.tags:
            text = _TAG.sub(" ", text)
        for wanted, pattern in (self.urls, _URL), (self.paths, _PATH):
            # A text that is nothing but an address is still a text.
            if wanted and (rest := pattern.sub(" ", text)).strip():
                text = rest
        if self.digits:
            text = _DIGIT.sub("0", text)
        return " ".join(text.split()) if self.newlines else _BLANKS.sub(" ", text).strip()
