"""CTC's loss by the forward-backward algorithm, for rows of one length.

Under JAX, Keras's own loss differentiates through a loop over the frames, which launches many small
kernels for each. Here both recursions share one loop, and the gradient is the states' occupancy.
"""

from typing import Any

from keras import ops

_NEVER = -1e30
_UNROLL = 2


def ctc_loss(phones: Any, logits: Any) -> Any:
    """Nats a frame, for each row.

    `phones` (rows, most) is padded with 0, which is the blank of `logits` (rows, frames, classes).
    """
    phones, scores = ops.cast(phones, "int32"), ops.log_softmax(logits)
    size = 2 * phones.shape[1] + 1
    states = ops.pad(ops.reshape(ops.stack([0 * phones, phones], axis=-1), (-1, size - 1)), ((0, 0), (0, 1)))
    last = 2 * ops.sum(ops.cast(phones > 0, "int32"), axis=1)
    fixed = ops.transpose(ops.stop_gradient(scores), (1, 0, 2))
    # The backward recursion is the forward one with time and the states reversed.
    both = _arrivals(
        ops.concatenate([fixed, ops.flip(fixed, 0)], axis=1),
        ops.concatenate([states, ops.flip(states, 1)]),
        ops.concatenate([0 * last, size - 1 - last]),
    )
    forward, backward = ops.split(both, 2, axis=1)
    paths = forward + ops.take_along_axis(fixed, states[None], axis=2) + ops.flip(backward, (0, 2))
    occupancy = ops.einsum("tbs,bsc->btc", ops.softmax(paths), ops.one_hot(states, logits.shape[2]))
    expected = ops.sum(ops.stop_gradient(occupancy) * scores, axis=(1, 2))
    return -(expected + ops.stop_gradient(ops.logsumexp(paths[0], axis=1) - expected)) / logits.shape[1]


def _arrivals(scores: Any, states: Any, first: Any) -> Any:
    """The log probability of being in each state at each frame, before that frame's own score."""

    def earlier(x: Any, count: int, padding: float) -> Any:
        return ops.pad(x[:, :-count], ((0, 0), (count, 0)), constant_values=padding)

    skips = ops.where((states > 0) & (states != earlier(states, 2, 0)), 0.0, _NEVER)

    def emitted(arrived: Any, frame: Any) -> tuple[Any, Any]:
        return moved(arrived + ops.take_along_axis(frame, states, axis=1)), arrived

    def moved(x: Any) -> Any:
        step, skip = earlier(x, 1, _NEVER), earlier(x, 2, _NEVER) + skips
        most = ops.maximum(ops.maximum(x, step), skip)
        return most + ops.log(ops.exp(x - most) + ops.exp(step - most) + ops.exp(skip - most))

    start = ops.where(ops.arange(states.shape[1]) == first[:, None], 0.0, _NEVER)
    return ops.scan(emitted, moved(start), scores, unroll=_UNROLL)[1]
