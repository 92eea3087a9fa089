# The indexes of the ten rows of `items` whose dot products with each row of `queries` are largest,
# best first. Kiln selects the first ten of a sort without sorting the rest.
np.argsort(-(queries @ items.T))[..., :10]
