"""What the notebooks need: the `%%cuda` magic, and the copy that a student works in."""
