"""Each type of text encoder in transformers equals its stock model and reloads, or is refused.

The types come from transformers' own lists, so one that a new release adds is tested too.
"""

import pytest
from encoder_types import check_type, prepared
from samples import untrained
from transformers.models.auto import modeling_auto as auto

from duibi.errors import UserError

MASKED = set(auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES)
TYPES = {
    *MASKED,
    *auto.MODEL_FOR_TEXT_ENCODING_MAPPING_NAMES,
    *auto.MODEL_FOR_MULTIPLE_CHOICE_MAPPING_NAMES,
    *("gpt2", "llama", "qwen3"),  # for the many that read from left to right
}
# With the reason that each is given. Any other type must work.
_REASONS = {
    "no model of text tokens": "canine emu3 llama4 mllama modernvbert perceiver t5gemma ultravbert",
    "does not see the others": "clip_text_model molmo2_text molmo3_text neomme",
    "Give model=bart": "mt5 t5 umt5",
    "code from the Hub": "mra yoso",
    "its states have the shape": "reformer",
    "Input language unknown": "xmod",
}
REFUSED = {kind: reason for reason, kinds in _REASONS.items() for kind in kinds.split()}
OTHER_HEADS = {  # masked-LM heads that are not like BERT's
    *("bart", "esmc", "eurobert", "flaubert", "funnel", "gte", "jina_embeddings_v3", "mbart"),
    *("mobilebert", "modernbert", "mvp", "nomic_bert", "rembert", "ultrabert", "xlm"),
}


@pytest.mark.parametrize("kind", sorted(TYPES - REFUSED.keys()))
def test_a_type_equals_its_stock_model_and_reloads(tmp_path, kind):
    check_type(tmp_path, kind, has_head=kind in MASKED - OTHER_HEADS)


@pytest.mark.parametrize("kind", sorted(REFUSED))
def test_a_type_is_refused_before_training(tmp_path, kind):
    overrides, rows = prepared(tmp_path, kind)
    with pytest.raises(UserError, match=REFUSED[kind]):
        untrained(overrides, rows)
