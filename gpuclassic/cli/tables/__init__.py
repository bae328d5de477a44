"""Tables in files: DuckDB reads and writes them, and Arrow holds them."""
