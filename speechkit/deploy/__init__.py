"""Getting a model served, on Inference Endpoints or Ray Serve."""
