import json
import shutil
import sys

import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import load_file, save_file
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

from shiwake.lib.config import Config
from shiwake.lib.encoders.graph import Graph
from shiwake.lib.encoders.transformer import Transformer, load_backbone
from shiwake.lib.errors import UserError
from shiwake.lib.index import unit
from shiwake.lib.rows import Labelled
from tests import tiny

TEXTS = ["refund my money please", "late", "The PARCEL is late, and my card is locked!", "返金してほしい"]
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"max_position_embeddings": 40, "initializer_range": 0.2}
FAMILIES = {
    "bert": SIZES,
    "roberta": SIZES,
    "xlm-roberta": SIZES,
    "camembert": SIZES,
    "distilbert": {"dim": 32, "hidden_dim": 64, "n_layers": 2, "n_heads": 2, "max_position_embeddings": 40},
    "mpnet": SIZES,
    "t5": {"d_model": 32, "d_ff": 64, "d_kv": 8, "num_layers": 1, "num_heads": 2},
    "gpt2": {"n_embd": 32, "n_layer": 1, "n_head": 2, "n_positions": 40},
}
WITHOUT_GRAPH = ("t5", "gpt2")


def build(folder, **embedding):
    return Transformer.build(Config.parse({"embedding": embedding}), [], lambda _: folder)


def write_model(folder, family):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, vocab_size=300, **FAMILIES[family])
    model = transformers.AutoModel.from_config(config)
    for name, weight in model.named_parameters():  # they start as 0 and 1, which would hide a mix-up
        if "bias" in name or "norm" in name.lower():
            weight.data += 0.2 * torch.randn_like(weight)
    model.save_pretrained(folder)
    return folder


def assert_survives_saving(encoder, folder, texts):
    """In torch, and in the graph if there is one."""
    folder.mkdir()
    encoder.save(folder)
    graph, expected = folder / "float32.onnx", encoder.embed(texts).vectors
    for loaded in Transformer.load(folder), *([Graph(graph)] if graph.exists() else []):
        np.testing.assert_allclose(loaded.embed(texts).vectors, expected, atol=1e-4)


@pytest.fixture(scope="module")
def pretrained(tiny_encoder, tmp_path_factory):
    """The tiny encoder with the file that transformers wants beside a tokenizer.json."""
    folder = shutil.copytree(tiny_encoder, tmp_path_factory.mktemp("pretrained") / "model")
    about = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]", "sep_token": "[SEP]"}
    (folder / "tokenizer_config.json").write_text(json.dumps(about))
    return folder


@pytest.mark.parametrize("pooling", ["cls", "mean", None])
def test_pooling_is_that_of_the_models_own_states(pooling, pretrained):
    tokenizer = transformers.AutoTokenizer.from_pretrained(pretrained)
    model = transformers.AutoModel.from_pretrained(pretrained)
    states = [model(**tokenizer(text, return_tensors="pt"))[0][0].detach() for text in TEXTS]

    vectors = build(pretrained, pooling=pooling).embed(TEXTS).vectors

    np.testing.assert_allclose(vectors, [s[0] if pooling == "cls" else s.mean(0) for s in states], atol=1e-5)


@pytest.mark.parametrize(
    ("pooling", "n_dense", "prompt", "include_prompt"),
    [
        ("mean", 0, "", True),
        ("cls", 1, "", True),
        ("max", 0, "", True),
        ("lasttoken", 0, "this is ", True),
        ("mean", 2, "this is ", True),
        ("mean", 1, "this is ", False),
        ("cls", 0, "this is ", False),
    ],
)
def test_a_sentence_transformer_gives_its_own_vectors(
    pooling, n_dense, prompt, include_prompt, pretrained, tmp_path
):
    torch.manual_seed(0)
    dense = [modules.Dense(64, 24), modules.Dense(24, 8, bias=False, activation_function=torch.nn.Identity())]
    steps = [
        modules.Transformer(str(pretrained)),
        modules.Pooling(64, pooling, include_prompt=include_prompt),
    ]
    prompts = {"prompts": {"sort": prompt}, "default_prompt_name": "sort"} if prompt else {}
    reference = SentenceTransformer(
        modules=[*steps, *dense[:n_dense], modules.Normalize()], device="cpu", **prompts
    )
    reference.save(str(tmp_path / "model"), create_model_card=False)

    encoder = build(tmp_path / "model")

    np.testing.assert_allclose(unit(encoder.embed(TEXTS).vectors), reference.encode(TEXTS), atol=1e-5)
    assert_survives_saving(encoder, tmp_path / "saved", TEXTS)


@pytest.mark.parametrize("kinds", [["Transformer", "LSTM"], ["Transformer", "Normalize", "Pooling"]])
def test_a_module_that_would_be_skipped_is_refused(kinds, pretrained, tmp_path):
    folder = shutil.copytree(pretrained, tmp_path / "model")
    listed = [{"type": f"sentence_transformers.models.{kind}", "path": kind} for kind in kinds]
    (folder / "modules.json").write_text(json.dumps(listed))

    with pytest.raises(UserError, match=f"{kinds[1]} module. Choose one without it"):
        build(folder)


def test_a_prompt_that_fills_the_window_is_refused(pretrained):
    with pytest.raises(UserError, match=r"Shorten embedding\.prompt"):
        build(pretrained, prompt="this is " * 40)


