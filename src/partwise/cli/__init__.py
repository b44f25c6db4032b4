"""One file for each command. `declare` adds its arguments to a parser, and `run` calls the library and prints."""
