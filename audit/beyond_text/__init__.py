"""What does the model add to the text? Baselines with no model, and conditional probes."""
