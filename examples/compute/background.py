# Finds what moves in a video, one `frame` at a time. `background` is a kept array of floats, and
# store={"background": NAME} replaces it with the new average, so it never leaves the daemon.
difference = frame - background
moving = abs(difference) > threshold

# The background follows slow changes of light, but does not learn what is moving.
background = np.where(moving, background, background + rate * difference)
{"background": background, "moving": moving}
