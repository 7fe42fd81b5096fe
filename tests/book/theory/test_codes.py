import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ratiolearn.book.theory import JointTable
from ratiolearn.book.theory.codes import all_codes, critic_basis, encoded, misfit


def test_the_codes_are_counted_by_the_bell_numbers():
    assert [len(set(all_codes(n))) for n in range(1, 7)] == [1, 2, 5, 15, 52, 203]


@given(st.sampled_from(all_codes(4)), st.sampled_from(all_codes(3)), st.integers(0, 99))
def test_encoding_adds_up_the_cells_of_each_pair_of_labels(code_x, code_u, seed):
    table = JointTable.random(4, 3, seed)
    labels = encoded(table, code_x, code_u)
    expected = torch.zeros_like(labels.joint)
    for i, row in enumerate(code_x):
        for j, column in enumerate(code_u):
            expected[row, column] += table.joint[i, j]
    torch.testing.assert_close(labels.joint, expected)
    spread = labels.log_ratio[list(code_x)][:, list(code_u)]
    assert misfit(spread, critic_basis(code_x, code_u)) < 1e-12


def test_misfit_is_the_distance_to_the_span_of_overlapping_bases():
    rows, columns = critic_basis((0, 1), (0, 0)), critic_basis((0, 0), (0, 1))
    assert misfit(torch.eye(2, dtype=torch.float64), rows, columns) == pytest.approx(1)


def test_bad_sizes_are_refused():
    with pytest.raises(ValueError, match="do not match"):
        encoded(JointTable.random(3, 3, 0), (0, 1), (0, 1, 2))
    with pytest.raises(ValueError, match="n_symbols"):
        all_codes(0)
