"""The Inference Endpoints API: a request dict in, a reply dict out."""
