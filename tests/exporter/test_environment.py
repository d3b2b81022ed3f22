"""What is said when Keras is missing."""

import pytest

from ehtnn.errors import DependencyError
from ehtnn_exporter import environment


@pytest.mark.parametrize(("is_intel_mac", "advice"), [(False, r"\[train\]"), (True, "Intel Mac")])
def test_the_train_extra_is_advised_only_where_it_resolves(monkeypatch, is_intel_mac, advice):
    monkeypatch.setattr(environment, "find_spec", lambda _: None)
    monkeypatch.setattr(environment, "is_intel_mac", lambda: is_intel_mac)
    with pytest.raises(DependencyError, match=advice):
        environment.require_keras("Training")
