"""Any table becomes rows of numbers: a survey of what it holds, and then one encoder."""
