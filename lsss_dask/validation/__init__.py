"""The one validation loop, and the estimates that come from it. Start at `loop`."""
