import os

import pytest
from hypothesis import HealthCheck, settings

# Tests run side by side, and a BLAS thread that waits for a busy core spins: a matmul then takes
# ten times as long. This has to come before numpy loads, and the tests' own processes inherit it.
for variable in ("OPENBLAS_NUM", "OMP_NUM", "MKL_NUM", "VECLIB_MAXIMUM"):
    os.environ.setdefault(f"{variable}_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=2000)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def no_calibration(tmp_path_factory):
    """Tests neither read nor write the user's own `host` machine."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TILELAB_HOME", str(tmp_path_factory.mktemp("home")))
        yield
