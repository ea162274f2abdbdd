"""What encoders and heads are made of, and the types through which they meet."""

from duibi.layers.attention import attend
from duibi.layers.batch import Batch, Grid, Rounding
from duibi.layers.dropout import Dropout
from duibi.layers.encoder import Encoder, Encoding, Featurizer
from duibi.layers.features import Features, SparseBatch, SparseRows, TokenRows
from duibi.layers.pooling import max_pool

__all__ = [
    "Batch",
    "Dropout",
    "Encoder",
    "Encoding",
    "Features",
    "Featurizer",
    "Grid",
    "Rounding",
    "SparseBatch",
    "SparseRows",
    "TokenRows",
    "attend",
    "max_pool",
]
