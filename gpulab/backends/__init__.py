"""The two places where a kernel runs, behind the one interface in `interface.py`."""
