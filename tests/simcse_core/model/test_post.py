import numpy as np
import pytest
import torch
import toys
from scipy.stats import multivariate_normal

from simcse_core import Encoder, InputError, fit_flow, fit_whitening


def skewed(rows, seed):
    """Correlated, off centre, and bent."""
    x = np.random.default_rng(seed).normal(size=(rows, 6)) @ np.random.default_rng(0).normal(size=(6, 6)) + 3
    x[:, 0] += 0.3 * (x[:, 1] - 3) ** 2
    return x.astype(np.float32)


@pytest.mark.parametrize("seed", range(3))
def test_whitened_embeddings_have_zero_mean_and_unit_covariance(seed):
    x = skewed(500, seed)
    z = fit_whitening(x)(torch.tensor(x)).numpy()
    np.testing.assert_allclose(z.mean(0), 0, atol=1e-4)
    np.testing.assert_allclose(np.cov(z.T), np.eye(6), atol=1e-4)


def test_the_direction_that_layer_norm_empties_is_dropped(models):
    x = Encoder.load(models["bert"], pooler="mean").encode(toys.SENTENCES)
    z = fit_whitening(x)(torch.tensor(x)).numpy()
    np.testing.assert_allclose(np.cov(z.T), np.eye(31), atol=1e-3)


def test_whitening_needs_more_sentences_than_dimensions():
    with pytest.raises(InputError, match="more than 6"):
        fit_whitening(skewed(6, 0))


def test_the_flow_is_invertible_and_raises_held_out_likelihood():
    x, held_out = skewed(2000, 1), torch.tensor(skewed(500, 2))
    flow = fit_flow(x, steps=300)
    torch.testing.assert_close(flow.inverse(flow(held_out)), held_out, atol=1e-4, rtol=1e-4)
    unfitted = multivariate_normal(x.mean(0), np.diag(x.var(0, ddof=1))).logpdf(held_out).mean()  # where it starts
    assert flow.log_likelihood(held_out).mean() > unfitted + 1

    point = held_out[0]  # the change of variables, from the Jacobian itself
    volume = torch.autograd.functional.jacobian(flow, point).slogdet()[1].item()
    by_hand = multivariate_normal(np.zeros(6)).logpdf(flow(point)) + volume
    assert flow.log_likelihood(point).item() == pytest.approx(by_hand, abs=1e-3)


def test_a_flow_depends_on_its_seed_alone():
    x = skewed(100, 1)
    first, again, other = (fit_flow(x, 5, seed)(torch.tensor(x)) for seed in (0, 0, 1))
    assert torch.equal(first, again) and not torch.equal(first, other)
