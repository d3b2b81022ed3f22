import numpy as np

from ehtnn.audio.history import History


def test_a_history_keeps_its_latest_items_by_their_numbers():
    history, random = History(10), np.random.default_rng(0)
    for count in random.integers(0, 6, 100):
        history.add(np.arange(history.stop, history.stop + count, dtype=np.float32))
        stop = history.stop
        assert history.between(stop - 10, stop + 5).tolist() == [*range(max(0, stop - 10), stop)]
    assert len(history.between(0, 5)) == 0 and len(history.between(0, stop)) <= 15
