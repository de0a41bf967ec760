"""Arabic roots and patterns, and the real words of the CAMeL morphology database."""
