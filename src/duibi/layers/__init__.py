"""What encoders and heads are made of, and the types through which they meet."""

from duibi.layers.attention import UNSEEN, attention_for
from duibi.layers.batch import Batch, Grid, Rounding
from duibi.layers.compilation import compiled
from duibi.layers.crf import Crf
from duibi.layers.dilated import DilatedCnn
from duibi.layers.dropout import Dropout
from duibi.layers.encoder import Encoder, Encoding, Featurizer
from duibi.layers.features import Cut, Features, LongText, SparseBatch, SparseRows
from duibi.layers.pooling import max_pool
from duibi.layers.recurrent import BiLstm, BothWays
from duibi.layers.token_rows import TokenRows, stops

__all__ = [
    "UNSEEN",
    "Batch",
    "BiLstm",
    "BothWays",
    "Crf",
    "Cut",
    "DilatedCnn",
    "Dropout",
    "Encoder",
    "Encoding",
    "Features",
    "Featurizer",
    "Grid",
    "LongText",
    "Rounding",
    "SparseBatch",
    "SparseRows",
    "TokenRows",
    "attention_for",
    "compiled",
    "max_pool",
    "stops",
]
