"""The random choices of a forest. Each is a hash of a key, so nothing depends on the schedule."""

from gpuclassic._backend.devices import device_of
from gpuclassic._backend.kernels.language import (
    Array,
    Value,
    across,
    atomic_add,
    formula,
    lane_items,
    like,
    multiply,
    team_items,
    truncate,
    widen,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._backend.random import hashed
from gpuclassic._ops.segments import lower_bound


@formula
def _scrambled(value: Value, key: Value, mask: int, shift: int) -> Value:
    """A permutation of ``range(mask + 1)``, a power of two, that depends on ``key``."""
    for _ in range(4):
        factor = key >> like(17, key) | like(1, key)
        value = value * factor + (key >> like(33, key)) & like(mask, key)
        value = value ^ value >> like(shift, key)
        key = key * like(0xD1342543DE82EF95, key) + like(1, key)
    return value


@formula
def _priority(key: Value, feature: Value) -> Value:
    """A number below 2³¹. Counters 0 and 1 make the keys of a node's children."""
    return hashed(key, feature + like(2, key)) >> like(33, key)


@op
def tie_priorities(keys: Array, nodes: Array, features: Array) -> Array:
    """The order in which a node prefers features that are equally good."""
    xp = device_of(keys).xp
    return xp.astype(_priority(keys[nodes], xp.astype(features, xp.uint64)), xp.int64)


@kernel(lanes=128)
def _tie_priorities(priorities: Array, keys: Array, nodes: Array, features: Array) -> None:
    for at in lane_items():
        key = keys[nodes[at]]
        priorities[at] = _priority(key, like(features[at], key))


@tie_priorities.fast
def _tie_priorities_fast(keys: Array, nodes: Array, features: Array) -> Array:
    priorities = device_of(keys).xp.empty_like(nodes)
    _tie_priorities.launch(nodes.shape[0], priorities, keys, nodes, features)
    return priorities


def _domain(columns: int) -> tuple[int, int]:
    bits = max((columns - 1).bit_length(), 3)
    return (1 << bits) - 1, bits // 2


@op
def draw_features(keys: Array, slots: slice, columns: int) -> Array:
    """For each uint64 key, these places of its own permutation of ``range(columns)``."""
    device = device_of(keys)
    xp, keys, domain = device.xp, keys[:, None], _domain(columns)
    drawn = _scrambled(xp.astype(device.arange(slots.start, slots.stop), xp.uint64), keys, *domain)
    while xp.any(beyond := drawn >= columns):
        drawn = xp.where(beyond, _scrambled(drawn, keys, *domain), drawn)
    # A last rotation gives every feature exactly the same chance of every place.
    return xp.astype((drawn + keys % columns) % columns, xp.int64)


@kernel()
def _draw_features(
    features: Array, keys: Array, first: int, columns: int, mask: int, shift: int
) -> None:
    for node in team_items():
        key = keys[node]
        rotation = like(key % like(columns, key), first)
        for slot in across(0, features.shape[1]):
            drawn = _scrambled(like(first + slot, key), key, mask, shift)
            while drawn >= like(columns, key):
                drawn = _scrambled(drawn, key, mask, shift)
            feature = like(drawn, first) + rotation
            features[node, slot] = feature - columns if feature >= columns else feature


@draw_features.fast
def _draw_features_fast(keys: Array, slots: slice, columns: int) -> Array:
    device = device_of(keys)
    features = device.empty((keys.shape[0], slots.stop - slots.start), device.xp.int64)
    _draw_features.launch(keys.shape[0], features, keys, slots.start, columns, *_domain(columns))
    return features


@formula
def _ticket(seed: Value, draw: Value, tickets: int) -> Value:
    fraction = widen(hashed(seed, draw) >> like(12, seed)) * 2.220446049250313e-16  # 2⁻⁵²
    return truncate(multiply(fraction, tickets * 1.0))


def drawn_rows(seed: Array, draws: int, tickets: int, ends: Array | None) -> Array:
    """Draws with replacement. Row ``i`` holds the tickets below ``ends[i]``, or ticket ``i``."""
    device = device_of(seed)
    xp = device.xp
    drawn = _ticket(seed, xp.astype(device.arange(draws), xp.uint64), tickets)
    return drawn if ends is None else xp.searchsorted(ends, drawn, side="right")


@op
def draw_counts(seeds: Array, draws: int, tickets: int, ends: Array | None) -> Array:
    """How often ``drawn_rows`` has each row, for each seed in turn, as one vector."""
    device = device_of(seeds)
    xp, rows = device.xp, tickets if ends is None else ends.shape[0]
    drawn = drawn_rows(seeds[:, None], draws, tickets, ends)
    cells = xp.sort(xp.reshape(drawn + device.arange(seeds.shape[0])[:, None] * rows, (-1,)))
    edges = xp.searchsorted(cells, device.arange(seeds.shape[0] * rows + 1))
    return edges[1:] - edges[:-1]


@kernel(lanes=128)
def _draw_counts(
    counts: Array, seeds: Array, ends: Array, tickets: int, rows: int, is_weighted: bool
) -> None:
    for draw in lane_items():
        for tree in range(seeds.shape[0]):
            row = _ticket(seeds[tree], like(draw, seeds[tree]), tickets)
            if is_weighted:
                row = lower_bound(ends, 0, rows, row + 1)
            atomic_add(counts, tree * rows + row, 1)


@draw_counts.fast
def _draw_counts_fast(seeds: Array, draws: int, tickets: int, ends: Array | None) -> Array:
    device, rows = device_of(seeds), tickets if ends is None else ends.shape[0]
    counts = device.zeros(seeds.shape[0] * rows, device.xp.int64)
    given = device.zeros(1, device.xp.int64) if ends is None else ends
    _draw_counts.launch(draws, counts, seeds, given, tickets, rows, ends is not None)
    return counts
