# Ten iterations of k-means. `points` has a row of floats for each point, and its first `k` rows are
# the first centres.
centres = points[:k].copy()
for _ in range(10):
    # A squared distance is |c|^2 - 2 p.c + |p|^2, and the last term is the same for every centre.
    distances = (centres * centres).sum(axis=1) - 2 * points @ centres.T
    nearest = distances.argmin(axis=1)

    # With a column of ones and zeros for each cluster, one product sums every cluster's points.
    membership = (nearest[:, None] == np.arange(k)).astype(points.dtype)
    sizes = np.maximum(membership.sum(axis=0), 1)
    centres = membership.T @ points / sizes[:, None]
{"centres": centres, "nearest": nearest}
