"""NumPy formulas, matrix products, filters and Monte Carlo estimates on a Kiln server.

with kiln.Client() as server:
    c = server.matmul(a, b)
"""

from kiln.client import Client
from kiln.errors import ConnectionFailed, KilnError
from kiln.function import ServerFunction
from kiln.handles import Estimate, Job, Kept

__all__ = ["Client", "ConnectionFailed", "Estimate", "Job", "Kept", "KilnError", "ServerFunction"]
