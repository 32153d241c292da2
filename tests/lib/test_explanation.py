from html.parser import HTMLParser

import numpy as np
import pytest

from shiwake.lib.errors import UserError
from shiwake.lib.explanation import FEWEST_RUNS, MAX_CHARACTERS, as_page, explain
from shiwake.lib.rows import Labelled
from tests import tiny

MARKUP = '<script>alert(1)</script> "><svg onload=x> {{ 7 * 7 }}'


@pytest.fixture(scope="module")
def with_head(tmp_path_factory, tiny_encoder):
    return tiny.train(tmp_path_factory.mktemp("model"), tiny_encoder, method="softmax")


@pytest.fixture(params=["tiny_model", "with_head"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("false_reject", [None, 0, 0.9])
@pytest.mark.parametrize("text", ["my ＲＥＦＵＮＤ is the money", "rain storm wind fog", "refund", "?!"])
def test_the_decision_is_the_one_that_classify_makes(model, text, false_reject):
    (row,) = model.predict([text], false_reject=false_reject).to_dict("records")

    found = explain(model, text, false_reject)

    shared = set(row) - {"row", "id", "label", "model_version"}
    assert found.model_dump(include=shared) == {name: row[name] for name in shared}
    assert found.labels == ([row["label"]] if row["status"] == "known" else None)
    assert (found.threshold is None) == (false_reject == 0)


def test_the_neighbours_are_the_fitted_texts_behind_the_novelty(tiny_model):
    rows, text = tiny_model.rows, "the parcel is late"
    fitted = np.flatnonzero(~rows.held_out)
    vectors = tiny_model.embedder.embed([text, *(rows.texts[i] for i in fitted)]).vectors
    similarity = vectors[1:] @ vectors[0] / np.linalg.norm(vectors[1:], axis=1)

    found = explain(tiny_model, text)

    assert found.neighbours[0].text == rows.texts[fitted[similarity.argmax()]]
    assert {label for n in found.neighbours for label in n.labels} == {"delivery"}
    distances = 1 - similarity / np.linalg.norm(vectors[0])
    assert [n.distance for n in found.neighbours] == pytest.approx(np.sort(distances)[:5], abs=2e-3)
    assert np.sort(distances / tiny_model.rule.reaches)[:5].mean() == pytest.approx(found.novelty, abs=2e-3)


def test_the_classs_words_speak_for_it_and_another_classs_word_against(model):
    found = explain(model, "Please, the REFUND and money back: invoice password!", 0)

    weights = {word.text: word.weight for word in found.words}
    assert found.labels == ["refund"]
    assert list(weights) == ["Please", "the", "REFUND", "and", "money", "back", "invoice", "password"]
    assert max(weights, key=weights.get) in ("REFUND", "money", "back", "invoice")
    assert min(weights, key=weights.get) == "password" and weights["password"] < 0


def test_the_words_of_an_unknown_text_are_weighed_by_the_novelty_that_they_add(tiny_model):
    whole, shortened = tiny_model.predict(["refund storm fog rain", "refund fog rain"])["novelty"]

    found = explain(tiny_model, "refund storm fog rain")

    assert (found.status, found.weighed_by) == ("unknown", "novelty")
    assert found.words[1].weight == pytest.approx(whole - shortened, abs=1e-5)
    assert found.words[0].weight < 0


@pytest.mark.parametrize("method", ["softmax", "frozen"])
def test_with_several_labels_each_word_names_its_own(method, tmp_path):
    pairs = zip(tiny.texts_about("refund", 40, 1), tiny.texts_about("login", 40, 1), strict=True)
    texts, labels = tiny.labelled()
    data = Labelled([*texts, *map(" ".join, pairs)], [[x] for x in labels] + [["login", "refund"]] * 40)
    model = tiny.train(tmp_path, None, data, encoder="tfidf", method=method)

    found = explain(model, "refund money invoice bill password account locked reset", 0)

    assert found.labels == ["login", "refund"]
    own = [word.label for word in found.words if word.text in tiny.TOPICS[word.label].split()]
    assert set(own) == {"login", "refund"}
    assert len(own) == 8 or method == "frozen"  # among texts with both labels, a word may stand for either


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("至急、返金してほしい", ["至急", "返金", "し", "て", "ほしい"]),
        ("我要退款", ["我要", "退款"]),
        ("İzmir isn’t my bill", ["İzmir", "isn’t", "my", "bill"]),
    ],
)
def test_words_are_found_where_they_stand(tiny_model, text, words):
    found = explain(tiny_model, text)

    assert [found.read[word.start : word.end] for word in found.words] == words


def test_an_encoder_with_attention_shows_it(tmp_path, tiny_encoder):
    model = tiny.train(tmp_path, tiny_encoder, encoder="han", tuning={"epochs": 1}, embedding={"dim": 8})

    found = explain(model, "My parcel is late. Refund please!")

    assert found.weighed_by == "attention"
    assert [(w.text.lower(), w.weight) for w in found.words] == model.embedder.attention(found.read)
    assert sum(word.weight for word in found.words) == pytest.approx(1)


@pytest.mark.parametrize("n_words", [1000, 50_000])
def test_a_long_text_is_weighed_in_a_bounded_number_of_runs(tiny_model, n_words):
    found = explain(tiny_model, "refund " * n_words)

    assert len(found.words) == max(FEWEST_RUNS, MAX_CHARACTERS // len(found.read))
    assert " ".join(word.text for word in found.words) == found.read
    assert found.truncated == (n_words > 8192)


def test_an_empty_text_is_refused(tiny_model):
    with pytest.raises(UserError, match="Give a text with words"):
        explain(tiny_model, " <br>\u3000")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.text += data


def test_the_page_has_a_column_a_model_and_users_text_stays_text(tiny_model, tmp_path):
    texts, labels = tiny.labelled(names=[MARKUP, "b", "c"])
    marked = Labelled([f"{text} <svg onload=x>" for text in texts], labels)
    other = tiny.train(tmp_path, None, marked, encoder="tfidf", method="frozen")
    text = f"refund money {MARKUP} back"

    page = Page(as_page([explain(model, text, 0, name=MARKUP) for model in (tiny_model, other)]))

    assert page.tags.count("section") == 2
    assert not {"script", "svg", "link"} & set(page.tags)
    assert not {"onload", "src", "href"} & page.attributes
    assert page.text.count(text) == 3
    assert f"known: {MARKUP}" in page.text


def test_an_example_of_unknown_that_counted_is_among_the_neighbours(tmp_path, tiny_encoder):
    data = tiny.labelled(40, [*tiny.KNOWN, "weather"])
    model = tiny.train(tmp_path, tiny_encoder, data, method="frozen", unknown_label="weather")
    odd, usual = (explain(model, tiny.texts_about(topic, 1, 5)[0]) for topic in ("weather", "refund"))
    assert odd.neighbours[0].labels == ["(none of these)"] and odd.neighbours[0].text in data.texts[120:]
    assert [each.labels for each in usual.neighbours] == [["refund"]] * 5
