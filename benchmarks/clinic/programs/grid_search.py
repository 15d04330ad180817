"""A scikit-learn search in joblib's worker processes, which saves its model and predictions."""

import joblib
import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV

rows, labels = make_classification(3000, 60, random_state=0)  # large enough for shared memory
forest = RandomForestClassifier(10, random_state=0)
search = GridSearchCV(forest, {"max_depth": [4, 8]}, cv=3, n_jobs=-1, verbose=1).fit(rows, labels)
print(f"accuracy {search.best_score_:.4f}")
joblib.dump(search.best_estimator_, "model.joblib")
np.savetxt("predictions.csv", search.predict_proba(rows), delimiter=",")
