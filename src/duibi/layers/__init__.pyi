from .alphabet import Alphabet as Alphabet, Marks as Marks
from .attention import Attend as Attend, attention_for as attention_for
from .batch import Batch as Batch, Grid as Grid, Rounding as Rounding
from .compilation import compiled as compiled
from .crf import Crf as Crf
from .decoder import Decoder as Decoder, Writing as Writing
from .dense_rows import DenseRows as DenseRows
from .dilated import DilatedCnn as DilatedCnn
from .dropout import Dropout as Dropout
from .encoder import Encoder as Encoder, Encoding as Encoding
from .features import (
    Cut as Cut,
    Features as Features,
    LongText as LongText,
    SparseRows as SparseRows,
)
from .featurizer import Featurizer as Featurizer
from .language_head import LanguageHead as LanguageHead
from .pooling import max_pool as max_pool, mean_pool as mean_pool
from .recurrent import BiLstm as BiLstm, BothWays as BothWays
from .relative_attention import RelativeAttention as RelativeAttention
from .sparse_batch import SparseBatch as SparseBatch
from .token_embedding import Share as Share, TokenEmbedding as TokenEmbedding
from .token_rows import TokenRows as TokenRows, by_length as by_length, stops as stops
from .transformer import Transformer as Transformer
