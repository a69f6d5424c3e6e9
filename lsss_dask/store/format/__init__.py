"""What is stored, written down apart from the classes that jobs work with.

Every summary and description passes through these structs, in and out. A field that is added
needs a default that is right for what was stored without it. Any other change needs a new
`FORMAT`, and a step in `migration`.
"""

import msgspec

FORMAT = 2


class Stored(msgspec.Struct, forbid_unknown_fields=True):
    """An older version refuses a newer field, since without it a model might predict otherwise."""
