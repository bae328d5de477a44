"""The mathematics, written once in the array API standard."""
