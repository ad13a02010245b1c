"""Every import and public name that the user docs of 0.1.0 show still works.

The user docs are the README, the chapters, the guides and the reference: their prose and their
visible cells. Add to these lists with each release, and take nothing away.
"""

import ast
import importlib
import pkgutil
from operator import attrgetter
from pathlib import Path

import pytest

import structural_fuzzing as sf

ATTRIBUTES_OF_THE_PACKAGE = """
    AdversarialResult CompositionResult FEATURE_GROUPS GROUP_NAMES HeldOutCombinations
    ModelRobustnessIndex SensitivityResult StructuralFuzzReport Study SubsetResult
    SubsetSelector backward_elimination build_interaction_matrix classify_interaction
    compositional_test compute_mri damping_experiment datasets.load_breast_cancer_groups
    datasets.load_hald datasets.load_hitters datasets.load_penguins datasets.load_poisons
    enumerate_subsets find_adversarial_threshold forward_selection fuzz held_out_study
    interaction_table make_defect_data make_evaluate_fn optimize_subset pareto_frontier
    plot_composition plot_importance plot_interactions plot_membership plot_pareto
    read_cache run_campaign sensitivity_profile
"""

IMPORTS = {
    "compositional": """
        CompositionResult OrderStability block_composition build_order by_importance
        composition_result composition_table compositional_test elbow emergence low_ratio_runs
        marginal_gains order_stability path_of reconcile redundancy_clusters stepwise
    """,
    "core": """
        GridSource MAX_EVALUATIONS MAX_SUBSETS SubsetResult book_points check_sweep
        choose_max_dims enumerate_subsets grid_evaluations optimize_subset ranked_results
        searched_landscape sweep
    """,
    "damping": """
        CELLS DT DampingResult GRID HELD_OUT LAWS damping_experiment fit_models identify_kappa
        mean_interval measure_kappa step true_kappa
    """,
    "datasets": """
        load_breast_cancer_groups load_hald load_hitters load_penguins load_poisons
    """,
    "held_out": "HeldOutStudy held_out_study",
    "honest": "HonestLoss",
    "interactions": """
        MAX_CONTRAST_MASKS ablation_contrasts build_interaction_matrix classify_interaction
        contrasts expansion_error interaction_table interaction_terms mobius_terms pair_matrix
        relation_of second_order shapley_interactions shapley_values
    """,
    "landscape": "Landscape",
    "masks": "all_masks count_subsets",
    "sensitivity": "frozen_at",
    "source": "LossName Outcome Source",
    "store": "CacheError",
}

MEMBERS = {
    "AdversarialResult": """
        base_value dim dim_name direction target_flipped threshold_ratio threshold_value
    """,
    "CompositionResult": "mae_sequence order order_names param_sequence",
    "HeldOutCombinations": "get_n_splits split",
    "ModelRobustnessIndex": """
        mean_omega mri n_perturbations p75_omega p95_omega perturbation_errors values_matter
        worst_case_mae
    """,
    "SensitivityResult": """
        active delta_mae dim dim_name importance_rank mae_with mae_without
    """,
    "StructuralFuzzReport": """
        adversarial_results backward_results clusters composition_result dim_names failures
        forward_results interaction_matrix margin mri_result null_result omissions
        pareto_results sensitivity_results study subset_results summary
    """,
    "Study": """
        best_by_size compare composition equivalents exhaustive failures findings
        honest_loss importance inclusion interactions level loss margin names pareto plot
        reassess recommended subsets summary to_html to_latex
    """,
    "SubsetResult": """
        dim_names dims errors mae n_dims param_values pareto_optimal
    """,
    "SubsetSelector": "fit transform",
    "damping.DampingResult": """
        cap designs differences error_sources n_repeats n_samples noise predictions repeats
        summary table tolerance verdicts
    """,
    "held_out.HeldOutStudy": """
        designs predictions summary table target tolerance verdicts
    """,
    "honest.HonestLoss": """
        high level loss_name low method score score_interval value
    """,
}


def test_the_attributes_of_the_package():
    assert all(attrgetter(name)(sf) is not None for name in ATTRIBUTES_OF_THE_PACKAGE.split())


@pytest.mark.parametrize("module", IMPORTS)
def test_the_imports_from(module):
    names, found = IMPORTS[module].split(), {}
    exec(f"from structural_fuzzing.{module} import {', '.join(names)}", found)
    assert set(names) <= set(found)


@pytest.mark.parametrize("name", MEMBERS)
def test_the_members_of(name):
    module, _, own_name = f"structural_fuzzing.{name}".rpartition(".")
    kind = pkgutil.resolve_name(f"{module}:{own_name}")
    fields = {field for each in kind.__mro__ for field in getattr(each, "__annotations__", {})}
    assert set(MEMBERS[name].split()) - fields - set(dir(kind)) == set()


@pytest.mark.parametrize("module", IMPORTS)
def test_it_is_no_module_that_only_forwards(module):
    path = Path(importlib.import_module(f"structural_fuzzing.{module}").__file__)
    statements = ast.parse(path.read_text(encoding="utf-8")).body
    assert any(isinstance(each, ast.FunctionDef | ast.ClassDef) for each in statements)
