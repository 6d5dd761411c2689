"""`model-diff`: running an agent against its traces with the model live, and saying which decisions moved."""