@pytest.mark.parametrize("pooling", ["cls", "mean"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_is_the_same_in_torch_saved_and_as_a_graph(family, pooling, tiny_encoder, tmp_path):
    folder = write_model(tmp_path / "model", family)
    shutil.copy(tiny_encoder / "tokenizer.json", folder)
    encoder = build(folder, pooling=pooling)
    fills_two_windows = "late " * 2 * (encoder.layout.window_tokens - 2)

    assert_survives_saving(encoder, tmp_path / "saved", [*TEXTS, fills_two_windows])
    assert (tmp_path / "saved" / "float32.onnx").exists() == (family not in WITHOUT_GRAPH)


@pytest.fixture
def japanese_bert(tmp_path):
    folder = write_model(tmp_path / "model", "bert")
    pieces = "[PAD] [UNK] [CLS] [SEP] [MASK] 返金 し て ほしい 配送 が 届か 届 ##か ない 遅 ##い"
    (folder / "vocab.txt").write_text("\n".join(pieces.split()), encoding="utf-8")

    def with_dictionary(name):
        about = {"tokenizer_class": "BertJapaneseTokenizer", "word_tokenizer_type": "mecab"}
        about |= {"subword_tokenizer_type": "wordpiece", "mecab_kwargs": {"mecab_dic": name}}
        (folder / "tokenizer_config.json").write_text(json.dumps(about))
        return folder

    return with_dictionary


@pytest.mark.parametrize("stray_file", [False, True])
def test_a_japanese_bert_splits_words_with_mecab(stray_file, japanese_bert, tiny_encoder, tmp_path):
    folder, texts = japanese_bert("ipadic"), ["返金してほしい", "配送が遅い"]
    if stray_file:
        shutil.copy(tiny_encoder / "tokenizer.json", folder)

    encoder = build(folder)

    assert [t.windows for t in encoder.tokenize(texts)] == [[[2, 5, 6, 7, 8, 3]], [[2, 9, 10, 15, 16, 3]]]
    assert_survives_saving(encoder, tmp_path / "saved", texts)


def test_a_missing_mecab_dictionary_names_its_install_command(japanese_bert, monkeypatch):
    monkeypatch.setitem(sys.modules, "unidic_lite", None)

    with pytest.raises(UserError, match="Run: pip install unidic-lite"):
        build(japanese_bert("unidic_lite"))


def test_a_long_text_is_the_mean_of_its_windows(tiny_encoder):
    parts = [" ".join(tiny.TOPICS[topic].split()[:8]) for topic in tiny.KNOWN]

    vectors = build(tiny_encoder, window_tokens=10).embed([*parts, " ".join(parts)]).vectors

    np.testing.assert_allclose(vectors[3], vectors[:3].mean(0), atol=1e-5)


def test_the_request_at_the_end_of_a_long_mail_decides_its_class(tiny_encoder, tmp_path):
    def mails(n, seed):
        texts, labels = tiny.labelled(n, seed=seed)
        chat = (" ".join(tiny.texts_about("weather", 150, f"{seed} {i}"))[:4900] for i in range(len(texts)))
        return Labelled([f"{next(chat)} {f'{text} ' * 5}" for text in texts], labels)

    settings = {"method": "softmax", "int8": False, "false_reject": 0.2}
    tuning = {"epochs": 12, "batch_size": 8, "learning_rate": 0.002}
    model = tiny.train(tmp_path, tiny_encoder, mails(20, seed=0), tuning=tuning, **settings)
    texts, labels = mails(7, seed=1)

    results = model.predict(texts)

    assert min(map(len, texts)) > 5000
    assert not results["truncated"].any()
    assert (results["nearest_label"] == labels).mean() >= 0.85


def test_weights_under_berts_old_names_survive_saving(pretrained, tmp_path):
    folder = shutil.copytree(pretrained, tmp_path / "model")
    weights = load_file(folder / "model.safetensors")
    old = {
        k.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"): v
        for k, v in weights.items()
    }
    save_file(old, folder / "model.safetensors", {"format": "pt"})

    assert_survives_saving(build(folder), tmp_path / "saved", TEXTS)
    assert (tmp_path / "saved" / "float32.onnx").exists()


def test_weights_under_other_names_or_cut_short_are_refused(tiny_encoder, tmp_path):
    weights = shutil.copytree(tiny_encoder, tmp_path / "e") / "model.safetensors"
    save_file({f"wrapper.{name}": tensor.copy() for name, tensor in load_file(weights).items()}, weights)
    with pytest.raises(UserError, match="its weights lack embeddings"):
        load_backbone(weights.parent)
    weights.write_bytes(weights.read_bytes()[:100])
    with pytest.raises(UserError, match="Choose another --encoder"):
        load_backbone(weights.parent)


def test_a_folder_cannot_name_a_kernel_to_download(tiny_encoder, tmp_path, monkeypatch):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("A connection was tried."))
    monkeypatch.setattr("socket.getaddrinfo", lambda *_, **__: pytest.fail("A name was looked up."))
    config = shutil.copytree(tiny_encoder, tmp_path / "e") / "config.json"
    for key in "attn_implementation", "_attn_implementation":
        config.write_text(json.dumps(json.loads(config.read_text()) | {key: "someone/kernel"}))
        assert load_backbone(config.parent).config._attn_implementation == "sdpa"
