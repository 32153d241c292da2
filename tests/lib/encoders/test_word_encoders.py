import gzip
import random
import shutil

import numpy as np
import pytest
import torch
from fasttext import train_unsupervised
from sklearn.feature_extraction.text import TfidfVectorizer

from shiwake.lib.config import Config
from shiwake.lib.encoders import ENCODERS, encoder_class, word_vectors
from shiwake.lib.errors import UserError
from shiwake.lib.index import unit
from shiwake.lib.progress import Notice, listening
from shiwake.lib.rows import Labelled
from shiwake.lib.words import content_words
from tests import tiny
from tests.mecab import user_dictionary

JAPANESE = [
    "料金を返してほしい",
    "荷物が届かないので困る。荷物はどこ",
    "高い料金を払った",
    "パスワードを忘れた",
]
VECTORS = {"Refund": [1, 0, 0, 0], "refund": [9, 9, 9, 9], "parcel": [0, 2, 0, 0], "repay": [1, 0, 1, 0]}
VECTORS |= {"ed": [0, 0, 0, 1], "hail": [0, 1, 1, 0]}
FEW = ["refund parcel", "refund novel"]


def build(name, texts, method="frozen", folder=None, **embedding):
    torch.manual_seed(0)
    config = Config.parse({"encoder": name, "method": method, "embedding": embedding})
    return encoder_class(name).build(config, texts, lambda _: folder)


def cosines(encoder, texts):
    vectors = unit(encoder.embed(texts).vectors)
    return vectors @ vectors.T


@pytest.fixture
def vec(tmp_path):
    lines = [f"{len(VECTORS)} 4", *(f"{word} {' '.join(map(str, v))} " for word, v in VECTORS.items())]
    (path := tmp_path / "words.vec").write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize(("texts", "language"), [(JAPANESE, "ja"), (tiny.labelled().texts, "en")])
def test_frozen_tfidf_is_scikit_learns_over_content_words(texts, language):
    queries = [*texts, texts[0] + texts[1], f"{texts[0]} zebra", "zebra"]
    reference = TfidfVectorizer(analyzer=lambda text: content_words(text, language)).fit(texts)
    encoder = build("tfidf", texts)

    assert sorted(encoder.shape.words) == sorted(reference.vocabulary_)
    expected = reference.transform(queries).toarray()[:, [reference.vocabulary_[w] for w in encoder.ids]]
    np.testing.assert_allclose(encoder.embed(queries).vectors, expected, atol=1e-6)


def test_tfidf_of_many_rows_and_words_stays_narrow_and_keeps_its_cosines():
    rng = random.Random(0)
    texts = [" ".join(f"w{rng.randrange(60_000)}" for _ in range(6)) for _ in range(50_000)]
    queries = [" ".join(texts[i : i + 2]) for i in range(100)]
    exact = TfidfVectorizer().fit(texts).transform(queries)

    encoder = build("tfidf", texts)

    assert len(encoder.ids) > 50_000
    assert encoder.dim == 1024
    assert np.abs(cosines(encoder, queries) - (exact @ exact.T).toarray()).mean() < 0.03
    assert np.diag(cosines(encoder, queries), 1).min() > 0.3  # neighbours share half their words


def test_tuned_tfidf_reads_function_words_and_word_order(tmp_path):
    things = [f"{a} {b}" for a in tiny.TOPICS["device"].split() for b in tiny.TOPICS["weather"].split()][::3]
    texts = [f"{start} {thing}" for start in ("it is", "is it") for thing in things]
    data = Labelled(texts, [label for label in ("statement", "question") for _ in things])

    model = tiny.train(tmp_path, None, data, encoder="tfidf", method="softmax")

    assert model.predict(["is it late", "it is late"])["nearest_label"].tolist() == ["question", "statement"]


