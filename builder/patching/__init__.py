"""`wazn patch`: change a model's states during its forward pass, and store what it predicts."""
