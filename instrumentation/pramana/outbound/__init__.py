"""HTTP calls to model providers, in httpx and httpx2: described, then performed or served."""
