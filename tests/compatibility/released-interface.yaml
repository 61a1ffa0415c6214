# Names that users depend on. Add those of each new release; never remove or rename one.
commands:
  survbench:
    arguments_required: []
    options: [--version]
  run:
    arguments_required: [true]
    options: [--out, --workers, --cluster]
  tune:
    arguments_required: [true]
    options: [--out, --workers, --cluster, --trials]
  report:
    arguments_required: [false]
    options: [--format, --out, --figures, --figure-format]
  predict:
    arguments_required: [true, true]
    options: [--model, --times, --out, --expression, --samples, --score]
  init:
    arguments_required: [true]
    options: []
  check:
    arguments_required: [true]
    options: []
functions:
  survbench:run: [config, out=None, workers=None, cluster=None]
  survbench:tune: [config, out=None, workers=None, cluster=None, trials=None]
  survbench:load: [path]
  survbench.models.protocol:Model.fit: [cohort, seed]
  survbench.models.protocol:Fitted.predict: [x, times]
results_methods:
  report: [format='text']
  save_figures: [folder, format='png']
  predict: [patients, model=None, times=None, expression=None, samples=None]
  validate: [patients, model=None, times=None, expression=None, samples=None]
  held_out: [model=None]
classes:
  survbench:InputError: []
  survbench.errors:InputError: []
  survbench.errors:FitError: []
  survbench.config.search:Range: [low, high, log]
  survbench.data.cohort:Cohort: [x, time, event, __len__]
  survbench.models.protocol:Model: [fit, fitted, risk_scale, default_search]
  survbench.models.protocol:Fitted: [predict]
type_aliases: ['survbench.config.search:Search', 'survbench.models.protocol:RiskScale', 'survbench.records:Array']
config:
  top_level: [name, seed, dataset, dataset=metabric, dataset=gbsg, dataset=support, dataset=nki,
    dataset=glioma, dataset=whas, dataset=linear, dataset=gaussian, dataset=treatment, splits,
    selection, selection=False, scoring, tune, models, tuned_on]
  dataset: [builtin, path, time, event, event_values, start, end, date_order, date_order=dmy,
    date_order=mdy, date_order=ymd, time_unit, id, features, exclude, keep, categorical, clinical,
    treatment, batch, expression, samples, annotation, test, missing, decimal, decimal=., 'decimal=,',
    encoding, sheet, size, peak, seed]
  splits: [kind, kind=kfold, folds, repeats, kind=shuffle, test_size, kind=column, column]
  selection: [fdr, rule, rule=calibrated, rule=paper, group_correlation, trees, chains, warmup,
    draws, permutations, clinical_compete]
  scoring: [reference, times, until]
  tune: [trials, sampler, sampler=tpe, sampler=random, metric, gap_penalty, folds, prune]
keys_of_every_model: [type, columns, columns=all, columns=clinical, columns=genes, screen, shave,
  gene_sets, centre_batches, blind_steps, blind_steps=training, blind_steps=all, search, search.low,
  search.high, search.log, search.choices]
models:
  cox: [ties, ties=efron, ties=breslow]
  weibull: []
  lognormal: []
  cox-lasso: [penalise, penalise=genes, penalise=all, folds, ties, ties=efron, ties=breslow,
    penalty]
  cox-ridge: [penalise, penalise=genes, penalise=all, folds, ties, ties=efron, ties=breslow,
    penalty]
  coxboost: [penalise, penalise=genes, penalise=all, folds, ties, ties=efron, ties=breslow,
    steps, max_steps, step_size]
  rsf: [trees, min_split, min_leaf, mtry, column_share, bootstrap, sample_share, max_rows, cuts]
  bagging: [trees, min_split, min_leaf, mtry, column_share, bootstrap, sample_share, max_rows,
    complexity]
  cforest: [trees, min_split, min_leaf, mtry, column_share, bootstrap, sample_share, max_rows]
  kaplan-meier: []
  deepsurv: [hidden, activation, activation=relu, activation=selu, dropout, batch_norm, weight_decay,
    sparsity, optimizer, optimizer=adam, optimizer=sgd, learning_rate, learning_rate_decay,
    momentum, clip, batch_size, batch_size=auto, batch_size=full, epochs, early_stopping, patience,
    members, ties, ties=efron, ties=breslow]
  cph-tree: [trees, warmup, draws, chains, keep, split_prior, split_prior=uniform, split_prior=sparse,
    concentration, split_probability, depth_penalty, shrinkage, max_leaves, cuts, intervals,
    baseline_weight]
  weibull-tree: [trees, warmup, draws, chains, keep, split_prior, split_prior=uniform, split_prior=sparse,
    concentration, split_probability, depth_penalty, shrinkage, max_leaves, cuts]
  aft-tree: [trees, warmup, draws, chains, keep, split_prior, split_prior=uniform, split_prior=sparse,
    concentration, split_probability, depth_penalty, shrinkage, max_leaves, cuts]
  ensemble: [members, members.type, members.screen, members.ranks, weights, weights=learnt,
    weights=equal, folds, shrinkage]
