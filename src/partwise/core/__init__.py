"""What the parts exchange."""
