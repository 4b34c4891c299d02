"""Large cases, with the sizes of layers in common models. llama.cpp takes 512 tokens at once, or often 2,048."""

from pitchspec.harness.model.case import DRY, Values

_VOCABULARIES: list[Values] = [
    {"m": 151_936, "k": 2560},  # Qwen3 4B
    {"m": 128_256, "k": 8192},  # Llama 3 70B
    {"m": 262_144, "k": 5376},  # Gemma 3 27B
]
_FEED_FORWARD: list[Values] = [{"m": 4096, "k": 14_336}, {"m": 28_672, "k": 8192}]  # Llama 3 8B and 70B
_MIXTURES: list[Values] = [
    {"m": 768, "k": 2048, "used": 8, "spare": 120},  # Qwen3 30B-A3B
    {"m": 2880, "k": 2880, "used": 4, "spare": 28},  # gpt-oss 20B
    {"m": 14_336, "k": 4096, "used": 2, "spare": 6},  # Mixtral 8x7B
]
_STEPS = (131_072, 1), (32_768, 64), (8192, 512)
"""A context's length, and the tokens that attend to it. The heads are those of Llama 3 8B."""
_DRY: Values = {"launch": DRY}

PRODUCTS: list[Values] = [
    *({"m": 32_768, "k": 512, "n": tokens} for tokens in (1, 2, 8)),  # The vocabulary of Mistral 7B, with short rows.
    *({**_DRY, **weights, "n": tokens} for weights in _FEED_FORWARD for tokens in (1, 2048)),
    *({**_DRY, **weights, "n": tokens} for weights in _VOCABULARIES for tokens in (1, 512)),
]
EXPERTS: list[Values] = [{**_DRY, **each, "tokens": tokens, "shared": 1} for each in _MIXTURES for tokens in (1, 2048)]
SCORES: list[Values] = [{**_DRY, "m": keys, "k": 128, "n": tokens, "f": 8, "times_f": 4} for keys, tokens in _STEPS]
WEIGHTED_VALUES: list[Values] = [{**each, "m": each["k"], "k": each["m"], "spare": 0} for each in SCORES]
ATTENTION: list[Values] = [
    {**_DRY, "keys": keys, "queries": tokens, "head_size": size, "kv_heads": 8, "heads_per_kv": 4, "masked": 1}
    for keys, tokens in (*_STEPS, (131_072, 512))
    for size in (128, 256)
]
ROWS: list[Values] = [{**_DRY, "x": _VOCABULARIES[-1]["m"], "y": tokens} for tokens in (1, 512)]
