"""The quick version of benchmarks/differential.py."""

from collections import Counter

from differential import compare


def test_random_problems_give_the_losses_of_cross_val_score():
    results = [result for seed in range(25) for result in compare(seed)]
    assert [fault for _, _, fault in results if fault] == []
    ways = Counter(way for way, _, _ in results)
    assert ways["kernel"] >= 10 and ways["refit"] >= 15
