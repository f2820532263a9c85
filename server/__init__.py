"""Everything that runs matches. docs/architecture.md shows its layers."""
