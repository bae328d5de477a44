"""What the contenders are asked to do, and how their answers are judged."""