@pytest.mark.parametrize("method", ["frozen", "softmax"])
@pytest.mark.parametrize("name", sorted(ENCODERS))
def test_a_text_with_no_known_word_is_unknown(name, method, tiny_encoder, tmp_path):
    settings = {"embedding": {"dim": 16}, "tuning": {"epochs": 2}}
    model = tiny.train(tmp_path, tiny_encoder, encoder=name, method=method, **settings)

    results = model.predict(["qzx vvk", "refunding", "😀 ?!", "解約"])

    assert results["status"].tolist() == ["unknown"] * 4
    assert (results["p_value"] <= 0.05).all()
    assert results["nearest_label"].notna().all()


def test_it_is_unknown_even_when_many_held_out_texts_have_none_and_training_says_so(tmp_path):
    texts, labels = tiny.labelled(20, seed=1)
    dev = Labelled([*texts, *(chr(ord("a") + i) * 9 for i in range(15))], [*labels, *["refund"] * 15])
    events = []

    with listening(events.append):
        model = tiny.train(tmp_path, None, dev=dev, encoder="tfidf", method="frozen")

    assert model.predict(["qzx vvk"])["status"][0] == "unknown"
    assert model.manifest.summary.rejected_share >= 15 / 75
    assert any("15 of" in e.message and "label more" in e.message for e in events if isinstance(e, Notice))


def test_fasttext_is_the_tfidf_weighted_mean_of_the_files_vectors(vec):
    refund, parcel, repay = (np.array(VECTORS[word]) for word in ("Refund", "parcel", "repay"))
    in_all, in_one, in_none = (np.log(3 / (1 + n)) + 1 for n in (2, 1, 0))

    vectors = (
        build("fasttext", FEW, vectors=str(vec)).embed(["the refund, REFUND parcel repay zebra"]).vectors
    )

    expected = 2 * in_all * refund + in_one * parcel + in_none * repay
    np.testing.assert_allclose(unit(vectors), unit(expected[None]), atol=1e-6)


def test_a_vector_file_may_be_gzipped_or_lack_its_header_and_is_cut_to_max_words(vec):
    (packed := vec.with_suffix(".vec.gz")).write_bytes(gzip.compress(vec.read_bytes().split(b"\n", 1)[1]))

    encoder = build("fasttext", FEW, vectors=str(packed), max_words=1)

    assert encoder.shape.words == ["refund", "parcel", "novel", "repay"]


@pytest.fixture(scope="module")
def fasttext_model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    (folder / "texts").write_text("\n".join(tiny.labelled().texts))
    model = train_unsupervised(str(folder / "texts"), dim=8, bucket=500, thread=1, verbose=0)
    model.save_model(str(folder / "words.bin"))
    return model, (folder / "words.bin").read_bytes()


@pytest.mark.parametrize(("name", "pack"), [("words.bin", bytes), ("words.bin.gz", gzip.compress)])
def test_a_bin_file_gives_vectors_to_training_words_that_it_lacks(name, pack, fasttext_model, tmp_path):
    model, content = fasttext_model
    (tmp_path / name).write_bytes(pack(content))

    encoder = build("fasttext", ["refunding parcel"], vectors=str(tmp_path / name))

    words = ["refunding", "parcel", "password"]
    expected = np.stack([model[word] for word in words])
    np.testing.assert_allclose(unit(encoder.embed(words).vectors), unit(expected), atol=1e-5)


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9])
def test_a_bin_file_that_is_cut_short_is_refused(share, fasttext_model, tmp_path):
    _, content = fasttext_model
    (tmp_path / "words.bin").write_bytes(content[: int(share * len(content))])

    with pytest.raises(UserError, match="cut short"):
        build("fasttext", FEW, vectors=str(tmp_path / "words.bin"))


