"""`ablate` makes each run once, keeps it, and goes on past the ones that fail."""

import functools
import multiprocessing
import os
import signal
from itertools import product

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client

import structural_fuzzing as sf
from structural_fuzzing.source import ContractError

NAMES = ["mixup", "dropout", "placebo"]
CALLS = []
ablate = functools.partial(sf.ablate, higher_is_better=True, progress=False)


def train(on, seed):
    CALLS.append((*(on[name] for name in NAMES), seed))
    noise = np.random.default_rng(CALLS[-1]).normal()
    return 70 + 8 * on["mixup"] + 5 * on["dropout"] + noise


def unrepeatable(on, seed):
    return train(on, seed) + np.random.default_rng().normal(0, 0.01)


@pytest.fixture(autouse=True)
def no_calls_yet():
    CALLS.clear()


@pytest.mark.parametrize(("design", "least_on"), [("full", 0), ("pairs", 1), ("leave_one_out", 2)])
def test_a_design_makes_its_runs_once_and_no_analysis_makes_more(design, least_on):
    study = ablate(train, NAMES, design=design, seeds=[7, 42, 3])
    study.summary(), study.effects(2), study.to_latex(), study._repr_html_()
    switches = [on for on in product([False, True], repeat=3) if sum(on) >= least_on]
    assert sorted(CALLS) == [(*on, seed) for on in switches for seed in (3, 7, 42)]
    assert study.failures().empty
    assert list(study.importance()["verdict"][:2]) == ["needed", "needed"]
    assert study.recommended() == ("mixup", "dropout")


def test_a_loss_is_the_mean_score_turned_so_that_lower_is_better():
    mean = np.mean(
        [train(dict(zip(NAMES, [True, False, False], strict=True)), s) for s in range(5)]
    )
    assert ablate(train, NAMES).loss(["mixup"]) == pytest.approx(-mean)
    errors = ablate(train, NAMES, higher_is_better=False)
    assert errors.loss(["mixup"]) == pytest.approx(mean)
    assert errors.importance().loc["mixup", "verdict"] == "harmful"
    assert errors.recommended() == ()


def test_the_runs_read_back_as_the_same_study():
    study = ablate(train, NAMES, metric="accuracy")
    again = sf.from_results(study.runs(), NAMES, "accuracy", higher_is_better=True, repeat="seed")
    pd.testing.assert_frame_equal(again.importance(), study.importance())


@pytest.mark.parametrize("design", ["full", "pairs", "leave_one_out"])
def test_forbidden_configurations_are_never_run(design):
    rules = {"requires": {"placebo": "mixup"}, "exclusive": [["dropout", "placebo"]]}
    study = ablate(train, NAMES, design=design, seeds=3, **rules)
    assert all(mixup and not dropout for mixup, dropout, placebo, _ in CALLS if placebo)
    assert study.recommended() == ("mixup", "dropout")
    assert study.effects()["effect"].tolist() == pytest.approx([8, 5, 0], abs=2)


def test_costs_reach_the_front():
    front = ablate(train, NAMES, costs={"mixup": 10, "dropout": 1, "placebo": 50}).pareto()
    assert list(front["cost"][:4]) == [0, 1, 10, 11]


def test_failed_runs_are_recorded_and_tried_again(tmp_path):
    def fragile(on, seed):
        score = train(on, seed)
        if not any(on.values()):
            raise MemoryError("out of memory")
        return np.nan if seed == 1 and all(on.values()) else score

    study = ablate(fragile, NAMES, seeds=4, cache=tmp_path / "runs")
    assert list(study.failures()["dims"]) == [()]
    assert "out of memory" in study.failures()["error"][0]
    assert (study.runs()["failure"] != "").sum() == 5
    assert "5 of 32 runs failed" in study.summary()
    assert study.importance().loc["mixup", "verdict"] == "needed"
    ablate(fragile, NAMES, seeds=4, cache=tmp_path / "runs")
    assert len(CALLS) == 32 + 5


