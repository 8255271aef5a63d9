"""Not supported."""

raise ImportError("hedgerow does not support XGBoost's interface to Dask")
