"""Matrix products, filters and Monte Carlo estimates on a Kiln server, with NumPy arrays.

with kiln.Client() as server:
    c = server.matmul(a, b)
"""

from kiln.client import Client
from kiln.errors import ConnectionFailed, KilnError
from kiln.handles import Estimate, Job, Kept

__all__ = ["Client", "ConnectionFailed", "Estimate", "Job", "Kept", "KilnError"]
