"""Which of two forms a model prefers: minimal pairs and the wug test."""
