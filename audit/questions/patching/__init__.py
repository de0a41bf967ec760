"""Judge the interventions that `wazn patch` stored. No model is run."""
