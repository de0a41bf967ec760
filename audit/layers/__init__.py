"""Are the layers chosen on dev special, and what do they add to the spelling?"""
