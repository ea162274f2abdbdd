from .discovery import Word as Word, discover as discover, write_dictionary as write_dictionary
from .language_model import NgramModel as NgramModel, ngram as ngram, suggest as suggest
from .similarity import Match as Match, similar as similar
from .word2vec import Neighbor as Neighbor, embed as embed, neighbors as neighbors
