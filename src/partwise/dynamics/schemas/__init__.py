"""Learn schemas from scenes, and ground them to predict what follows."""
