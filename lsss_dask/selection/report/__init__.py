"""What a selection says of itself: its verdict, its table of sources, and its charts."""