tables:
  metrics: [model, metric, estimate, low, high, median, lower_quartile, upper_quartile, splits,
    reason]
  comparisons: [model, reference, metric, difference, low, high, p_value, p_adjusted, splits,
    reason]
  genes: [model, gene, symbol, inclusion, q_value, selected, direction, p_value, group, group_inclusion,
    partner, screened_rate, chosen_rate, members]
  recommendations: [model, logrank_p, median_followed, median_not_followed, followed, not_followed,
    followed_is_better, shares, one_arm_for_all, reason]
  policies: [model, arm, until, estimate, low, high]
  horizons: [model, metric, time, estimate, low, high, median, lower_quartile, upper_quartile,
    splits, reason]
  calibration: [model, time, patients, predicted, observed, low, high]
  curves: [time, model, metric, estimate, median, lower_quartile, upper_quartile]
  splits: [model, metric, time, split, value]
  truth: [model, correlation, centred_mse]
  coefficients: [model, column, kind, ratio, low, high, p_value, proportional_hazards_p]
  diagnostics: [model, fit, split, diagnostic, value]
  trials: [model, fit, split, number, settings, status, fold_objectives, validation, training,
    objective, failure, chosen]
  failures: [model, fit, split, failure]
  warnings: [warning]
json_report: [name, partial, verdict, reference, time_range, cohort, metrics, comparisons, genes,
  recommendations, policies, horizons, calibration, curves, splits, truth, coefficients, diagnostics,
  trials, failures, warnings, gene_lists, ceiling, assumptions]
csv_report: [dataset, table, model, metric, term, estimate, low, high, median, lower_quartile,
  upper_quartile, p_value, p_adjusted, selected, note]
predict:
  cox: [risk, median_time, survival_12, recommended_arm, log_hazard_ratio_B_vs_A, rmst_difference_B_vs_A,
    flags]
  rsf: [risk, median_time, survival_12, recommended_arm, rmst_difference_B_vs_A, flags]
  cph-tree: [risk, median_time, survival_12, risk_low, risk_high, median_time_low, median_time_high,
    survival_12_low, survival_12_high, recommended_arm, log_hazard_ratio_given_frailty_B_vs_A,
    rmst_difference_B_vs_A, probability_best_A, probability_best_B, flags]
  aft-tree: [risk, median_time, survival_12, risk_low, risk_high, median_time_low, median_time_high,
    survival_12_low, survival_12_high, recommended_arm, log_time_ratio_B_vs_A, rmst_difference_B_vs_A,
    probability_best_A, probability_best_B, flags]
held_out:
  cox: [split, row, time, event, risk, arm, recommended_arm, log_hazard_ratio_B_vs_A, rmst_difference_B_vs_A]
  rsf: [split, row, time, event, risk, arm, recommended_arm, rmst_difference_B_vs_A]
  cph-tree: [split, row, time, event, risk, arm, recommended_arm, log_hazard_ratio_given_frailty_B_vs_A,
    rmst_difference_B_vs_A, probability_best_A, probability_best_B]
  aft-tree: [split, row, time, event, risk, arm, recommended_arm, log_time_ratio_B_vs_A, rmst_difference_B_vs_A,
    probability_best_A, probability_best_B]
validate: [model, metric, time, estimate, low, high, reason]
