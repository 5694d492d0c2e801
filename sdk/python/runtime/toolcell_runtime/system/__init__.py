"""What a process would get from its operating system, as far as a sandbox can give it."""
