"""Check claims about Arabic morphology inside language models."""
