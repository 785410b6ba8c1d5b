"""An element among the others: what it faces, and what it touches."""
