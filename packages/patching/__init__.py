"""What the builder and the audit of interventions share: the stored scores, and the eraser."""
