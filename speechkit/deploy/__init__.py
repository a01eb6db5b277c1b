"""Getting a model served: Inference Endpoints, Ray Serve, and checking the result."""
