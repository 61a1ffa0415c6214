"""Run the full-length checks: `python -m scripts.validation.sampler`, about five minutes."""

import numpy as np

from scripts.validation.sampler import against_dbarts, baseline_grid, coverage, joint, tree_sizes
from scripts.validation.sampler.faults import FAULTS

print("Tree sizes, prior:  ", tree_sizes.compute_prior_sizes(8).round(4))
print("Tree sizes, sampled:", tree_sizes.sample_sizes(100_000, seed=0).round(4))

for seed, (likelihood, (fault, inject_fault)) in enumerate(FAULTS.items(), start=100):
    models = joint.sample_models(likelihood, 50_000, seed)
    scores = joint.compute_z_scores(models, 100, seed)
    with inject_fault():
        faulty_max_z = np.abs(list(joint.compute_z_scores(models, 30, seed).values())).max()
    max_z = np.abs(list(scores.values())).max()
    print(
        f"{likelihood}: largest |z| of {len(scores)} is {max_z:.1f}; "
        f"with {fault}, {faulty_max_z:.0f}"
    )

print("Against dbarts:", against_dbarts.compare_with_dbarts(draw_count=40_000))

(grid_mean, grid_sd), (mean, sd) = np.transpose(
    [baseline_grid.compute_posterior_moments(300, seed) for seed in range(50)], (1, 2, 0)
)
shift = np.sqrt(np.mean(((grid_mean - mean) / sd) ** 2))
print(f"Grid against exact: RMS shift {shift:.2f} SDs, ratio of SDs {np.mean(grid_sd / sd):.3f}")

for likelihood in coverage.MODELS:
    for row_count in (200, 1000):
        coverages = [
            coverage.estimate_coverage(likelihood, row_count, seed) for seed in range(100, 125)
        ]
        standard_error = np.std(coverages, ddof=1) / len(coverages) ** 0.5
        print(
            f"Coverage, {likelihood}, {row_count} rows: {np.mean(coverages):.3f} "
            f"(SE {standard_error:.3f})"
        )
