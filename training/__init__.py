"""Makes lag_router/data. Run `./scripts/train`."""
