# Harris's corner detector. `image` is a matrix of floats.
dx, dy = ndimage.sobel(image, axis=1), ndimage.sobel(image, axis=0)

# The structure tensor holds the products of the gradients, averaged around each pixel.
xx = ndimage.gaussian_filter(dx * dx, sigma=1.5)
xy = ndimage.gaussian_filter(dx * dy, sigma=1.5)
yy = ndimage.gaussian_filter(dy * dy, sigma=1.5)

# The response is large only where the image changes in two directions.
response = xx * yy - xy * xy - 0.05 * (xx + yy) ** 2
is_peak = response == ndimage.maximum_filter(response, size=5)
corners = is_peak & (response > 0.01 * response.max())
{"corners": corners, "count": corners.sum()}
