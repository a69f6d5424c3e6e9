"""The kinds of model that a source and a target are learnt with, and how they are blended."""
