"""duibi's features in a scikit-learn Pipeline, searched on the same dev rows."""

import jieba
import joblib
from contender import read_rows, serve
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline, make_union


def words(text):
    return jieba.lcut(text)


def sweep(rows, strengths, ngrams, cached, **_):
    """On all cores. With `cached`, each setting's training features are built once."""
    splits = read_rows(rows)
    texts, labels = (
        [row[key] for s in ("train", "dev") for row in splits[s]] for key in ("text", "label")
    )
    options = {"sublinear_tf": True, "max_features": 300_000}
    features = make_union(
        TfidfVectorizer(analyzer=words, **options), TfidfVectorizer(analyzer="char", **options)
    )
    steps = [("features", features), ("model", LogisticRegression(max_iter=200, tol=1e-5))]
    grid = {
        "features__tfidfvectorizer-2__ngram_range": [(1, longest) for longest in ngrams],
        "model__C": [2 * c for c in strengths],
    }
    search = GridSearchCV(
        Pipeline(steps, memory="features" if cached else None),
        grid,
        scoring="f1_macro",
        cv=PredefinedSplit([-1] * len(splits["train"]) + [0] * len(splits["dev"])),
        n_jobs=-1,
    )
    best = search.fit(texts, labels).best_estimator_
    best.predict([row["text"] for row in splits["test"]])
    joblib.dump(best, "best.joblib")


if __name__ == "__main__":
    import with_scikit_learn  # joblib's cache cannot name a function of __main__

    serve(with_scikit_learn.sweep)
