"""The host's time for one launch of a kernel with five arguments."""
