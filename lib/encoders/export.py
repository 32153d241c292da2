"""Writes a saved BERT-family encoder as ONNX graphs, from its weights and with fused operators.

Both graphs take ids (batch, length) with no padding and give one vector a row. Float weights are not copied:
the graphs point into model.safetensors. In int8 a scale is fixed here or is one token's own, so rows
cannot affect each other.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open
from safetensors.numpy import load_file

from shiwake.lib.encoders.graph import EARLY, FLOAT32, INT8, Graph
from shiwake.lib.encoders.layout import Layout, first_position
from shiwake.lib.encoders.tokens import Vectors

_WEIGHTS = "model.safetensors"
_BERT = {
    "layer": "encoder.layer",
    "qkv": "attention.self.query attention.self.key attention.self.value",
    "rest": "attention.output.dense attention.output.LayerNorm "
    "intermediate.dense output.dense output.LayerNorm",
    "sizes": "num_hidden_layers num_attention_heads hidden_act",
}
_DISTILBERT = {
    "layer": "transformer.layer",
    "qkv": "attention.q_lin attention.k_lin attention.v_lin",
    "rest": "attention.out_lin sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm",
    "sizes": "n_layers n_heads activation",
}
_MPNET = _BERT | {
    "qkv": "attention.attn.q attention.attn.k attention.attn.v",
    "rest": "attention.attn.o attention.LayerNorm intermediate.dense output.dense output.LayerNorm",
}
_FAMILIES = dict.fromkeys(("bert", "roberta", "xlm-roberta", "camembert"), _BERT)
_FAMILIES |= {"distilbert": _DISTILBERT, "mpnet": _MPNET}
# Without VNNI, x86 adds two u8 × s8 products in 16 bits. With 7-bit weights that cannot overflow, so
# every CPU computes the same integers.
_MAX_WEIGHT = 63
_SMOOTHING = 0.6  # the share of a channel's range that moves from the activations to the weights
_GELU_SMOOTHING, _GELU_ZERO = 0.5, 80
_STATISTICS = ("ReduceMin", "ReduceMax", "ReduceMean")


class _Seen(NamedTuple):
    """Of each channel at the input of one matrix product."""

    low: Vectors
    high: Vectors
    mean: Vectors


def export_float32(folder: Path) -> None:
    """Writes float32.onnx, unless the architecture is one that only torch can run."""
    model, layout = json.loads((folder / "config.json").read_bytes()), Layout.saved(folder)
    family = _FAMILIES.get(model["model_type"])
    if (
        family
        and model[family["sizes"].split()[-1]] == "gelu"
        and model.get("position_embedding_type", "absolute") == "absolute"
        and not model.get("is_decoder")
        and layout.pooling in ("mean", "cls")
        and (layout.pool_prompt or not layout.prompt)
        and all(layer.activation in ("Tanh", "Identity") for layer in layout.dense)
    ):
        _Builder(folder).write(folder / FLOAT32)


def export_int8(folder: Path, texts: Sequence[str]) -> None:
    """Writes int8.onnx and its first layer, with the activation ranges that texts give in float32."""
    probe, builder = folder / "probe.onnx", _Builder(folder, probing=True)
    builder.write(probe)
    graph = Graph(probe)
    batches = graph.run([tokens.windows[0] for tokens in graph.windows.split(texts)])
    probe.unlink()
    seen = [np.stack(batch) for batch in zip(*(outputs[1:] for _, outputs in batches), strict=True)]
    triples = zip(seen[::3], seen[1::3], seen[2::3], strict=True)
    ranges = [_Seen(low.min(0), high.max(0), mean.mean(0)) for low, high, mean in triples]
    _Builder(folder, ranges=[*ranges]).write(folder / INT8)
    _Builder(folder, ranges=ranges).write(folder / EARLY, early=True)


class _Builder:
    """With ranges, one for each matrix product in order, the graph is int8."""

    def __init__(self, folder: Path, *, probing: bool = False, ranges: list[_Seen] | None = None) -> None:
        self.folder, self.probing, self.ranges = folder, probing, ranges
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []
        self.probes: list[str] = []
        self.weights = safe_open(folder / _WEIGHTS, framework="numpy")
        with (folder / _WEIGHTS).open("rb") as file:
            self.header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            self.data_start = file.tell()

    def write(self, path: Path, *, early: bool = False) -> None:
        model, layout = json.loads((self.folder / "config.json").read_bytes()), Layout.saved(self.folder)
        family = _FAMILIES[model["model_type"]]
        n_layers, n_heads, _ = (model[key] for key in family["sizes"].split())
        epsilon = model.get("layer_norm_eps", 1e-12)

        def add_and_norm(x: str, skip: str, name: str) -> str:
            scale, shift = self.stored(f"{name}.weight"), self.stored(f"{name}.bias")
            return self.op("LayerNormalization", self.op("Add", x, skip), scale, shift, epsilon=epsilon)

        places = self.weights.get_tensor("embeddings.position_embeddings.weight")[first_position(model) :]
        if (types := "embeddings.token_type_embeddings.weight") in self.header:
            places = places + self.weights.get_tensor(types)[0]
        length = self.op("Shape", "ids", start=1)
        places = self.op("Slice", places[None, : layout.window_tokens], np.array([0]), length, np.array([1]))
        words = self.op("Gather", self.stored("embeddings.word_embeddings.weight"), "ids")
        x = add_and_norm(words, places, "embeddings.LayerNorm")
        leanings = self.leanings(length, layout.window_tokens) if family is _MPNET else None
        for i in range(n_layers):
            qkv, (out, norm1, up, down, norm2) = (
                [f"{family['layer']}.{i}.{name}" for name in family[part].split()] for part in ("qkv", "rest")
            )
            mixed = add_and_norm(self.linear(self.attention(x, qkv, n_heads, leanings), out), x, norm1)
            wide = self.fused("Gelu", self.linear(mixed, up))
            if early:  # the product that would follow is linear, and so can be learned with the rest
                return self.finish(path, self.op("Concat", *map(self.mean, (x, mixed, wide)), axis=1))
            x = add_and_norm(self.after_gelu(wide, down), mixed, norm2)

        x = self.op("Gather", x, np.array(0), axis=1) if layout.pooling == "cls" else self.mean(x)
        for layer in layout.dense:
            dense = load_file(self.folder / layer.folder / _WEIGHTS)
            x = self.op("MatMul", x, dense["linear.weight"].T)
            x = self.op(layer.activation, self.op("Add", x, dense.get("linear.bias", np.float32(0))))
        return self.finish(path, x)

    def finish(self, path: Path, x: str) -> None:
        ids = helper.make_tensor_value_info("ids", TensorProto.INT64, ["batch", "length"])
        outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in (x, *self.probes)]
        graph = helper.make_graph(self.nodes, "encoder", [ids], outputs, self.constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
        path.write_bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())

    def mean(self, x: str) -> str:
        return self.op("ReduceMean", x, axes=[1], keepdims=0)

    def leanings(self, length: str, longest: int) -> str:
        """(1, n_heads, length, length): what MPNet adds to attention, by how far apart two tokens are."""
        import torch
        from transformers.models.mpnet.modeling_mpnet import MPNetEncoder

        buckets = MPNetEncoder.relative_position_bucket(torch.arange(1 - longest, longest)).numpy()
        table = self.weights.get_tensor("encoder.relative_attention_bias.weight")[buckets].T[None]
        offsets = np.arange(longest, dtype=np.int32)
        keys = self.op("Slice", offsets, np.array([0]), length)
        queries = self.op("Slice", offsets[:, None] - (longest - 1), np.array([0]), length)
        return self.op("Gather", table, self.op("Sub", keys, queries), axis=2)

    def attention(self, x: str, names: list[str], n_heads: int, leanings: str | None) -> str:
        if leanings:  # which the int8 operator below cannot take
            parts = [self.linear(x, name) for name in names]
            return self.fused("MultiHeadAttention", *parts, "", "", leanings, num_heads=n_heads)
        if self.ranges is None:
            bias = self.joined(names, "bias")
            return self.fused("Attention", self.probe(x), self.matrix(names), bias, num_heads=n_heads)
        x, x_scale, x_zero, weight, weight_scale, bias = self.quantise(x, names, self.ranges.pop(0))
        return self.fused("QAttention", x, weight, bias, x_scale, weight_scale, "", x_zero, num_heads=n_heads)

    def linear(self, x: str, name: str) -> str:
        if self.ranges is None:
            product = self.op("MatMul", self.probe(x), self.matrix([name]))
            return self.op("Add", product, self.stored(f"{name}.bias"))
        x, x_scale, x_zero, weight, weight_scale, bias = self.quantise(x, [name], self.ranges.pop(0))
        return self.fused("MatMulIntegerToFloat", x, weight, x_scale, weight_scale, x_zero, "", bias)

    def after_gelu(self, x: str, name: str) -> str:
        """Here a few tokens reach far beyond the rest, so each token has a scale of its own."""
        if self.ranges is None:
            return self.linear(x, name)
        seen = self.ranges.pop(0)
        smoothing, weight, weight_scale, bias = self.smooth([name], seen, _GELU_SMOOTHING)
        x_scale, x_zero = np.float32(1 / (255 - _GELU_ZERO)), np.uint8(_GELU_ZERO)
        least_peak = np.float32(max(-(seen.low / smoothing).min() / (_GELU_ZERO * x_scale), 1e-6))
        x = self.op("Mul", x, 1 / smoothing)
        peak = self.op("Max", self.op("ReduceMax", x, axes=[2]), least_peak)
        x = self.op("QuantizeLinear", self.op("Mul", x, self.op("Reciprocal", peak)), x_scale, x_zero)
        product = self.fused("MatMulIntegerToFloat", x, weight, x_scale, weight_scale, x_zero)
        return self.op("Add", self.op("Mul", product, peak), bias)

    def quantise(self, x: str, names: list[str], seen: _Seen) -> tuple[Any, ...]:
        smoothing, *weights = self.smooth(names, seen, _SMOOTHING)
        least, most = min((seen.low / smoothing).min(), 0), max((seen.high / smoothing).max(), 1e-6)
        x_scale = np.float32((most - least) / 255)
        x_zero = np.uint8(np.round(-least / x_scale))
        x = self.op("QuantizeLinear", self.op("Mul", x, 1 / smoothing), x_scale, x_zero)
        return x, x_scale, x_zero, *weights

    def smooth(self, names: list[str], seen: _Seen, share: float) -> tuple[Any, ...]:
        """SmoothQuant (Xiao et al. 2023): channels with large activations hand part of their range over.

        Gives each channel's divisor, the int8 weights, their scales, and a bias that undoes their mean error.
        """
        weight = self.joined(names, "weight").T
        peak, weight_peak = np.maximum(-seen.low, seen.high).clip(1e-3), np.abs(weight).max(1).clip(1e-6)
        smoothing = peak**share / weight_peak ** (1 - share)
        weight = weight * smoothing[:, None]
        scale = np.abs(weight).max(0).clip(1e-12) / _MAX_WEIGHT
        rounded = np.round(weight / scale)
        bias = self.joined(names, "bias") + (seen.mean / smoothing) @ (weight - rounded * scale)
        return smoothing, rounded.astype(np.int8), scale, bias

    def joined(self, names: list[str], part: str) -> Vectors:
        return np.concatenate([self.weights.get_tensor(f"{name}.{part}") for name in names])

    def probe(self, x: str) -> str:
        if self.probing:
            self.probes += [self.op(kind, x, axes=[0, 1], keepdims=0) for kind in _STATISTICS]
        return x

    def matrix(self, names: list[str]) -> str:
        """(in, out) of the named layers side by side; the runtime folds this once, at load."""
        return self.op("Transpose", self.op("Concat", *(self.stored(f"{n}.weight") for n in names), axis=0))

    def stored(self, name: str) -> str:
        entry = self.header[name]
        start, end = entry["data_offsets"]
        tensor = TensorProto(name=name, data_type=TensorProto.FLOAT, dims=entry["shape"])
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {
            "location": _WEIGHTS,
            "offset": self.data_start + start,
            "length": end - start,
        }.items():
            tensor.external_data.add(key=key, value=str(value))
        self.constants.append(tensor)
        return name

    def fused(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        return self.op(kind, *inputs, domain="com.microsoft", **attributes)

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node and gives its output's name. An input is a name, or an array to keep as a constant."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}"))
                value = self.constants[-1].name
            names.append(value)
        output = f"{kind}{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output
