# Richardson-Lucy deconvolution. `image` was blurred by the point spread function `psf`, whose sum
# is 1. Both hold floats that are not negative, and they may be matrices or volumes.
flipped = np.flip(psf)
estimate = np.ones_like(image)
for _ in range(iterations):
    # The ratio of the image to the blurred estimate shows where the estimate lacks light.
    blurred = signal.fftconvolve(estimate, psf, mode="same")
    estimate *= signal.fftconvolve(image / (blurred + 1e-12), flipped, mode="same")
estimate
