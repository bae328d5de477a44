"""From the cells of a table to the columns that a model takes."""
