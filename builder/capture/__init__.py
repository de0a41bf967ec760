"""Read hidden states out of llama.cpp."""
