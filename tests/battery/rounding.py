"""Problems on which a careless use of float64 would give a wrong mean."""

import math

from tests.battery.problem import Problem

PROBLEMS = [
    Problem("the last digit of a huge integer", "integers(0, 2**53) % 6", 2.5),
    Problem("a third of very many integers", "integers(0, 3 * 2**50) % 3 == 0", 1 / 3),
    Problem(
        "a bearing that wraps around",
        "atan2(normal(2e-6, 1), -100)",
        2e-6 * (math.sqrt(2 * math.pi) - 0.01),
    ),
    Problem(
        "two nearly equal normals",
        "r = 1 - 2**-43; x = multivariate_normal([0, 0], [[1, r], [r, 1]])\n(x[0] - x[1])**2",
        2**-42,
    ),
]
