"""A tiny seeded encoder and made-up texts, so that tests of lib/ need no download."""

import random
import string

import torch
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from transformers import BertConfig, BertModel

from shiwake.lib.config import Config
from shiwake.lib.model import Model
from shiwake.lib.plan import make_plan
from shiwake.lib.rows import Labelled
from shiwake.lib.training import train_model

TOPICS = {
    "refund": "refund money back charged payment return cost price invoice credit bill paid",
    "delivery": "parcel delivery late courier shipping arrive package address track box van post",
    "login": "login password account locked reset email code access username sign token key",
    "device": "screen battery broken charger cable phone laptop button speaker camera lid fan",
    "weather": "rain sunny cloud storm forecast wind snow cold thunder fog frost humid",
}
KNOWN = ("refund", "delivery", "login")
FILLER = "the my please is it and with this"
JAPANESE = "返金配送解約希望住所契約変更届かないしてほたをはがのです至急ログイン"


def texts_about(topic, n, seed=0):
    rng = random.Random(f"{topic} {seed}")
    made = []
    for _ in range(n):
        words = rng.sample(TOPICS[topic].split(), rng.randint(3, 6)) + rng.sample(FILLER.split(), 2)
        rng.shuffle(words)
        made.append(" ".join(words))
    return made


def labelled(n_each=40, topics=KNOWN, seed=0, names=None):
    """names renames the topics, in order."""
    texts = [text for topic in topics for text in texts_about(topic, n_each, seed)]
    return Labelled(texts, [name for name in names or topics for _ in range(n_each)])


def write_encoder(folder, *, japanese=True):
    """A two-layer BERT with random weights, laid out as Hugging Face saves one."""
    letters = [*string.ascii_lowercase, *string.digits, *(JAPANESE if japanese else "")]
    words = " ".join([*TOPICS.values(), FILLER]).split()
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words, *letters, *(f"##{c}" for c in letters), *".,?!"]
    vocabulary = {piece: i for i, piece in enumerate(dict.fromkeys(pieces))}
    tokenizer = Tokenizer(models.WordPiece(vocabulary, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(strip_accents=False)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    model = BertModel(BertConfig(vocab_size=len(vocabulary), max_position_embeddings=64, **sizes))
    table = model.embeddings.word_embeddings.weight.data
    table *= 10  # words, more than their places, tell texts apart
    for related in TOPICS.values():  # as pretraining would have it
        table[[vocabulary[word] for word in related.split()]] += 0.15 * torch.randn(64)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def train(folder, encoder_folder, data=None, *, dev=None, unlabelled=(), stored_roles=None, **settings):
    """Every pretrained encoder that is asked for is the one in encoder_folder."""

    def fetch(name):
        return encoder_folder

    config = Config.parse({"encoder": "tiny"} | settings)
    plan = make_plan(
        data or labelled(), config, fetch, dev=dev, unlabelled=unlabelled, stored_roles=stored_roles
    )
    train_model(plan, folder, fetch)
    return Model(folder)


def scrambled(n_each, seed):
    """Fresh texts, each under the label of another class."""
    return labelled(n_each, seed=seed, names=[*KNOWN[1:], KNOWN[0]])


def messy(data, seed=0):
    """With a word of each text replaced by a typing slip."""
    rng, texts = random.Random(seed), []
    for words in map(str.split, data.texts):
        words[rng.randrange(len(words))] = "".join(rng.sample(string.ascii_lowercase, 3))
        texts.append(" ".join(words))
    return Labelled(texts, data.labels)
