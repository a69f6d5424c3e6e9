"""Tables: their layout, what their cells mean, and the numbers that they become."""
