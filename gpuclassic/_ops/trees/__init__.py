"""The primitives of growing and walking decision trees."""
