"""All that depends on the kind of label. Start at `task`; `inference` chooses one."""
