"""Feature extraction: frames in, one row of named features per second out.

`pipeline.FeaturePipeline` is the entry point, `base` has the interface that a feature set
implements, and `registry` lists the sets.
"""
