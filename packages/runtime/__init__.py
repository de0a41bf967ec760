"""What a command needs of its machine: the terminal, files, digests and versions."""
