import keras
import numpy as np
import pytest
from keras import layers

from ehtnn.bundle.manifest import FromFrontEnd
from ehtnn.tree import Node
from ehtnn_trainer.networks import Network, build_tree_network, refining_nodes, residual_block

FRAMES = np.random.default_rng(0).standard_normal((5, 8, 40, 1), np.float32)


def built(nested, block=residual_block):
    root = Node.from_nested(nested)
    network = Network(layers.Conv2D(6, (3, 40)), block)
    return root, build_tree_network([root], network, FromFrontEnd("", 8, 8), 40, False)


def logits_by_node(node, networks, tensor=FRAMES):
    logits, *features = keras.tree.flatten(networks[node.name](tensor))
    found = {node.name: np.array(logits)}
    for child in node.children:
        if isinstance(child, Node):
            found |= logits_by_node(child, networks, features[0])
    return found


def test_a_new_tree_gives_each_branch_the_logit_of_its_best_child():
    root, tree = built(["e", [["b", "f"], "a", "d"], ["c", "g"]])
    logits = logits_by_node(root, tree.trained_networks())
    for parent, column, child in (("n0", 1, "n1"), ("n0", 2, "n3"), ("n1", 0, "n2")):
        assert logits[parent][:, column] == pytest.approx(logits[child].max(axis=1), abs=1e-5)


@pytest.mark.parametrize("block", [residual_block, lambda x: layers.Conv2D(4, 1)(x)])
def test_the_stages_compute_what_was_trained(block):
    root, tree = built(["_unknown_", ["e", [["b", "f"], "a", "d"], ["c", "g"]]], block)
    random = np.random.default_rng(1)
    tree.joint.set_weights([random.normal(0, 0.1, weight.shape) for weight in tree.joint.get_weights()])
    logits = logits_by_node(root, tree.trained_networks())
    trained = {name: np.array(rows) for name, rows in tree.joint(FRAMES).items()}
    assert [node.name for node in refining_nodes(root)] == ["n2", "n4", "n3"]
    top = root.children[1]
    trained[top.name] = trained["tree0"][:, [root.labels.index(label) for label in top.leaves]]
    for node in top.walk():
        child_of = np.array([node.branches[label] for label in node.leaves])
        best = [trained[node.name][:, child_of == n].max(axis=1) for n in range(len(node.children))]
        assert np.ptp(logits[node.name] - np.transpose(best), axis=1).max() < 1e-4
