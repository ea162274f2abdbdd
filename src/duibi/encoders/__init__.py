"""Featurizers and their encoders. Configs and hashes name these exports, so the names stay."""

from duibi.encoders.bert import Bert
from duibi.encoders.lstm import Lstm
from duibi.encoders.padded import Padded
from duibi.encoders.sparse import Sparse, Tfidf
from duibi.encoders.tokens import Tokens
from duibi.encoders.word_pieces import WordPieces

__all__ = ["Bert", "Lstm", "Padded", "Sparse", "Tfidf", "Tokens", "WordPieces"]
