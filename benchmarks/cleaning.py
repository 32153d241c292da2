"""What each cleaning step does to the `frozen` method: python benchmarks/cleaning.py

Half of a set's classes are known. All rows come from its training split, never from its test split.
"""

import html
import random

import numpy as np
from common import DATA
from sklearn.metrics import roc_auc_score

from shiwake.lib.cleaning import Cleaning
from shiwake.lib.config import Config
from shiwake.lib.encoders import ENGLISH, MULTILINGUAL, encoder_class
from shiwake.lib.index import unit
from shiwake.lib.rule import Rule, Targets
from shiwake.tasks.catalogue import load_public
from shiwake.tasks.hub import fetch_encoder

SETS = {
    "banking77": ENGLISH,
    "clinc150": ENGLISH,
    "textoir-stackoverflow": ENGLISH,
    "massive-ja": MULTILINGUAL,
    "medweb": MULTILINGUAL,
}
WITH_NOISE = ("banking77", "massive-ja")
N_FITTED, N_SCORED = 600, 400
FULL_WIDTH = {code: code + 0xFEE0 for code in range(0x21, 0x7F)}

# The published sets are all but clean, so each step also meets the made-up noise that it is for.
NOISE = {
    "newlines": lambda text, rng: f"{text[: len(text) // 2]}\r\n{text[len(text) // 2 :]}",
    "entities (quotes)": lambda text, rng: f"&quot;{text}&quot;&nbsp;",
    "entities (escaped)": lambda text, rng: html.escape(text).encode("ascii", "xmlcharrefreplace").decode(),
    "tags": lambda text, rng: f"<p>{text}<br></p>",
    "urls": lambda text, rng: f"{text} https://example.com/t/{rng.randbytes(3).hex()}",
    "paths": lambda text, rng: f"{text} /var/log/{rng.randbytes(3).hex()}.txt",
    "normalise": lambda text, rng: text.translate(FULL_WIDTH),
    "digits": lambda text, rng: f"{text} {rng.randrange(10**6)}",
}


class Trial:
    def __init__(self, name, encoder):
        rows = [row for row in load_public(name, DATA).to_pylist() if row["split"] == "train"]
        pairs = [(row["text"], str(row["label"])) for row in rows]  # a set of labels counts as one class
        rng = random.Random(0)
        rng.shuffle(pairs)
        self.classes = sorted({label for _, label in pairs[N_SCORED:]})
        self.classes = rng.sample(self.classes, len(self.classes) // 2)
        self.scored = pairs[:N_SCORED]
        self.fitted = [pair for pair in pairs[N_SCORED:] if pair[1] in self.classes][:N_FITTED]
        self.config = Config(encoder=encoder, method="frozen")
        self.encoder = encoder_class(encoder).build(self.config, [], fetch_encoder)
        self.vectors = {}

    def embed(self, texts):
        if new := list(dict.fromkeys(text for text in texts if text not in self.vectors)):
            self.vectors.update(zip(new, unit(self.encoder.embed(new).vectors), strict=True))
        return np.stack([self.vectors[text] for text in texts])

    def measure(self, cleaning, texts):
        """Accuracy on known classes and AUROC, in per cent."""
        targets = Targets.of([(label,) for _, label in self.fitted], self.classes, multi_label=False)
        vectors = self.embed([cleaning.apply(text) for text, _ in self.fitted])
        rule = Rule(vectors, np.arange(len(vectors)), targets, None, self.config.decision)
        decided = rule.decide(self.embed([cleaning.apply(text) for text in texts]))
        truth = np.array([label for _, label in self.scored])
        known = np.isin(truth, self.classes)
        right = np.array(self.classes)[decided.scores.argmax(1)] == truth
        return 100 * np.array([right[known].mean(), roc_auc_score(~known, decided.novelty)])

    def gain(self, column, noisy):
        """With the step on, less with it off; the other steps have their defaults."""
        step, rng = column.split()[0], random.Random(0)
        texts = [NOISE[column](text, rng) if noisy else text for text, _ in self.scored]
        return self.measure(Cleaning(**{step: True}), texts) - self.measure(Cleaning(**{step: False}), texts)


def main():
    print(f"| Set | Defaults | {' | '.join(NOISE)} |")
    for name, encoder in SETS.items():
        trial = Trial(name, encoder)
        base = "{:.1f} / {:.1f}".format(*trial.measure(Cleaning(), [text for text, _ in trial.scored]))
        for noisy in (False, True)[: 1 + (name in WITH_NOISE)]:
            gains = ("{:+.1f} / {:+.1f}".format(*trial.gain(column, noisy)) for column in NOISE)
            row = [f"{name}, noise added", ""] if noisy else [name, base]
            print(f"| {' | '.join([*row, *gains])} |", flush=True)


if __name__ == "__main__":
    main()
