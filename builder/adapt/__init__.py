"""The LoRA pilot: freeze a plan, and train its conditions. Only training needs torch."""
