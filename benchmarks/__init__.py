"""Speed, memory and quality, each beside a peer in the same run. See docs/benchmarks.md."""
