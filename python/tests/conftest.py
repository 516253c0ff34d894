import os

from hypothesis import HealthCheck, settings

# JAX would otherwise take most of a GPU's memory from PyTorch and CuPy.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("quick", max_examples=60, derandomize=True, **quiet)
settings.register_profile("thorough", max_examples=1500, **quiet)
settings.load_profile("quick")
