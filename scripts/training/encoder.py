"""The pretrained encoder, with a pruned vocabulary and a binary classification head."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn.functional import gelu, scaled_dot_product_attention

NAME = "ibm-granite/granite-embedding-107m-multilingual"
LAYERS, WIDTH, HEADS = 6, 384, 12
PAD, SPECIAL = 1, 4
POSITIONS = 256
# The tokens kept, out of 250,002. With 8-bit weights the whole model is then just under 25 MB.
VOCABULARY = 32_000


def shrink_tokenizer(texts: Iterable[str]) -> tuple[dict[str, Any], list[int]]:
    """Keeps the tokens of `texts`, then the commonest others. Also returns their old ids."""
    whole = Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json"))
    used = Counter(id for it in whole.encode_batch(list(texts)) for id in it.ids)
    spec: dict[str, Any] = json.loads(whole.to_str())
    vocabulary = spec["model"]["vocab"]

    def rank(id: int) -> tuple[bool, bool, float]:
        token, score = vocabulary[id]
        # A word that is left out can be spelt from its letters, but a character becomes unknown.
        return id >= SPECIAL, id not in used, -score - (2.5 if len(token) == 1 else 0)

    kept = sorted(sorted(range(len(vocabulary) - 1), key=rank)[:VOCABULARY])
    spec["model"]["vocab"] = [[vocabulary[id][0], round(vocabulary[id][1], 2)] for id in kept]
    # The host has normalised the text already, and `</s>` in a message is only text.
    return spec | {"normalizer": None, "added_tokens": []}, kept


class Layer(nn.Module):
    def __init__(self, weights: dict[str, Tensor], index: int) -> None:
        super().__init__()

        def part(name: str) -> tuple[Tensor, Tensor]:
            prefix = f"encoder.layer.{index}.{name}"
            return weights[f"{prefix}.weight"], weights[f"{prefix}.bias"]

        parts = zip(*(part(f"attention.self.{it}") for it in ("query", "key", "value")))
        self.attend = dense(*(torch.cat(it) for it in parts))
        self.attended = dense(*part("attention.output.dense"))
        self.attended_norm = norm(*part("attention.output.LayerNorm"))
        self.widen = dense(*part("intermediate.dense"))
        self.narrow = dense(*part("output.dense"))
        self.narrow_norm = norm(*part("output.LayerNorm"))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        heads = self.attend(states).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        absent = (mask[:, None, None, :].float() - 1) * 1e4
        attended = scaled_dot_product_attention(heads[0], heads[1], heads[2], absent)
        states = self.attended_norm(states + self.attended(attended.transpose(1, 2).flatten(2)))
        return self.narrow_norm(states + self.narrow(gelu(self.widen(states))))


def dense(weight: Tensor, bias: Tensor) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], weight.shape[0])
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


def norm(weight: Tensor, bias: Tensor) -> nn.LayerNorm:
    layer = nn.LayerNorm(WIDTH, eps=1e-12)
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


class Classifier(nn.Module):
    """The embeddings are frozen, so words that training never saw keep their meaning."""

    def __init__(self, kept: list[int]) -> None:
        super().__init__()
        file = load_file(hf_hub_download(NAME, "model.safetensors"))
        weights = {name: tensor.float() for name, tensor in file.items()}

        def table(name: str) -> Tensor:
            return weights[f"embeddings.{name}_embeddings.weight"]

        self.words = nn.Embedding.from_pretrained(table("word")[kept])
        positions = table("position")[PAD + 1 :][:POSITIONS] + table("token_type")[0]
        self.positions = nn.Embedding.from_pretrained(positions)
        self.norm = norm(*(weights[f"embeddings.LayerNorm.{it}"] for it in ("weight", "bias")))
        self.norm.requires_grad_(False)
        self.layers = nn.ModuleList(Layer(weights, index) for index in range(LAYERS))
        self.head = nn.Linear(WIDTH, 1)
        nn.init.zeros_(self.head.weight)
        # The logits are the log-odds times `slopes`, plus `offsets`. `calibrate` sets both.
        self.slopes = nn.Buffer(torch.tensor([0.0, 1.0]))
        self.offsets = nn.Buffer(torch.tensor([1.0, 0.0]))

    def log_odds(self, ids: Tensor, mask: Tensor) -> Tensor:
        """Each row's log-odds of being an injection."""
        states = self.norm(self.words(ids) + self.positions(torch.arange(ids.shape[1])))
        for layer in self.layers:
            states = layer(states, mask)
        present = mask.float()[..., None]
        mean = (states * present).sum(1) / present.sum(1)
        return self.head((mean + states[:, 0]) / 2)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        return self.log_odds(input_ids, attention_mask) * self.slopes + self.offsets
