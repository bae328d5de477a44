"""The hot primitives. Each has a portable form, which defines it, beside its kernel."""
