"""Rules between dimensions, against brute force."""

from itertools import combinations

import numpy as np
import pytest

from structural_fuzzing.landscape.allowed import Allowed
from structural_fuzzing.masks import indices_of


def random_rules(rng, n):
    """Names, rules that allow every dimension, and the masks that obey them by definition."""
    names = [f"d{dim}" for dim in range(n)]
    while True:
        order = rng.permutation(names).tolist()
        requires = {
            name: rng.choice(order[:place], min(place, rng.integers(1, 3)), replace=False).tolist()
            for place, name in enumerate(order)
            if place and rng.random() < 0.4
        }
        exclusive = [
            rng.choice(names, rng.integers(2, 4), replace=False).tolist()
            for _ in range(rng.integers(3))
        ]
        obeying = []
        for mask in range(1 << n):
            on = {names[dim] for dim in indices_of(mask)}
            met = all(set(requires.get(name, ())) <= on for name in on)
            if met and all(len(on & set(group)) <= 1 for group in exclusive):
                obeying.append(mask)
        if np.bitwise_or.reduce(obeying) == (1 << n) - 1:
            return names, {"requires": requires, "exclusive": exclusive}, obeying


@pytest.mark.parametrize("seed", range(60))
def test_every_answer_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(3, 10))
    names, rules, obeying = random_rules(rng, n)
    cap = int(rng.integers(1, n + 2))
    allowed = Allowed(names, cap, **rules)
    searched = [mask for mask in obeying if mask.bit_count() <= cap]
    assert allowed.masks().tolist() == searched
    assert allowed.count() == len(searched)
    assert allowed.capped(None).count() == len(obeying)
    assert np.flatnonzero(allowed.permits(range(1 << n))).tolist() == obeying
    assert np.flatnonzero(allowed.searches(range(1 << n))).tolist() == searched
    assert [mask for mask in range(1 << n) if not allowed.why_not(mask)] == obeying
    largest = [a for a in obeying if not any(a != b and a & b == a for b in obeying)]
    assert allowed.largest().tolist() == largest
    losses = rng.random(1 << n)
    assert allowed.full(losses.take) == min(largest, key=losses.take)
    mask, bit = int(rng.choice(obeying)), 1 << int(rng.integers(n))
    assert allowed.without(mask, bit) == max(m for m in obeying if m & (mask & ~bit) == m)
    assert allowed.with_required(bit) == min(m for m in obeying if m & bit)
    assert allowed.switched_on(mask, bit) in [m for m in obeying if m & bit]


def test_hundreds_of_dimensions():
    plain = [f"x{i}" for i in range(150)]
    squares = {f"{name}^2": name for name in plain}
    assert Allowed([*plain, *squares], requires=squares).count() == 3**150
    either = Allowed([*plain, *squares], exclusive=[[a, b] for a, b in squares.items()])
    assert either.count() == 3**150
    assert len(either.capped(2).masks()) == either.capped(2).count() == 1 + 300 + 300 * 298 // 2
    odd = sum(1 << (dim + 150 * (dim % 2)) for dim in range(8))
    few = Allowed([*plain, *squares], exclusive=[[a, b] for a, b in list(squares.items())[:8]])
    assert few.full(lambda masks: -np.bitwise_count(masks & odd).astype(float)) & odd == odd


def test_a_tangle_is_counted_exactly_or_says_that_it_is_not():
    rng = np.random.default_rng(0)
    mains = [f"x{i}" for i in range(30)]
    pairs = {f"{a}:{b}": [a, b] for a, b in combinations(mains, 2) if rng.random() < 0.2}
    allowed = Allowed([*mains, *pairs], requires=pairs)
    assert not allowed.count_is_exact and allowed.count() > 2 ** len(pairs)
    assert allowed.capped(4).count_is_exact
    assert allowed.capped(4).count() == len(allowed.capped(4).masks())


def test_a_table_has_only_its_own_subsets():
    allowed = Allowed(["a", "b", "c"], requires={"c": "a"}, only=[5, 3, 4, 1, 3])
    assert allowed.masks().tolist() == [1, 3, 5] and allowed.largest().tolist() == [3, 5]
    assert "forbidden" in allowed.why_not(4) and allowed.why_not(0) == "was never run"


def test_a_fixed_requirement_is_met():
    assert Allowed(["b", "a:b"], requires={"a:b": ["a", "b"]}, fixed=["a"]).count() == 3


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"requires": {"a": "b", "b": "c", "c": "a"}}, "'a' requires 'b' requires 'c' requires"),
        ({"requires": {"a": "a"}}, "circular"),
        ({"requires": {"a": ["z"]}}, "In requires: Unknown dimension 'z'"),
        ({"requires": {"z": ["a"]}}, "In requires: Unknown dimension 'z'"),
        ({"requires": ["a", "b"]}, "must be a dict"),
        ({"exclusive": [["a", "z"]]}, "In exclusive: Unknown dimension 'z'"),
        ({"exclusive": ["a", "b"]}, "list of groups"),
        ({"requires": {"a": "b"}, "exclusive": [["a", "b"]]}, "never allow 'a'"),
        ({"requires": {"z": "a"}, "fixed": ["z"]}, "fix those too"),
        ({"exclusive": [["a", "z"]], "fixed": ["z"]}, "'z' is fixed"),
    ],
)
def test_bad_rules_are_named(rules, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Allowed(["a", "b", "c"], **rules)


@pytest.mark.parametrize("seed", range(20))
def test_within_keeps_as_much_as_the_rules_permit(seed):
    rng = np.random.default_rng(seed)
    names, rules, obeying = random_rules(rng, 6)
    allowed = Allowed(names, **rules)
    preferred = int(rng.choice(allowed.largest()))
    kept = allowed.within(np.arange(64), preferred).tolist()
    assert kept[63] == preferred
    for mask, part in enumerate(kept):
        assert [m for m in obeying if m & part == part and m & mask == m] == [part]
