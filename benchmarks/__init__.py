"""Times each interface against a baseline from the same run. docs/performance.md has the figures."""
