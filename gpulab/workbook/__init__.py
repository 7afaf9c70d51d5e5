"""What the notebooks need: the `%%cuda` magic, exercises, widgets, editions and grading."""
