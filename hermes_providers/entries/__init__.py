"""The built-in store: its two files, and the rules for changing them."""
