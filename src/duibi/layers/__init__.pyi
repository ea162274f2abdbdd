from .alphabet import Alphabet, Marks
from .attention import Attend, attention_for
from .batch import Batch, Grid, Rounding
from .compilation import compiled
from .crf import Crf
from .decoder import Decoder, Writing
from .dense_rows import DenseRows
from .dilated import DilatedCnn
from .dropout import Dropout
from .encoder import Encoder, Encoding
from .features import Cut, Features, LongText, SparseRows
from .featurizer import Featurizer
from .language_head import LanguageHead
from .pooling import max_pool, mean_pool
from .recurrent import BiLstm, BothWays
from .relative_attention import RelativeAttention
from .sparse_batch import SparseBatch
from .token_rows import TokenRows, by_length, stops
from .transformer import Transformer

__all__ = [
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
