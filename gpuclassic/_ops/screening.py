"""List the pairs whose quick score is within a limit. The rest cannot matter.

The kernels first write one bit for each pair, a word to a pack of references, and then expand the
bits that are set. Each op gives None rather than list more than ``most`` pairs.
"""

from gpuclassic._backend.devices import device_of, namespace
from gpuclassic._backend.kernels.language import (
    PACK,
    Array,
    Formula,
    across,
    ballot,
    count_bits,
    lane,
    lanes,
    like,
    load,
    lowest_bit,
    team_items,
    team_scan,
    team_sum,
)
from gpuclassic._backend.kernels.launch import kernel, op
from gpuclassic._ops.pairs import Pairs

_RUN = 64  # the queries, or the words, of one work item


def _listed(passed: Array, names: Array, most: int) -> Pairs | None:
    xp = namespace(passed)
    starts = xp.cumulative_sum(xp.count_nonzero(passed, axis=1), include_initial=True)
    if int(starts[-1]) > most:
        return None
    queries, positions = xp.nonzero(passed)  # strided, which another op's kernel would refuse
    return Pairs(starts, device_of(passed).put(queries), xp.take(names, positions))


@op
def screen_scores(
    scores: Array, first: int, offsets: Array, limits: Array, names: Array, most: int
) -> Pairs | None:
    """The pairs ``(i, names[j])`` with ``scores[i, first + j] + offsets[0, j] <= limits[i]``."""
    panel = scores[:, first : first + names.shape[0]]
    return _listed(panel + offsets <= limits[:, None], names, most)


@op
def screen_direct(
    queries: Array,
    packs: Array,
    offsets: Array,
    limits: Array,
    names: Array,
    most: int,
    fold: Formula,
    exponent: float = 0.0,
) -> Pairs | None:
    """As ``screen_scores``, where a score starts from its offset and folds in every column.

    ``packs[w * columns + c]`` is column ``c`` of the ``w``-th pack of references, and
    ``offsets[w]`` their offsets. The scores are never written to memory.
    """
    xp, (count, columns) = namespace(queries), queries.shape
    packs = xp.reshape(packs, (-1, columns, PACK))
    totals = xp.reshape(offsets, (1, -1))
    for c in range(columns):
        reference = xp.reshape(packs[:, c, :], (1, -1))
        totals = fold(totals, queries[:, c : c + 1], reference, 1.0, exponent)
    return _listed(totals[:count, : names.shape[0]] <= limits[:, None], names, most)


@kernel()
def _flag_scores(
    scores: Array, first: int, offsets: Array, limits: Array, width: int, flags: Array
) -> None:
    whole = width // PACK
    runs = whole // _RUN + 1
    for item in team_items():
        i = item // runs
        start = (item - i * runs) * _RUN
        limit = limits[i]
        stop = min(start + _RUN, whole)
        for word in range(start, stop - 1, 2):  # two loads in flight hide the GPU's latency
            one = load(scores, i, first + word * PACK) + load(offsets, 0, word * PACK)
            two = load(scores, i, first + word * PACK + PACK) + load(offsets, 0, word * PACK + PACK)
            bits = ballot(one <= limit) | ballot(two <= limit) << PACK
            if lane() == 0:
                flags[i, word >> 1] = bits
        if stop - start < _RUN and (whole >> 1) < flags.shape[1]:
            done = (whole >> 1) * 2 * PACK
            bits = 0
            for j in across(done, width):
                if scores[i, first + j] + offsets[0, j] <= limit:
                    bits = bits | 1 << (j - done)
            bits = team_sum(bits)
            if lane() == 0:
                flags[i, whole >> 1] = bits


@kernel()
def _flag_direct(
    queries: Array,
    packs: Array,
    offsets: Array,
    limits: Array,
    width: int,
    exponent: float,
    halves: Array,
    *,
    fold: Formula,
) -> None:
    count, columns = queries.shape
    words = offsets.shape[0]
    for item in team_items():
        run = item // words
        word = item - run * words
        present = (1 << min(width - word * PACK, PACK)) - 1
        start = load(offsets, word, 0)
        unit = like(1, start)
        for i in range(run * _RUN, min(run * _RUN + _RUN, count), 2):  # two queries share a load
            other = min(i + 1, count - 1)
            one = start
            two = start
            for c in range(columns):
                reference = load(packs, word * columns + c, 0)
                one = fold(one, queries[i, c], reference, unit, exponent)
                two = fold(two, queries[other, c], reference, unit, exponent)
            one_bits = ballot(one <= limits[i]) & present
            two_bits = ballot(two <= limits[other]) & present
            if lane() == 0:
                halves[i, word] = like(one_bits, halves[i, word])
                halves[other, word] = like(two_bits, halves[i, word])


@kernel()
def _count_flags(flags: Array, counts: Array) -> None:
    for i in team_items():
        count = 0
        for word in across(0, flags.shape[1]):
            count += count_bits(flags[i, word])
        count = team_sum(count)
        if lane() == 0:
            counts[i + 1] = count


@kernel()
def _list_flags(
    flags: Array, names: Array, starts: Array, queries: Array, references: Array
) -> None:
    words = flags.shape[1]
    for i in team_items():
        listed = starts[i]
        for step in range(0, words, lanes()):
            word = step + lane()
            bits = 0
            if word < words:
                bits = flags[i, word]
            before, total = team_scan(count_bits(bits))
            at = listed + before
            while bits != 0:
                queries[at] = i
                references[at] = names[word * 2 * PACK + lowest_bit(bits)]
                bits = bits & (bits - 1)
                at += 1
            listed += total


def _expanded(flags: Array, names: Array, most: int) -> Pairs | None:
    device, count = device_of(flags), flags.shape[0]
    xp = device.xp
    counts = device.zeros(count + 1, xp.int64)
    _count_flags.launch(count, flags, counts)
    starts = counts.cumsum()
    if (total := int(starts[-1])) > most:
        return None
    pairs = Pairs(starts, device.empty(total, xp.int64), device.empty(total, xp.int64))
    if total:
        _list_flags.launch(count, flags, names, *pairs)
    return pairs


def _no_flags(queries: Array, width: int) -> Array:
    device = device_of(queries)
    return device.zeros((queries.shape[0], -(-width // (2 * PACK))), device.xp.int64)


@screen_scores.fast
def _screen_scores_fast(
    scores: Array, first: int, offsets: Array, limits: Array, names: Array, most: int
) -> Pairs | None:
    count, width = scores.shape[0], names.shape[0]
    flags = _no_flags(scores, width)
    items = count * (width // PACK // _RUN + 1)
    _flag_scores.launch(items, scores, first, offsets, limits, width, flags, cost=count * width)
    return _expanded(flags, names, most)


@screen_direct.fast
def _screen_direct_fast(
    queries: Array,
    packs: Array,
    offsets: Array,
    limits: Array,
    names: Array,
    most: int,
    fold: Formula,
    exponent: float = 0.0,
) -> Pairs | None:
    count, width = queries.shape[0], names.shape[0]
    flags = _no_flags(queries, width)
    _flag_direct.launch(
        offsets.shape[0] * -(-count // _RUN),
        *(queries, packs, offsets, limits, width, exponent, flags.view("int32")),
        cost=count * width * queries.shape[1] / 8,
        fold=fold,
    )
    return _expanded(flags, names, most)