def test_more_seeds_or_a_wider_design_make_only_the_new_runs(tmp_path, capsys):
    resume = functools.partial(ablate, unrepeatable, cache=tmp_path / "runs")
    first = resume(NAMES, seeds=3, design="leave_one_out").runs()
    assert capsys.readouterr().out == ""
    resume(NAMES, seeds=5, design="leave_one_out")
    assert len(CALLS) == 20 and {call[-1] for call in CALLS[12:]} == {3, 4}
    assert "Reusing 12 of 20 runs" in capsys.readouterr().out
    last = resume(NAMES[::-1], seeds=5, higher_is_better=False, metric="error").runs()
    assert len(CALLS) == len(set(CALLS)) == 40
    both = first.merge(last, on=[*NAMES, "seed"])
    assert len(both) == 12 and both["score"].equals(both["error"])
    assert len(sf.read_cache(tmp_path / "runs")) == 40


def test_another_function_or_other_bound_arguments_start_afresh(tmp_path):
    def scaled(factor, on, seed):
        return factor * train(on, seed)

    for run in (train, unrepeatable, *(functools.partial(scaled, k) for k in (1, 2, 2))):
        ablate(run, NAMES, seeds=1, cache=tmp_path / "runs")
    assert len(CALLS) == 4 * 8


def test_a_lambda_is_not_changed_by_the_line_that_holds_it(tmp_path):
    ablate(lambda on, seed: train(on, seed), NAMES, seeds=1, cache=tmp_path / "runs")
    ablate(lambda on, seed: train(on, seed), NAMES, seeds=2, cache=tmp_path / "runs")
    assert len(CALLS) == 16


def killed_at_the_tenth_run(on, seed):
    if multiprocessing.parent_process() and len(CALLS) == 9:
        os.kill(os.getpid(), signal.SIGKILL)
    return unrepeatable(on, seed)


@pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
def test_after_a_kill_only_the_unfinished_runs_are_made(tmp_path):
    start = functools.partial(ablate, killed_at_the_tenth_run, NAMES, cache=tmp_path / "runs")
    child = multiprocessing.get_context("fork").Process(target=start)
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    kept = sf.read_cache(tmp_path / "runs")["loss"]
    runs = start().runs()
    assert len(kept) == 9 and len(CALLS) == 40 - 9
    assert set(kept) == set(runs["score"][:9])


def test_workers_and_dask_give_the_same_runs(tmp_path):
    def noisy(on, seed):
        return np.random.default_rng([seed, *on.values()]).normal()

    alone = ablate(noisy, NAMES, seeds=2).runs()
    pd.testing.assert_frame_equal(ablate(noisy, NAMES, seeds=2, n_jobs=2).runs(), alone)
    cluster = {"processes": False, "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    cluster |= {"local_directory": tmp_path, "silence_logs": 100}
    with Client(host="127.0.0.1", n_workers=2, **cluster), joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(ablate(noisy, NAMES, seeds=2).runs(), alone)


def test_a_function_that_ignores_its_seed_gets_no_verdicts():
    study = ablate(lambda on, seed: train(on, 0), NAMES)
    assert study.importance()["verdict"].isna().all()
    assert "Is the seed used?" in study.summary()


def test_noise_that_every_configuration_shares_leaves_exact_differences():
    study = ablate(lambda on, seed: 0.1 * on["mixup"] + np.sin(seed), NAMES)
    assert list(study.importance()["verdict"]) == ["needed", "unneeded", "unneeded"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"higher_is_better": "yes"}, "must be True or False"),
        ({"seeds": 0}, "seeds must be a whole number"),
        ({"seeds": 10**12}, "between 1 and 1,000 seeds"),
        ({"seeds": [1, 1]}, "repeated"),
        ({"design": "loo"}, "leave_one_out"),
        ({"costs": {"mixup": 1}}, "lacks"),
        ({"requires": {"mixup": "cutmix"}}, "cutmix"),
        ({"components": "mixup"}, "as a list"),
        ({"components": list(map(str, range(40)))}, "limit of 16,384"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ablate(train, **{"components": NAMES} | arguments)
    assert CALLS == []


def test_a_function_that_returns_no_number_stops_at_once():
    with pytest.raises(ContractError, match="one number"):
        ablate(lambda on, seed: {"accuracy": train(on, seed)}, NAMES)
    assert len(CALLS) == 1
    with pytest.raises(ValueError, match=r"Every run failed.*KeyError: 'cutmix'"):
        ablate(lambda on, seed: on["cutmix"], NAMES)
