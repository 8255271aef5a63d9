"""`n_estimators="auto"`: choosing parameters on held-out rows.

`holdout` picks those rows, `candidates` says what is worth trying, `trials` trains and judges it,
and `search` blends the best. The same rows calibrate `intervals`.
"""
