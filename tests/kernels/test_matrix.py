import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dglgcl_kernels import Pattern, new_floats, reusing_memory
from tests.support import close, leaves, randn, random_mask, same_values_and_gradients, seeds, sparse


@given(st.integers(1, 30), st.integers(1, 30), st.sampled_from([0, 0.2, 0.9]), seeds)
def test_rearrangements_match_dense(rows, columns, density, seed):
    a, b = (randn(rows, columns, seed=seed + i) * random_mask(rows, columns, density, seed + 2 + i) for i in range(2))
    matrix, some = sparse(a), torch.arange(rows).flip(0)[::2]
    close(matrix.transpose().to_dense(), a.T)
    close((matrix + sparse(b)).to_dense(), a + b)
    assert (matrix + sparse(b)).pattern.num_entries == ((a != 0) | (b != 0)).sum()
    close(matrix.select(matrix.values > 0).to_dense(), a.relu())
    close(matrix.take_rows(some).to_dense(), a[some])
    close(matrix.row_range(rows // 2, rows + 5).to_dense(), a[rows // 2 :])
    (ours,), (precise,) = leaves(a)
    same_values_and_gradients(sparse(ours).row_sums(), [ours], (precise * (a != 0)).sum(1), [precise])


def test_grouping_is_stable_when_threads_share_it():
    rows = torch.randint(50, (200_000,), generator=torch.Generator().manual_seed(0))
    pattern, positions = Pattern.from_pairs(rows, torch.arange(len(rows)), (50, len(rows)))
    assert torch.equal(positions.long(), rows.argsort(stable=True))
    assert torch.equal(pattern.indptr.diff().long(), rows.bincount())


@pytest.mark.parametrize(("indptr", "indices"), [([0, 1, 2], [0, 2]), ([0, 3, 2], [0, 1]), ([0, 1, 1], [0, 1])])
def test_check_refuses_broken_patterns(indptr, indices):
    with pytest.raises(ValueError, match=r"outside|offsets"):
        Pattern(torch.tensor(indptr).int(), torch.tensor(indices).int(), 2).check()


def test_memory_is_reused_only_after_its_last_view_is_gone():
    with reusing_memory():
        first = new_floats(2**20, device=torch.device("cpu"))
        address, view = first.data_ptr(), first[5:]
        del first
        second = new_floats(2**20, device=torch.device("cpu"))
        assert second.data_ptr() != address
        del view
        assert new_floats(2**20, device=torch.device("cpu")).data_ptr() == address
