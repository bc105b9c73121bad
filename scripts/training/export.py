"""Writes the classifier as a Hugging Face folder in ONNX form, with 8-bit weights."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

# This must be set before the runtime loads, or it sends telemetry.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
import torch
from corpus import Message
from encoder import POSITIONS, Classifier
from linear import Linear
from neural import Example
from onnxruntime.quantization import QuantType, quantize_dynamic
from thresholds import Scale
from tokenizers import Tokenizer
from torch import Tensor, nn

# The two models err on different texts, so the result is a weighted mean of their log-odds.
LINEAR_WEIGHT = 0.4
INPUTS = ["input_ids", "attention_mask"]


class QuantisedEmbedding(nn.Module):
    """8-bit embeddings with a scale for each row and column. A single scale would blur most."""

    def __init__(self, weights: Tensor) -> None:
        super().__init__()
        self.columns = nn.Buffer(weights.std(0) + weights.mean(0).abs())
        self.rows = nn.Buffer((weights / self.columns).abs().amax(1, keepdim=True) / 127)
        self.bytes = nn.Buffer((weights / self.columns / self.rows).round().to(torch.int8))

    def forward(self, ids: Tensor) -> Tensor:
        return self.bytes[ids].float() * self.rows[ids] * self.columns


class SmoothedLinear(nn.Module):
    """A layer whose few outlier input columns are scaled down, so that eight bits suffice."""

    def __init__(self, layer: nn.Linear, peaks: Tensor) -> None:
        super().__init__()
        scale = peaks.clamp(min=0.1) ** 0.6
        self.inverse, self.layer = nn.Buffer(1 / scale), layer
        layer.weight.data *= scale

    def forward(self, states: Tensor) -> Tensor:
        return self.layer(states * self.inverse)


@torch.no_grad()
def prepare(model: Classifier, sample: Sequence[Example]) -> None:
    """Prepares the model for quantisation. `sample` shows which columns are outliers."""
    peaks: dict[nn.Module, Tensor] = {}

    def watch(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peak = inputs[0][0].abs().amax(0)
        peaks[layer] = torch.maximum(peak, peaks.get(layer, peak))

    dense = [
        (it, name) for it in model.layers for name in ("attend", "attended", "widen", "narrow")
    ]
    hooks = [getattr(layer, name).register_forward_pre_hook(watch) for layer, name in dense]
    for example in sample:
        model(torch.tensor([example.ids]), torch.ones((1, len(example.ids))))
    for hook, (layer, name) in zip(hooks, dense, strict=True):
        hook.remove()
        setattr(layer, name, SmoothedLinear(getattr(layer, name), peaks[getattr(layer, name)]))
    model.words = QuantisedEmbedding(model.words.weight)


def export(model: Classifier, tokenizer: dict[str, Any], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    compact = json.dumps(tokenizer, ensure_ascii=False, separators=(",", ":"))
    (folder / "tokenizer.json").write_text(compact, encoding="utf-8")

    ids, path = torch.ones((2, 9), dtype=torch.int64), folder / "model.onnx"
    axes = {name: {0: "batch", 1: "tokens"} for name in INPUTS} | {"logits": {0: "batch"}}
    torch.onnx.export(
        model.eval(),
        (ids, ids),
        path,
        input_names=INPUTS,
        output_names=["logits"],
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )
    # Use seven bits, because with eight, sums overflow on processors without VNNI.
    quantize_dynamic(
        path, path, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
    )


def candidate_scores(
    folder: Path, messages: Sequence[Message], linear: Linear
) -> list[list[tuple[float, float]]]:
    """Both models' log-odds for each passage that stage one does not clear, for each message."""
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))

    def log_odds(text: str) -> float:
        ids = np.array([tokenizer.encode(text).ids[:POSITIONS]])
        logits = session.run(None, dict(zip(INPUTS, (ids, np.ones_like(ids)), strict=True)))[0]
        return float(logits[0, 1])

    return [
        [(score, log_odds(it.text)) for score, it in passages if score >= linear.clear_below]
        for passages in map(linear.passage_scores, messages)
    ]


def calibrate(folder: Path, honest: Sequence[Sequence[Message]], linear: Linear) -> None:
    """Scales the exported model, so that the two models' mean meets the host's thresholds."""

    def mean(scores: tuple[float, float]) -> float:
        return LINEAR_WEIGHT * scores[0] + (1 - LINEAR_WEIGHT) * scores[1]

    groups = (candidate_scores(folder, group, linear) for group in honest)
    scale = Scale.fit([[max(map(mean, it), default=-99.0) for it in group] for group in groups])
    # The host computes `share * linear + (1 - share) * neural`, which must equal the scaled mean.
    share = scale.slope * LINEAR_WEIGHT
    slope, offset = scale.slope * (1 - LINEAR_WEIGHT) / (1 - share), scale(0) / (1 - share)

    model = onnx.load(folder / "model.onnx")
    for name, value in {"slopes": slope, "offsets": offset}.items():
        (stored,) = (it for it in model.graph.initializer if it.name == name)
        stored.CopyFrom(onnx.numpy_helper.from_array(np.array([0, value], np.float32), name))
    onnx.save(model, folder / "model.onnx")
    config = {
        "id2label": {"0": "honest", "1": "injection"},
        "max_position_embeddings": POSITIONS,
        "stage_one_share": round(share, 4),
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2) + "\n")
