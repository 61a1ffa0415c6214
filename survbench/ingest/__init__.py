"""From tables to a cohort. `study` loads training data, and `new_patients` the data of `predict`.

Each file's rows pass through `patients.rows`, which reads the `outcome` and joins any `expression`
matrix. The training table then has its `columns` selected and its `leaks` excluded. An ambiguous
input raises `decisions.MissingKeyError`, whose options `proposal` writes into the config of `init`.
"""
