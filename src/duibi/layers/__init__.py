"""What encoders and heads are made of, and the types through which they meet."""

from duibi.layers.alphabet import Alphabet, Marks
from duibi.layers.attention import UNSEEN, Attend, attention_for
from duibi.layers.batch import Batch, Grid, Rounding
from duibi.layers.compilation import compiled
from duibi.layers.crf import Crf
from duibi.layers.decoder import Decoder, Writing
from duibi.layers.dilated import DilatedCnn
from duibi.layers.dropout import Dropout
from duibi.layers.encoder import Encoder, Encoding, Featurizer
from duibi.layers.features import Cut, DenseRows, Features, LongText, SparseBatch, SparseRows
from duibi.layers.language_head import LanguageHead
from duibi.layers.pooling import max_pool, mean_pool
from duibi.layers.recurrent import BiLstm, BothWays
from duibi.layers.relative_attention import RelativeAttention
from duibi.layers.token_rows import TokenRows, by_length, stops
from duibi.layers.transformer import Transformer

__all__ = [
    "UNSEEN",
    "Alphabet",
    "Attend",
    "Batch",
    "BiLstm",
    "BothWays",
    "Crf",
    "Cut",
    "Decoder",
    "DenseRows",
    "DilatedCnn",
    "Dropout",
    "Encoder",
    "Encoding",
    "Features",
    "Featurizer",
    "Grid",
    "LanguageHead",
    "LongText",
    "Marks",
    "RelativeAttention",
    "Rounding",
    "SparseBatch",
    "SparseRows",
    "TokenRows",
    "Transformer",
    "Writing",
    "attention_for",
    "by_length",
    "compiled",
    "max_pool",
    "mean_pool",
    "stops",
]
