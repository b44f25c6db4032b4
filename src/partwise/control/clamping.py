class Clamping: pass
