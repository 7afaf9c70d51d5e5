"""Marks submitted notebooks with the checks of the originals."""
