"""From the text that a user wrote to what both back ends need: one source and its types."""
