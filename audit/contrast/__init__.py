"""Is this layer, position or model better than that one, and where is a curve's peak?"""
