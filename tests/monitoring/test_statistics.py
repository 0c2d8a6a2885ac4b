import numpy as np
import pytest
from scipy import stats

from leastcost.metrics.means import Mean, Moments
from leastcost.monitoring.findings.breaches import judge, shortlist
from leastcost.monitoring.result import Finding
from leastcost.reference.profile import Profile
from leastcost.reference.shifts import Shift


def test_means_in_pieces_equal_those_of_the_whole():
    values = np.random.default_rng(0).normal(3, 2, (100, 2))
    running = sum(map(Moments.of, (values[:7], values[:0], values[7:])), Moments())
    assert [mean.value for mean in running.means()] == pytest.approx(values.mean(axis=0))
    assert [mean.variance for mean in running.means()] == pytest.approx(values.var(axis=0))


def test_uneven_weights_make_a_mean_less_sure():
    values = np.array([0.0, 1.0, 0.0, 1.0])
    assert Mean.of(values, np.full(4, 7.0)) == Mean(value=0.5, variance=0.25, rows=4)
    assert Mean.of(values, np.array([1.0, 1.0, 3.0, 3.0])).rows == pytest.approx(8**2 / 20)


def test_two_shares_of_equal_samples_get_the_chance_of_the_chi_squared_test():
    expected = stats.chi2_contingency([[30, 170], [50, 150]], correction=False).pvalue
    assert Mean.share(30, 200).p_value_of_gap(Mean.share(50, 200)) == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "reference_rows"), [(200, 20_000), (20_000, 200), (1000, 1000)])
def test_a_rare_share_is_not_called_changed_more_often_than_promised(rows, reference_rows):
    counts = np.random.default_rng(0).binomial([rows, reference_rows], 0.01, (3000, 2))
    chances = [Mean.share(a, rows).p_value_of_gap(Mean.share(b, reference_rows)) for a, b in counts]
    assert np.mean(np.array(chances) < 0.01) <= 0.015


def test_a_broad_shift_is_the_share_of_moved_rows_and_its_chance_twice_that_of_the_g_test():
    shift = Shift(np.array([0.5, 0.3, 0.2, 0]), np.array([0.4, 0.33, 0.27, 0]), (1000, 200))
    expected = stats.chi2_contingency([[500, 300, 200], [80, 66, 54]], lambda_="log-likelihood").pvalue
    assert (shift.moved(), shift.p_value()) == pytest.approx((0.1, 2 * expected))


@pytest.mark.parametrize("rows", [(2000, 15), (2000, 200), (150, 20_000), (2000, 2000)])
@pytest.mark.parametrize("shares", [np.ones(50), 1 / np.arange(1, 256)])
def test_fine_bins_are_not_called_changed_more_often_than_promised(shares, rows):
    before, after = (np.random.default_rng(n).multinomial(n, shares / shares.sum(), 1000) / n for n in rows)
    p_values = [Shift(*pair, rows).p_value() for pair in zip(before, after[::-1], strict=True)]
    assert np.mean(np.array(p_values) < 0.02) <= 0.025


def test_noise_is_taken_out_of_many_bins_and_a_real_move_is_left():
    random, even = np.random.default_rng(0), np.full(200, 0.9 / 200)
    before = random.multinomial(2000, [0.1, 0, *even]) / 2000
    after = random.multinomial(2000, [0, 0.1, *even]) / 2000
    denoised = Shift(before, after, (2000, 2000)).without_noise()
    assert np.abs(after - before).sum() / 2 > 0.24
    assert np.abs(denoised - before).sum() / 2 == pytest.approx(0.1, abs=0.04)
    assert denoised.sum() == pytest.approx(1) and denoised.min() >= 0


def test_profiles_add_up():
    one = Profile(rows=3, counts=[[1, 2], [3, 0, 0]])
    assert Profile() + one + one + Profile() == Profile(rows=6, counts=[[2, 4], [6, 0, 0]])


def test_many_features_raise_the_bar_for_each_other_and_not_for_other_topics():
    def finding(topic, subject, chance=0.001, material=True):
        return Finding(topic=topic, subject=subject, expected=0, found=1, chance=chance, material=material)

    findings = [finding("drift", str(n)) for n in range(100)]
    findings += [finding("estimated_share", "rare"), finding("estimated_share", "slight", 0, material=False)]
    judged = judge(findings, 0.02)
    assert [each.subject for each in judged if each.breach] == ["rare"]
    assert len(shortlist(judged)) == 12
