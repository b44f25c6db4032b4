"""Episodes, and one reader for each format."""
