"""The measurements in docs/benchmarks.md. Run one with `./scripts/benchmark NAME`."""
