"""The `auto` rule: candidates, their trials on the target, and the choice. See docs/auto.md."""
