"""The peers, for the Python of an environment that has them: python peers.py NAME < JOB

JOB is a JSON object with a pretrained encoder's folder, labelled texts and a dump. The last line printed
has the seconds of training and of scoring, and for each text of the dump a class and its kinds of novelty.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

os.environ.update(OPENVINO_TELEMETRY_OPTOUT="1", NNCF_CI="1", HF_HUB_OFFLINE="1", ORT_DISABLE_TELEMETRY="1")


def with_neighbours(encode, job):
    from sklearn.neighbors import KNeighborsClassifier

    vectors = np.load(job["index"]) if "index" in job else encode(job["texts"])
    voter = KNeighborsClassifier(5, metric="cosine").fit(vectors, job["labels"])

    def predict(texts):
        distances, rows = voter.kneighbors(encode(texts))
        return vote(np.array(job["labels"])[rows]), {"distance": distances.mean(1)}

    return predict


def vote(labels):
    return labels[np.arange(len(labels)), (labels[:, :, None] == labels[:, None]).sum(2).argmax(1)]


def by_probability(classes, chances):
    return np.array(classes)[np.argmax(chances, 1)], {"probability": -np.max(chances, 1)}


def sentence_transformers(job):
    from sentence_transformers import SentenceTransformer

    return with_neighbours(SentenceTransformer(job["encoder"], device="cpu").encode, job)


def fine_tuned(job):
    """As sentence-transformers' manual has it for texts with class labels."""
    from datasets import Dataset
    from sentence_transformers import (
        SentenceTransformer,
        SentenceTransformerTrainer,
        SentenceTransformerTrainingArguments,
        losses,
    )

    model = SentenceTransformer(job["encoder"])
    arguments = SentenceTransformerTrainingArguments(
        "out",
        num_train_epochs=job["epochs"],
        per_device_train_batch_size=64,
        learning_rate=1e-4,
        warmup_steps=0.1,
        batch_sampler="group_by_label",
        bf16=model.device.type == "cuda",
        save_strategy="no",
        report_to="none",
    )
    rows = Dataset.from_dict(
        {"text": job["texts"], "label": np.unique(job["labels"], return_inverse=True)[1]}
    )
    loss = losses.BatchHardSoftMarginTripletLoss(model)
    SentenceTransformerTrainer(model, arguments, train_dataset=rows, loss=loss).train()
    return with_neighbours(model.encode, job)


def setfit(job):
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(job["encoder"], device="cpu")
    if "index" in job:  # tuning changes nothing in the time that scoring takes
        model.model_head.fit(np.load(job["index"]), job["labels"])
        return lambda texts: (model.predict(texts), {})
    rows = Dataset.from_dict({"text": job["texts"], "label": job["labels"]})
    Trainer(model, TrainingArguments(save_strategy="no", report_to="none"), train_dataset=rows).train()

    def predict(texts):
        labels, novelty = by_probability(model.model_head.classes_, model.predict_proba(texts, as_numpy=True))
        return labels, novelty | with_neighbours(model.encode, job)(texts)[1]

    return predict


def autointent(job):
    from autointent import Dataset, Pipeline
    from autointent.configs import SentenceTransformerEmbeddingConfig
    from autointent.custom_types import NodeType

    classes, ids = np.unique(job["labels"], return_inverse=True)
    rows = [{"utterance": text, "label": int(i)} for text, i in zip(job["texts"], ids, strict=True)]
    pipeline = Pipeline.from_preset("classic-light")
    pipeline.set_config(SentenceTransformerEmbeddingConfig(model_name=job["encoder"], use_cache=False))
    pipeline.fit(Dataset.from_dict({"train": rows}), refit_after=True)
    return lambda texts: by_probability(classes, pipeline.nodes[NodeType.scoring].module.predict(texts))


