"""The root-and-pattern study: roots, stimuli, their prompts and the answers of a model."""
