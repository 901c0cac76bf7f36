"""Following a function's Python: what it reads and calls, and its loops."""
