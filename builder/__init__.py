"""From a recipe to a bundle: datasets, prompts, models and capture."""
