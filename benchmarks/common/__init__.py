"""What several benchmarks share: audio, the other engines, and the cost of a process."""
