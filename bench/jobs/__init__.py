"""Everyday jobs for the CPU, each in NumPy's spelling and as hand-written parallel loops."""
