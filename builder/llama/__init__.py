"""llama.cpp, wrapped: a loaded model, its tokenizer, and a context that evaluates batches."""
