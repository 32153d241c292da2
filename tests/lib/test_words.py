import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ipadic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shiwake.lib.errors import UserError
from shiwake.lib.words import content_words, split_sentences, split_words
from tests.mecab import user_dictionary


@pytest.mark.parametrize(
    ("text", "language", "words"),
    [
        ("I don’t want 2 MP3s, John's e-mail!", "en", "i don't want 2 mp3s john's e mail"),
        ("荷物が届かない。", "ja", "荷物 が 届か ない"),
        ("我想申请退款！", "zh", "我 想 申请 退款"),
        ("iPhone15のWi-Fi、don't workです", "ja", "iphone15 の wi fi don't work です"),
        ("我的iPhone15 can't login了", "zh", "我 的 iphone15 can't login 了"),
        ("Please 返金してほしい now", "en", "please 返金 し て ほしい now"),
        ("Please 申请退款 now", "en", "please 申请 退款 now"),
        ("Café हिन्दी 해약 요청", "other", "café हिन्दी 해약 요청"),
        ("返金\x00して\ud800ほしい", "ja", "返金 し て ほしい"),
        (" \u3000。😀 _", "ja", ""),
    ],
)
def test_words_come_in_order_without_punctuation(text, language, words):
    assert split_words(text, language) == words.split()


@pytest.mark.parametrize(
    ("text", "language", "words"),
    [
        ("東京の荷物が届かなかったので、3日に確認している", "ja", "東京 荷物 届く 確認 する"),
        ("それはとても高くて、不便で問題ないiPhoneだ", "ja", "高い 不便 問題 iphone"),
        ("Why isn't the customer's parcel here after 3 days?", "en", "customer parcel days"),
        ("我的退款很麻烦", "zh", "退款 麻烦"),
    ],
)
def test_content_words_are_nouns_verbs_and_adjectives(text, language, words):
    assert content_words(text, language) == words.split()


@given(st.text() | st.text("aB1' .。あア漢々ー\n"), st.sampled_from(["en", "ja", "zh", "other"]))
def test_any_text_gives_words_with_no_space_or_capital(text, language):
    for word in split_words(text, language) + content_words(text, language):
        assert word.split() == [word.lower()]


def test_a_huge_japanese_text_loses_nothing():
    text = "ア" * 20_000 + "荷物が届かない" * 5000

    assert "".join(split_words(text, "ja")) == text


def test_threads_do_not_mix_up_their_texts():
    texts = [f"荷物が{i}個届かない" * 50 for i in range(100)]

    with ThreadPoolExecutor(4) as pool:
        assert ["".join(words) for words in pool.map(split_words, texts, ["ja"] * 100)] == texts


def test_a_user_dictionary_keeps_its_words_whole(tmp_path):
    dictionary = user_dictionary(tmp_path, "ぴよ払い").rename(tmp_path / "辞書 a,b.dic")

    assert "ぴよ払い" not in content_words("ぴよ払いを使った", "ja")
    assert content_words("ぴよ払いを使った", "ja", dictionary) == ["ぴよ払い", "使う"]


def test_a_system_dictionary_is_a_folder():
    assert content_words("荷物が届いた", "ja", Path(ipadic.DICDIR)) == ["荷物", "届く"]


@pytest.mark.parametrize("name", ["gone.dic", "user.csv", "."])
def test_a_bad_dictionary_is_refused_with_the_remedy(name, tmp_path):
    (tmp_path / "user.csv").write_text("ぴよ払い,1288,1288,-5000,名詞\n" * 9, encoding="utf-8")

    with pytest.raises(UserError, match=r"compiled user dictionary \(\.dic\)"):
        content_words("荷物", "ja", tmp_path / name)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Smith paid 3.5 dollars, e.g. to J. Doe.", ' He said "stop."', " Really?!", " yes"],
        ["I said no.", " See example.com now."],
        ["届きません。", "「なぜ？」", "至急！！", "お願いします"],
        ["我想退款。", "可以吗？", "谢谢！"],
        ["a heading", "\nits text"],
        [],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(sentences):
    assert split_sentences("".join(sentences)) == [sentence.strip() for sentence in sentences]


def test_splitting_loads_no_torch_and_writes_no_file(tmp_path):
    code = (
        "import sys; from shiwake.lib.words import split_words as split;"
        "print(len(split('\\u7533\\u8bf7\\u9000\\u6b3e', 'zh') + split('\\u306e', 'ja')),"
        " 'torch' in sys.modules)"
    )
    places = dict.fromkeys(["HOME", "TMPDIR"], str(tmp_path))

    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=places, text=True)

    assert output.split() == ["3", "False"]
    assert not list(tmp_path.iterdir())
