"""The benchmark: what to install, what to time, and how to report it."""
