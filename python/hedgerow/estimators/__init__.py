"""The scikit-learn estimators: `boosted` trees, and the single tree of `cart`."""
