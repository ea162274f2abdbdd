from .answers import ANSWERS as ANSWERS, CHOICES as CHOICES, RETRIEVAL_RECALL as RETRIEVAL_RECALL
from .classification import (
    Confusion as Confusion,
    LabelScorer as LabelScorer,
    confusion as confusion,
    label_scores as label_scores,
)
from .entities import EntityScorer as EntityScorer
from .generation import OUTPUTS as OUTPUTS
from .pretraining import TALLIES as TALLIES
from .regression import VALUES as VALUES
from .scale import Scale as Scale, scale_of as scale_of
from .scorer import Scorer as Scorer, StoredScorer as StoredScorer