def in_int8(runtime, job):
    """runtime takes the encoder as an ONNX file and a sample of its inputs, and gives a function of those."""
    import faiss
    import torch
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(job["encoder"], device="cpu")
    names, backbone = ["input_ids", "attention_mask"], model[0].auto_model

    class States(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.backbone = backbone

        def forward(self, input_ids, attention_mask):
            return self.backbone(input_ids=input_ids, attention_mask=attention_mask)[0]

    def batches(texts):
        ids = model.tokenizer(texts, truncation=True, max_length=model.max_seq_length)["input_ids"]
        order = np.argsort([len(row) for row in ids])
        for rows in np.array_split(order, -(-len(order) // 32)):
            padded = model.tokenizer.pad({"input_ids": [ids[i] for i in rows]}, return_tensors="np")
            yield rows, {name: padded[name] for name in names}

    sample = [inputs for text in job["texts"][:: len(job["texts"]) // 32] for _, inputs in batches([text])]
    example = tuple(map(torch.from_numpy, next(batches(job["texts"][:8]))[1].values()))
    axes = {name: {0: "batch", 1: "length"} for name in [*names, "states"]}
    torch.onnx.export(
        States().eval(),
        example,
        "f.onnx",
        input_names=names,
        output_names=["states"],
        dynamic_axes=axes,
        dynamo=False,
    )
    run, indexed, labels = runtime("f.onnx", sample), np.load(job["index"]), np.array(job["labels"])

    def predict(texts):
        vectors = np.empty((len(texts), indexed.shape[1]), np.float32)
        for rows, inputs in batches(texts):
            vectors[rows] = (run(inputs) * inputs["attention_mask"][..., None]).sum(1)
        faiss.normalize_L2(vectors)
        return vote(labels[faiss.knn(vectors, indexed, 5, faiss.METRIC_INNER_PRODUCT)[1]]), {}

    return predict


def onnxruntime(job):
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    def runtime(path, _):
        quantize_dynamic(path, "q.onnx", op_types_to_quantize=["MatMul"])
        session = onnxruntime.InferenceSession("q.onnx")
        return lambda inputs: session.run(None, inputs)[0]

    return in_int8(runtime, job)


def openvino(job):
    import nncf
    import openvino

    def runtime(path, sample):
        model = openvino.Core().read_model(path)
        model = nncf.quantize(model, nncf.Dataset(sample), model_type=nncf.ModelType.TRANSFORMER)
        compiled = openvino.compile_model(model, "CPU")
        return lambda inputs: compiled(inputs)[0]

    return in_int8(runtime, job)


def model2vec(job):
    """Distilled from the same encoder, without the tokens that no text of the job could hold."""
    import re

    from model2vec.distill import distill

    letters = re.escape("".join(set("".join(job["texts"] + job["dump"]).lower())))
    return with_neighbours(
        distill(job["encoder"], token_remove_pattern=f"(?![<[]).*[^#▁{letters}]").encode, job
    )


def fasttext(job):
    import fasttext

    def words(text):
        return " ".join(text.lower().split() if job["spaced"] else text.replace("\n", ""))

    lines = (
        f"__label__{label} {words(text)}" for text, label in zip(job["texts"], job["labels"], strict=True)
    )
    Path("train.txt").write_text("\n".join(lines), encoding="utf-8")
    model = fasttext.train_supervised("train.txt", epoch=50, lr=1, wordNgrams=2, bucket=200_000, verbose=0)

    def predict(texts):
        labels, chances = model.predict(list(map(words, texts)))
        return [label[0].removeprefix("__label__") for label in labels], {"probability": -np.ravel(chances)}

    return predict


if __name__ == "__main__":
    job = json.load(sys.stdin)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        start = time.perf_counter()
        predict = globals()[sys.argv[1]](job)
        training_s = time.perf_counter() - start
        predict(job["dump"][:32])
        start = time.perf_counter()
        labels, novelty = predict(job["dump"])
        scoring_s = time.perf_counter() - start
    found = {"labels": list(map(str, labels)), "novelty": {k: v.tolist() for k, v in novelty.items()}}
    print("\n" + json.dumps(found | {"training_s": training_s, "scoring_s": scoring_s}))
