"""The `model/` family as PyTorch's users write it. PyTorch has none of the names that it uses."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.utils import _pytree as tree


def _attend(*arrays: Any) -> Any:
    heads_first = (x.transpose(1, 2) for x in arrays)
    return functional.scaled_dot_product_attention(*heads_first, is_causal=True).transpose(1, 2)


def _attention(q: Any, k: Any, v: Any) -> Any:
    return _attend(q.bfloat16(), k.bfloat16(), v.bfloat16()).float().var(correction=0)


def _language(embedding: Any, blocks: Any, tokens: Any) -> Any:
    def norm(h: Any) -> Any:
        return functional.layer_norm(h.float(), h.shape[-1:]).bfloat16()

    table, blocks = tree.tree_map(torch.Tensor.bfloat16, (embedding, blocks))
    h = functional.embedding(tokens, table)
    for qkv, out, up, down in blocks:
        heads = (norm(h) @ qkv).reshape(*tokens.shape, -1, 64).chunk(3, 2)
        h = h + _attend(*heads).reshape(h.shape) @ out
        h = h + functional.gelu(norm(h) @ up, approximate="tanh") @ down
    odds = (norm(h) @ table.T).float().flatten(0, 1)
    return functional.cross_entropy(odds, tokens.roll(-1, 1).flatten().long())


def _convolution(filters: Any, images: Any) -> Any:
    h = images.permute(0, 3, 1, 2)
    for w in filters:
        h = functional.conv2d(h, w.permute(3, 2, 0, 1), padding=1)
        h = functional.max_pool2d(functional.batch_norm(h, None, None, training=True).relu(), 2)
    return (h * h).mean()


# Each loss, and how many of its arguments are differentiated.
LOSSES = {
    "model/attention": (_attention, 3),
    "model/language": (_language, 2),
    "model/convolution": (_convolution, 1),
}


def gradient(name: str, compile: Callable[[Any], Any]) -> Callable[..., Any]:
    loss, count = LOSSES[name]
    torch.backends.cudnn.allow_tf32 = False
    compiled = compile(loss)

    def run(*arguments: Any) -> Any:
        weights = [x.requires_grad_() for x in tree.tree_leaves(arguments[:count])]
        return torch.autograd.grad(compiled(*arguments), weights)

    return run
