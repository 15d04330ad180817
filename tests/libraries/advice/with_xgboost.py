import json
import sys

import numpy
import pandas
import xgboost
from numpy.testing import assert_array_equal

for_wrapper, for_booster = json.load(sys.stdin)["xgboost.convert-for-each-call"]
random = numpy.random.default_rng(0)
rows = random.normal(size=(200, 3))
labels = rows[:, 0] + random.normal(size=200) > 0
rows[::7, 1] = numpy.nan
table = pandas.DataFrame(rows, columns=list("abc"))

for kind in (xgboost.XGBClassifier, xgboost.XGBRegressor):
    model = kind(n_estimators=30, early_stopping_rounds=10)
    model.fit(table[:100], labels[:100], eval_set=[(table[100:], labels[100:])], verbose=False)
    booster = model.get_booster()
    assert model.best_iteration + 1 < booster.num_boosted_rounds()
    assert_array_equal(eval(for_wrapper), model.predict(table), strict=True)
    assert_array_equal(eval(for_booster), booster.predict(xgboost.DMatrix(table)), strict=True)
