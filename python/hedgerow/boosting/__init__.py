"""The boosting loop.

A checked `request` starts a `trainer`, or a `blend` of them, from `intercepts` or by `continuing`
a model. Each round turns `gradients` into trees, and `judging` scores them. `progress` runs the
rounds, and calls the callbacks between them.
"""
