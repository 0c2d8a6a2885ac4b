import numpy as np
import pytest
from scipy import stats

from leastcost.config.monitor import MonitorConfig
from leastcost.monitoring.breaches import judge, shortlist
from leastcost.monitoring.drift import feature_drift
from leastcost.monitoring.result import Finding
from leastcost.reference.means import Mean, RunningMeans
from leastcost.reference.profile import Feature, Profile, Reference


def test_means_in_pieces_equal_those_of_the_whole():
    values = np.random.default_rng(0).normal(3, 2, (100, 2))
    running = RunningMeans(2)
    for piece in (values[:7], values[:0], values[7:]):
        running.add(piece)
    assert [mean.value for mean in running.means()] == pytest.approx(values.mean(axis=0))
    assert [mean.variance for mean in running.means()] == pytest.approx(values.var(axis=0))


def test_uneven_weights_make_a_mean_less_sure():
    values = np.array([0.0, 1.0, 0.0, 1.0])
    assert Mean.of(values, np.full(4, 7.0)) == Mean(value=0.5, variance=0.25, rows=4)
    assert Mean.of(values, np.array([1.0, 1.0, 3.0, 3.0])).rows == pytest.approx(8**2 / 20)


def test_two_shares_of_equal_samples_get_the_chance_of_the_chi_squared_test():
    expected = stats.chi2_contingency([[30, 170], [50, 150]], correction=False).pvalue
    assert Mean.share(30, 200).chance_of_gap(Mean.share(50, 200)) == pytest.approx(expected)


@pytest.mark.parametrize(("rows", "reference_rows"), [(200, 20_000), (20_000, 200), (1000, 1000)])
def test_a_rare_share_is_not_called_changed_more_often_than_promised(rows, reference_rows):
    counts = np.random.default_rng(0).binomial([rows, reference_rows], 0.01, (3000, 2))
    chances = [Mean.share(a, rows).chance_of_gap(Mean.share(b, reference_rows)) for a, b in counts]
    assert np.mean(np.array(chances) < 0.01) <= 0.015


def test_drift_is_the_share_of_moved_rows_and_its_chance_that_of_the_g_test():
    feature = Feature(name="x", column="x", edges=[0, 1], shares=[0.5, 0.3, 0.2, 0])
    reference = Reference.model_construct(rows=1000, features=[feature])
    profile = Profile(rows=100, counts=[[30, 30, 40, 0]])
    (finding,) = feature_drift(reference, profile, 0.15, ())
    expected = stats.chi2_contingency([[500, 300, 200], [30, 30, 40]], lambda_="log-likelihood").pvalue
    assert (finding.found, finding.chance) == pytest.approx((0.2, expected))
    assert finding.material


def test_profiles_add_up():
    one = Profile(rows=3, counts=[[1, 2], [3, 0, 0]])
    assert Profile() + one + one + Profile() == Profile(rows=6, counts=[[2, 4], [6, 0, 0]])


def test_many_features_raise_the_bar_for_each_other_and_not_for_other_topics():
    def finding(topic, subject, chance=0.001, material=True):
        return Finding(topic=topic, subject=subject, expected=0, found=1, chance=chance, material=material)

    findings = [finding("drift", str(n)) for n in range(100)]
    findings += [finding("estimated_share", "rare"), finding("estimated_share", "slight", 0, material=False)]
    judged = judge(findings, MonitorConfig())
    assert [each.subject for each in judged if each.breach] == ["rare"]
    assert len(shortlist(judged)) == 12
