import keras
import numpy as np

from ehtnn.inference.engines import ENGINES
from ehtnn_exporter.conversion.converters import quietly, to_onnx
from ehtnn_exporter.options import INT8_WEIGHTS


def test_a_huge_frame_does_not_erase_the_others_and_large_sums_do_not_saturate():
    random, given = np.random.default_rng(0), keras.Input((None, 64))
    network = keras.Model(given, keras.layers.Dense(8)(given))
    network.set_weights([random.uniform(0.8, 1, (64, 8)), np.ones(8)])
    frames = random.uniform(0.5, 1, (1, 6, 64)).astype(np.float32)
    frames[0, 0] *= 1_000
    with quietly():
        content = to_onnx(network, INT8_WEIGHTS, ())
    np.testing.assert_allclose(ENGINES["onnx"].open(content)(frames)[0], network(frames), rtol=0.01)
