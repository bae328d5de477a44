"""Tables in files: DuckDB reads them, and Arrow holds and writes them."""
