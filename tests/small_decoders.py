"""Small causal language models of several families."""

import tokenizers
import torch
import transformers

from entleak.readers import synthetic
from helpers.models import hub
from helpers.sources import catalog

SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
FAMILIES = {
    "gpt2": SIZES,
    "llama": SIZES | {"intermediate_size": 128},
    "opt": SIZES | {"ffn_dim": 128, "word_embed_proj_dim": 64},
    "mistral": SIZES | {"intermediate_size": 128, "num_key_value_heads": 1, "sliding_window": 6},
    "mamba": {"hidden_size": 32, "num_hidden_layers": 2},
}


def decoder(family, folder):
    """A small random one, whose vocabulary comes from other synthetic mail than the study's."""
    pieces = tokenizers.ByteLevelBPETokenizer()
    texts = [mail.text for mail in synthetic.corpus(seed=1)] + catalog.public_text()
    pieces.train_from_iterator(texts, 900, special_tokens=["<end>"], show_progress=False)
    whole = tokenizers.Tokenizer.from_str(pieces.to_str())
    transformers.PreTrainedTokenizerFast(tokenizer_object=whole, eos_token="<end>").save_pretrained(
        folder
    )
    ends = {"vocab_size": 900, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    config = transformers.AutoConfig.for_model(family, **FAMILIES[family], **ends)
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return hub.pretrained(str(folder))
