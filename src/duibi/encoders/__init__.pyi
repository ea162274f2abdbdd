from .bert import Bert
from .bidaf import Bidaf
from .blind import Blind
from .frozen import Frozen
from .lstm import Lstm
from .padded import Padded
from .seq2seq import Seq2Seq
from .sparse import Sparse
from .tfidf import Tfidf
from .tokens import Tokens
from .word_pieces import WordPieces

__all__ = [
    "Bert",
    "Bidaf",
    "Blind",
    "Frozen",
    "Lstm",
    "Padded",
    "Seq2Seq",
    "Sparse",
    "Tfidf",
    "Tokens",
    "WordPieces",
]
