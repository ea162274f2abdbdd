"""Featurizers and their encoders. Configs and hashes name these exports, so the names stay."""

from duibi.encoders.bert import Bert
from duibi.encoders.bidaf import Bidaf
from duibi.encoders.blind import Blind
from duibi.encoders.frozen import Frozen
from duibi.encoders.lstm import Lstm
from duibi.encoders.padded import Padded
from duibi.encoders.seq2seq import Seq2Seq
from duibi.encoders.sparse import Sparse, Tfidf
from duibi.encoders.tokens import Tokens
from duibi.encoders.word_pieces import WordPieces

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