def test_the_seed_settles_the_vectors_trained_on_the_texts():
    texts = [text.split() for text in tiny.labelled().texts]

    first, again, other = (word_vectors.trained(texts, 8, seed)["refund"] for seed in (0, 0, 1))

    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("gone.vec", None, "no file"),
        ("short.vec", b"2 3\nrefund 1 2 3\nparcel 1 2\n", "line 3"),
        ("nan.vec", b"1 2\nrefund nan 1\n", "line 2"),
        ("words.csv", b"refund my money\n", "could not convert"),
        ("other.bin", b"2 3\nrefund \x00\x01", "fastText model"),
        ("cut.bin", b"\xba\x16\x4f\x2f\x0c\x00\x00\x00\x08", "Cannot read"),
        ("empty.vec", b"", "only 0%"),
        ("ja.vec", "1 2\n返金 1 2\n".encode(), "only 0%"),
    ],
)
def test_a_bad_vector_file_is_refused_with_the_cause(name, content, cause, tmp_path):
    if content is not None:
        (tmp_path / name).write_bytes(content)

    with pytest.raises(UserError, match=rf"{cause}.*Set embedding\.vectors"):
        build("bigru", FEW, vectors=str(tmp_path / name))


@pytest.mark.parametrize(
    ("name", "texts", "settings", "remedy"),
    [
        ("tfidf", ["what is it", "who"], {}, "embedding.terms to words"),
        ("bigru", ["?!", "😀"], {}, "--encoder auto"),
        ("tfidf", FEW, {"dictionary": "gone.dic"}, "compiled user dictionary"),
    ],
)
def test_what_cannot_be_read_is_refused_with_a_remedy(name, texts, settings, remedy):
    with pytest.raises(UserError, match=remedy):
        build(name, texts, **settings)


@pytest.mark.parametrize("name", ["bigru", "han"])
def test_a_recurrent_encoder_reads_words_that_training_never_saw(name, vec, tiny_encoder):
    from_file, derived = build(name, FEW, vectors=str(vec)), build(name, FEW, folder=tiny_encoder)

    for encoder, words in (from_file, "repay hail repayed hailed zzz"), (derived, "rain snow rains snows ж"):
        vectors = encoder.embed([f"refund {word}" for word in words.split()]).vectors
        assert len(np.unique(vectors.round(4), axis=0)) == 5


@pytest.mark.parametrize("name", sorted(ENCODERS))
def test_the_saved_folder_needs_neither_the_vectors_nor_the_dictionary(name, tmp_path):
    sources, folder = tmp_path / "sources", tmp_path / "モデル, 1"
    sources.mkdir(), folder.mkdir()
    (sources / "ja.vec").write_text("ぴよ払い 1 0 2\n料金 0 1 0\nの 1 3 0\n", encoding="utf-8")
    settings = {"vectors": str(sources / "ja.vec"), "dictionary": str(user_dictionary(sources, "ぴよ払い"))}
    encoder = build(name, ["ぴよ払いの料金", "料金の返金"], **settings)
    before = encoder.embed(["ぴよ払い"]).vectors
    encoder.save(folder)
    shutil.rmtree(sources)

    after = type(encoder).load(folder).embed(["ぴよ払い"]).vectors

    assert after.any()
    np.testing.assert_array_equal(after, before)


def test_han_weighs_each_word_by_itself_and_by_its_sentence(tiny_encoder):
    encoder = build("han", FEW, folder=tiny_encoder, window_tokens=8)
    text = "Refund my moneyback! 返金してほしい。" + "late parcel " * 6

    words, weights = zip(*encoder.attention(text), strict=True)

    assert words == ("refund", "my", "moneyback", "返金", "し", "て", "ほしい", *["late", "parcel"] * 6)
    assert sum(weights) == pytest.approx(1)
    assert len(set(weights)) == len(weights)
    assert len(encoder.tokenize([text])[0].windows) == 4  # the last sentence is cut in two
    assert encoder.attention("qzx") is None


def test_han_learns_to_attend_to_the_words_that_give_the_label(tiny_encoder, tmp_path):
    settings = {"embedding": {"dim": 32}, "tuning": {"epochs": 15, "learning_rate": 0.01}}
    encoder = tiny.train(tmp_path, tiny_encoder, encoder="han", method="softmax", **settings).embedder

    pairs = [pair for text in tiny.labelled(10, seed=1).texts for pair in encoder.attention(text)]

    filler = [weight for word, weight in pairs if word in tiny.FILLER.split()]
    assert np.mean(filler) < np.mean([weight for _, weight in pairs])
