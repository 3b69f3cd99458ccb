import pickle
from pathlib import Path

import numpy as np
import pytest

import cbc
from tests.examples import for_each_classifier, make_rare_positive_data


@for_each_classifier
def test_unpickling_requires_same_version(make_classifier, monkeypatch):
    X, y = make_rare_positive_data()
    model = make_classifier().fit(X, y)
    pickled_model = pickle.dumps(model)
    np.testing.assert_array_equal(
        pickle.loads(pickled_model).predict_proba(X), model.predict_proba(X)
    )
    original_version = cbc.__version__
    monkeypatch.setattr("cbc._support.version.VERSION", "9.9.9")
    monkeypatch.delattr(
        "cbc.preprocessing.schema.Schema"
    )  # the version is checked before Schema is unpickled
    with pytest.raises(
        ValueError, match=f"pickled by cbc {original_version}, and this is cbc 9.9.9"
    ):
        pickle.loads(pickled_model)


@pytest.mark.parametrize("name", ["tree", "boosting", "linear", "booster", "unfitted"])
def test_pickles_of_first_release_fail_to_load(name):
    pickled_model = (
        Path(__file__).parents[1] / "fixtures" / "pickles" / f"{name}.pickle"
    ).read_bytes()
    with pytest.raises((ImportError, AttributeError)):
        pickle.loads(pickled_model)
