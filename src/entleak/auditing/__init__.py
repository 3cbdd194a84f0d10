"""All that only the audit and repair need. The six notebooks of the paper import none of it."""
