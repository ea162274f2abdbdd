"""transformers' tokenizers: a checkpoint's own, or a new one of the training rows' words."""

import logging
from collections import Counter
from collections.abc import Iterable
from typing import Any

from duibi.data import Checkpoint, Example
from duibi.encoders.backends import id_count
from duibi.encoders.families import most_tokens
from duibi.encoders.loading import NEW_POSITIONS, NEW_SPECIAL, read_config
from duibi.errors import UserError
from duibi.layers import Featurizer

log = logging.getLogger(__name__)

_MOST_NEW_TOKENS, _LEAST_COUNT = 30_000, 2


def stock_tokenizer(checkpoint: Checkpoint) -> tuple[Any, int]:
    """Also the most tokens that its model takes."""
    from transformers import AutoTokenizer, BertTokenizer

    folder, config = checkpoint.folder, read_config(checkpoint)
    try:
        stock: Any = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
        # Chinese ALBERTs and BARTs bring BERT's vocabulary, which their own classes would not read.
        if len(stock) <= len(stock.all_special_ids) + 1 and (folder / "vocab.txt").exists():
            stock = BertTokenizer.from_pretrained(folder)
    except Exception as error:  # tokenizers raises nothing more specific
        raise UserError(
            f"model.pretrained: the tokenizer in {folder} does not load ({error}). "
            "Fetch the model again, or choose another."
        ) from error
    if not hasattr(stock, "backend_tokenizer"):
        raise UserError(
            f"model.pretrained: the tokenizer in {folder}, a {type(stock).__name__}, exists only "
            "as Python code, so it cannot be stored with a run. Choose another model."
        )
    size = id_count(stock.backend_tokenizer)
    sizes = f"the tokenizer in {folder} has {size:,} tokens and the model {config.vocab_size:,}"
    if size <= len(stock.all_special_ids) + 1:
        raise UserError(f"model.pretrained: {sizes}. Use the tokenizer that it was trained with.")
    if size < 0.9 * config.vocab_size - 128:  # some models have rows to spare
        log.warning("model.pretrained: %s, so they may not belong together", sizes)
    limits = most_tokens(config), stock.model_max_length, Featurizer.longest
    return stock, int(min(limit for limit in limits if limit and limit > 0))


def new_tokenizer(examples: Iterable[Example], lowercase: bool) -> tuple[Any, int]:
    """Chinese characters and whole words. A rare word is spelt in letters, but never a number."""
    from transformers import BertTokenizer

    def made(tokens: Iterable[str]) -> Any:
        numbers = {token: n for n, token in enumerate(dict.fromkeys([*NEW_SPECIAL, *tokens]))}
        return BertTokenizer(vocab=numbers, do_lower_case=lowercase, strip_accents=False)

    bare, counts = made(()).backend_tokenizer, Counter[str]()
    for text in (text for example in examples for text in example.texts):
        words = bare.pre_tokenizer.pre_tokenize_str(bare.normalizer.normalize_str(text))
        counts.update(word for word, _ in words)
    common = [word for word, n in counts.most_common(_MOST_NEW_TOKENS) if n >= _LEAST_COUNT]
    letters = sorted({c for word in counts if len(word) > 1 for c in word if c.isalpha()})
    return made([*common, *letters, *(f"##{letter}" for letter in letters)]), NEW_POSITIONS
