"""The program's arithmetic on text that holds only whole numbers."""

import numpy as np
import pytest

from program import assert_same, evaluate, run

LARGE = "3000000000,4000000000"
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


def compute(expression, text, *flags):
    return evaluate(expression, "A=-", *flags, stdin=text)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    ("expression", "text", "expected"),
    [
        ("sqrt((A*A).sum())", LARGE, 5e9),
        ("(A**2).mean()", LARGE, 12.5e18),
        ("A @ A.T", LARGE, [[25e18]]),
        ("A.prod() / 2", LARGE, 6e18),
        ("A * A > 0", LARGE, [[True, True]]),
        ("argmax(A * A)", LARGE, 1),
        ("A.cumprod(1)", LARGE, [[3e9, 12e18]]),
        ("stencil(lambda u: sqrt(u[0, 1] ** 2), A, boundary='pad')", LARGE, [[4e9, 0]]),
        ("sweep(lambda a, b, c: a * c, A, axis=1)[0, 1]", f"{2**32},1,{2**32}", 2.0**64),
        ("iterate(7, lambda x: x * x, A)", "2", [[2.0**128]]),
        ("2 ** A", "64,1", [[2.0**64, 2]]),
        ("2 ** (-A)", "2,4", [[0.25, 0.0625]]),
        ("A ** -1", "2,4", [[0.5, 0.25]]),
        ("1 - A", str(2**63 + 1), [[-(2.0**63)]]),
    ],
)
def test_what_integers_cannot_hold_is_done_in_floats(device, expression, text, expected):
    result, said = compute(expression, text, "--device", device)
    np.testing.assert_allclose(result, np.array(expected), rtol=1e-15, strict=True)
    assert "done in float64" in said


@pytest.mark.parametrize(
    ("expression", "text", "expected"),
    [
        ("A + 1", str(2**63 - 2), [[2**63 - 1]]),
        ("(A - A[0, 0]) / 2", f"{2**60},{2**60 + 1}", [[0, 0.5]]),
        ("(A + 1) ** 2 - A * A", LARGE, [[6_000_000_001, 8_000_000_001]]),
        ("where(A < 5, A ** 20, 0)", "3,1000", [[3**20, 0]]),
        ("iterate(50, lambda x: x * x % 1000000007, A)", "3", [[pow(3, 2**50, 1000000007)]]),
        ("A[0][A[0] - 1].cumsum()", "2,1", [1, 3]),
    ],
)
def test_what_integers_can_hold_is_exact(expression, text, expected):
    result, said = compute(expression, text)
    assert_same(result, np.array(expected))
    assert said == ""


@pytest.mark.parametrize("expression", ["A * A % 7", "(A * A)[0][A[0] // 4000000000]"])
def test_floats_do_not_stand_in_for_remainders_or_indices(expression):
    assert "--dtype float64" in run("eval", expression, "A=-", stdin=LARGE, status=1).stderr


def test_integers_wrap_when_they_are_asked_for():
    a = np.array([[3_000_000_000, 4_000_000_000]])
    result, said = compute("A * A", LARGE, "--dtype", "int64")
    assert_same(result, a * a)
    assert said == ""
    result, said = compute("A * A >> 3", LARGE)
    assert_same(result, a * a >> 3)
    assert "wrapped" in said
