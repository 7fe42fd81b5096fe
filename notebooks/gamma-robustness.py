# %% [markdown]
# # Why the γ-cross entropy resists outliers
#
# On clean data, every objective of {doc}`density-ratios` finds the same log ratio. Now let a
# sensor fail from time to time, so that some of the pairs are nonsense. A fit by logistic
# regression can lose most of the dependence between $x$ and $u$ to a few such pairs, while a fit
# by the $\gamma$-cross entropy barely moves. Why?
#
# This chapter answers for *rare* outliers. You will see
#
# - how far one outlier moves a fit, as a formula that serves three objectives;
# - why logistic regression and Donsker-Varadhan suffer more the further out an outlier lies;
# - why the $\gamma$-cross entropy suffers less, and what it pays for that on clean data.
#
# {doc}`heavy-contamination` then lets outliers be common, and {doc}`gamma-limits` shows where the
# protection ends and {ref}`how to choose γ <choosing-gamma>`. We follow section 4.3 of
# {cite:t}`sasaki2022representation`, called J. S is the supplement to {cite:t}`sasaki2020robust`.
# The symbols are collected in {doc}`../notation`.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # unused: the exact sums are too small to gain from a GPU
n_x = 5
n_u = 4
n_pairs = 1_000_000
n_repeats = 500

# %% tags=["hide-input"]
import math
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.ticker import PercentFormatter

from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.movable import Curve, MovableFigure, Panel, Slider, glue_movable
from ratiolearn.book.plots import COLOURS, LABELS, TEXT_WIDTH, use_book_style
from ratiolearn.book.theory import JointTable, Verdict, check_claim, minimise
from ratiolearn.book.theory.contamination import contaminate, outliers_in_u, point_mass
from ratiolearn.book.theory.influence import measure_influence
from ratiolearn.book.theory.quadrature import GaussianPairs, normal_weights, point_weights
from ratiolearn.book.theory.resampling import refit_samples
from ratiolearn.book.theory.robustness import (
    gamma_covariance,
    imbalances,
    mean_outer,
    sandwich,
    weight,
)
from ratiolearn.ratios.objectives import donsker_varadhan, gamma_cross_entropy

use_book_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## Two ways to spoil a pair
#
# Suppose that a share $\varepsilon$ of the pairs are outliers, drawn from a distribution $\delta$
# that we do not know. Instead of the clean distribution $p$ we see the **contaminated** one,
#
# $$
# \bar p(x, u) = (1 - \varepsilon)\,p(x, u) + \varepsilon\,\delta(x, u).
# $$ (contaminated-pairs)
#
# In **model 1** only $u$ is spoiled, as when a good picture gets a wrong caption, so that
# $\delta(x, u) = p(x)\,\delta(u \mid x)$. In **model 2** both halves can be spoiled, and $\delta$
# is any distribution. Either way we make shuffled pairs from the data that we have, so **outliers
# enter both classes**. Much of what follows comes from that.
#
# Our running example is the pair of correlated standard normal variables from
# {doc}`density-ratios`. The critic has four parameters,
#
# $$
# r_\theta(x, u) = \theta_1\,xu + \theta_2\,x^2 + \theta_3\,u^2 + \theta_4,
# $$ (quadratic-critic)
#
# and equals the log ratio $L$ at a value $\theta^*$, called `truth` in the code. Only $\theta_1$
# links $x$ to $u$, so we report its relative error as the **bias**: at $-100\%$ the fit sees no
# dependence at all. A fine grid turns the distribution into a table, so there is no sampling
# error, and `features` holds the four terms $xu$, $x^2$, $u^2$ and $1$ for each cell.
#
# The first outliers come from a sensor that sometimes sticks at one value of $u$, whatever $x$ is.
# Throughout, $\gamma = 0$ stands for logistic regression.

# %%
rho, stuck_value, stuck_share = 0.7, 6, 0.05
pairs = GaussianPairs.on_grid(rho, step=0.5, reach=12, x_step=0.05)
truth = pairs.truth


def fit(table, gamma, grid=pairs):
    return minimise(
        lambda t: table.loss(gamma_cross_entropy, grid.features @ t, gamma=gamma), truth
    )


def stuck_at(value):
    return outliers_in_u(pairs.table, point_weights(pairs.u, value))


spoiled = contaminate(pairs.table, stuck_at(stuck_value), stuck_share)
bias = {gamma: (fit(spoiled, gamma)[0] / truth[0] - 1).item() for gamma in (0, 1)}
print(f"bias: {bias[0]:.1%} for logistic regression, {bias[1]:.1%} for γ = 1")
assert bias[0] < -0.5 < -0.05 < bias[1] < 0

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 4, figsize=(TEXT_WIDTH, 2.6), sharex=True, sharey=True)
clean_points = rng.multivariate_normal([0, 0], [[1, rho], [rho, 1]], 500, method="cholesky")
is_outlier, order = np.arange(500) < 50, rng.permutation(500)
in_u, in_both = clean_points.copy(), clean_points.copy()
in_u[is_outlier, 1] = stuck_value
in_both[is_outlier] = rng.normal([4, -4], 0.3, (50, 2))
for model, (x, u) in enumerate([in_u.T, in_both.T]):
    for column, (kind, rows) in enumerate([("true", slice(None)), ("shuffled", order)]):
        axis, marked = axes[2 * model + column], is_outlier[rows] | (is_outlier & (model == 1))
        axis.plot(x[~marked], u[rows][~marked], ".", ms=2.5, color=COLOURS["baseline"])
        axis.plot(x[marked], u[rows][marked], "x", ms=3.5, mew=0.7, color=COLOURS["truth"])
        axis.set(title=f"model {model + 1}, {kind}", xlabel="$x$", xlim=(-5.5, 5.5))
axes[0].set(ylabel="$u$", ylim=(-5.5, 7))
glue_figure("contamination_models", figure)
glue_numbers(rho=rho, stuck_value=stuck_value, stuck_share=stuck_share)
glue_numbers(logistic_loss=-bias[0], gamma_loss=-bias[1])

# %% [markdown]
# ```{glue:figure} contamination_models
# :name: fig-contamination-models
# :alt: Four scatter plots of true and shuffled pairs, with outliers marked by crosses
#
# Shuffling carries outliers (crosses) into the second class. In model 1 a stuck sensor looks the
# same in both classes, so no critic can classify those pairs. In model 2 each outlier is torn in
# two, and each half finds a clean partner. The correlation $\rho$ is {glue:text}`rho:.1f`.
# ```
#
# With {glue:text}`stuck_share:.0%` of the $u$ stuck at {glue:text}`stuck_value:d`, logistic
# regression loses {glue:text}`logistic_loss:.0%` of $\theta_1$, and $\gamma = 1$ loses
# {glue:text}`gamma_loss:.1%`. The true critic is sure that such a pair is shuffled, and half of the
# time it is wrong. Logistic regression would rather flatten the whole critic than pay for that.
#
# ## The influence of one outlier
#
# Put all the outliers at one place, and let their share shrink. The rate at which they move the
# fitted parameters $\theta_\varepsilon$ is the **influence function** of that place,
#
# $$
# \operatorname{IF} = \lim_{\varepsilon \to 0} \frac{\theta^* - \theta_\varepsilon}{\varepsilon}.
# $$ (influence-function)
#
# So one bad pair among $T$ moves the fit by about $-\operatorname{IF} / T$. We keep J's sign; most
# texts subtract the other way round. We would like the influence to be **bounded** over all
# places, which statisticians call *B-robust*. Better still, it may be **redescending**, which
# means that it tends to zero as the outlier moves away.
#
# Think of a fit as a tug of war. True pairs pull their logits up, shuffled pairs pull theirs
# down, and the parameters rest where the two balance. Write $g = \nabla_\theta r$ for the
# direction in which a pair's logit rises, which for our critic is $(xu, x^2, u^2, 1)$. For each
# of our three objectives, setting the gradient to zero gives
#
# $$
# \E_+ \big[\omega(r)\,g\big] = \E_- \big[e^r\,\omega(r)\,g\big].
# $$ (weighted-matching)
#
# We call $\alpha_+ = \omega(r)\,g$ the **pull** of a true pair, and $\alpha_- = e^r \alpha_+$ that
# of a shuffled pair. The objectives differ only in the **weight** $\omega$. In the table, $\sigma$
# is the logistic function, and $A(r) = \sigma((1 + \gamma) r)^{\gamma / (1 + \gamma)}$ is the
# **score** between zero and one that the $\gamma$-cross entropy {eq}`gamma-objective` gives a
# true pair.
#
# | Objective | Weight $\omega(r)$ | For a true pair that looks absurd, $r \to -\infty$ |
# |---|---|---|
# | Donsker-Varadhan, with $r$ shifted so that $\E_- e^r = 1$ | $1$ | $1$ |
# | Logistic | $\sigma(-r)$ | $1$ |
# | $\gamma$-cross entropy | $A(r)\,\sigma(-(1 + \gamma)\,r)$ | $e^{\gamma r} \to 0$ |
#
# An outlier adds its pull to one side, and the fit gives way until the balance is restored. How
# far it gives way depends on how stiffly the clean pairs hold it.
#
# ```{prf:theorem} Influence functions
# :label: thm-influence
#
# Let $r = L$ at $\theta^*$. Define the **stiffness** $V = \E_+[\omega\,g g^\top]$, or for
# Donsker-Varadhan the covariance of $g$ over true pairs, and suppose that it is invertible. Write
# $\E_x$ and $\E_u$ for means over the clean $p(x)$ and $p(u)$. Then an outlier at $\bar u$ in
# model 1, or at $(\bar x, \bar u)$ in model 2, has the influence
#
# $$
# \begin{aligned}
# \operatorname{IF}(\bar u) &= -V^{-1}\, \E_x \big[\alpha_+(x, \bar u) - \alpha_-(x, \bar u)\big],\\
# \operatorname{IF}(\bar x, \bar u) &= -V^{-1} \big[\alpha_+(\bar x, \bar u) + \E_- \alpha_- \\
# &\qquad\qquad - \E_x \alpha_-(x, \bar u) - \E_u \alpha_-(\bar x, u) \big].
# \end{aligned}
# $$
# ```
#
# **Proof sketch.** Differentiate the imbalance $\E_+ \alpha_+ - \E_- \alpha_-$. At $r = L$ the two
# sides cancel pair by pair, so when $\theta$ moves, only the change of the factor $e^r$ counts,
# and the imbalance changes at the rate $-V$. When $\varepsilon$ moves, it changes at the rate of
# the bracket. In model 2 the outlier enters once as a true pair, and each of its halves enters
# among the shuffled pairs, as in {numref}`fig-contamination-models`. It displaces clean pairs once
# on the first side and twice on the second, which leaves $\E_- \alpha_-$. In model 1 it enters
# once on each side, with a clean $x$. The two changes must cancel. For Donsker-Varadhan, keeping
# $\E_- e^r$ at one subtracts the mean from $g$. ∎
#
# The formula for model 1 takes a few lines. In them `weight` is $\omega$, and we use the identity
# $e^r \omega(r) = \omega(-r)$, which holds for every $\gamma$. To check the result,
# `measure_influence` adds a trace of outliers, minimises the package's objective again, and divides
# the change by their share.


# %%
def stuck_influence(gamma, grid=pairs):
    """The influence on θ₁ of a sensor that sticks at each u of the grid."""
    L, g = grid.features @ truth, grid.features
    true_pull, shuffled_pull = weight(L, gamma)[..., None] * g, weight(-L, gamma)[..., None] * g
    V = torch.einsum("xu,xuf,xug->fg", grid.table.joint, true_pull, g)
    imbalance = torch.einsum("x,xuf->uf", grid.table.marginal_x, true_pull - shuffled_pull)
    return -(imbalance @ V.inverse())[:, 0]


predicted = stuck_influence(gamma=1)[pairs.u == 3].item()
measured = measure_influence(partial(fit, gamma=1), pairs.table, stuck_at(3))[0].item()
print(f"stuck at 3, with γ = 1: the formula gives {predicted:.4f} and a refit {measured:.4f}")
assert abs(predicted - measured) < 1e-5

# %% [markdown]
# ## Why Donsker-Varadhan is not robust
#
# Donsker-Varadhan training is maximum likelihood, by {eq}`dv-identity`, and maximum likelihood
# makes the model account for every sample. With a weight of one, {eq}`weighted-matching` says
# that the mean of $g$ over true pairs must equal its mean under the model. A mean follows a single
# wild value as far as that value goes.
#
# One might hope that the outlier's two appearances cancel, since it pulls up as a true pair and
# down as a shuffled one. They do not, because the shuffled side is weighted by $e^r$, and
# $p(x)\,e^{L(x, \bar u)} = p(x \mid \bar u)$. Putting that into {prf:ref}`thm-influence` gives
# the following.
#
# ```{prf:corollary} The influence on Donsker-Varadhan
# :label: cor-dv-influence
#
# In model 1, the influence compares the partners that $\bar u$ *should* have with those it has:
#
# $$
# \operatorname{IF}(\bar u) = V^{-1} \sum_x \big(p(x \mid \bar u) - p(x)\big)\,g(x, \bar u).
# $$
#
# It is unbounded whenever this sum is. For our normal pairs, the entries of the sum for $xu$,
# $x^2$ and $u^2$ are $\rho\,\bar u^2$, $\rho^2 (\bar u^2 - 1)$ and $0$.
# ```
#
# **Proof sketch.** For the example, a partner of $\bar u$ has mean $\rho \bar u$ and variance
# $1 - \rho^2$, while a random $x$ has mean zero and variance one. ∎
#
# Doubling the outlier's distance should therefore make its influence four times as large. We leave
# out $\theta_4$, since a constant has no effect on this objective.

# %%
three, places = pairs.features[..., :3], (3, 6, 12)
centred = three - torch.einsum("xu,xuf->f", pairs.table.joint, three)
V = mean_outer(pairs.table.joint, centred, centred)


def fit_dv(table, features=three):
    return minimise(lambda theta: table.loss(donsker_varadhan, features @ theta), truth[:3])


def dv_influence(u):
    """The corollary's influence on θ₁."""
    return torch.linalg.solve(V, V.new_tensor([rho * u**2, rho**2 * (u**2 - 1), 0]))[0].item()


on_dv = [measure_influence(fit_dv, pairs.table, stuck_at(u), step=1e-8)[0].item() for u in places]
for u, size in zip(places, on_dv, strict=True):
    print(f"stuck at {u:2}: the formula gives {dv_influence(u):5.1f}, a refit {size:5.1f}")
    assert abs(size / dv_influence(u) - 1) < 1e-4

# %% [markdown]
# Logistic regression is no better off. It forgives a pair that it classifies *correctly*, but an
# absurd true pair is classified wrongly and keeps a weight of one. The check measures the power of
# the distance at which each influence grows, and its error is how far that is from two.

# %% tags=["hide-input"] tolerance=0.05
sizes = {"dv": on_dv}
for name, refit in [("logistic", partial(fit, gamma=0)), ("gamma", partial(fit, gamma=1))]:
    vectors = [measure_influence(refit, pairs.table, stuck_at(u), step=1e-8) for u in places]
    sizes[name] = [abs(vector[0].item()) for vector in vectors]
growth = {name: math.log2(row[2] / row[1]) for name, row in sizes.items()}

check_claim(
    "unbounded-influence",
    place="J section 4.3.1",
    statement="One outlier can have unbounded influence on logistic regression and on "
    "Donsker-Varadhan.",
    verdict=Verdict.HOLDS,
    finding="For Gaussian pairs the influence grows as the square of the outlier's distance.",
    error=np.max([abs(growth["logistic"] - 2), abs(growth["dv"] - 2)]),
    tolerance=0.1,
    control="the order of growth for γ = 1",
    control_error=abs(growth["gamma"] - 2),
)

# %% [markdown]
# The square belongs to our critic, but the argument needs only a gradient that keeps growing with
# the input. A network with unbounded activations, such as ReLU, usually has one. Model 2 is no
# kinder: there the outlier's own gradient $g(\bar x, \bar u)$ enters the influence at full weight.
#
# ## Why γ lets go
#
# The $\gamma$-cross entropy has the same growing gradient, but multiplies it by a weight that falls
# exponentially as the critic becomes sure. The product $A(r)\,A(-r)$ measures the critic's doubt:
# it is largest at $r = 0$, and falls like $e^{-\gamma |r|}$ on both sides.
#
# ```{prf:corollary} Bounded influence
# :label: cor-bounded-influence
#
# Under the assumptions of {prf:ref}`thm-influence`, if $A(r)\,A(-r)\,\|g\|$ is bounded over all
# pairs, then the influence on the $\gamma$-cross entropy is bounded in both models. If that product
# also tends to zero at each $x$ as $\|u\| \to \infty$, the influence redescends in model 1.
# ```
#
# **Proof sketch.** Neither pull is longer than that product, and each bracket of the theorem holds
# at most four pulls or means of pulls. In model 1 every term is taken at $\bar u$, so the bracket
# tends to zero by dominated convergence. ∎

# %% tags=["remove-cell"]
gammas = [0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 5]
fine = GaussianPairs.on_grid(rho, step=0.125, reach=12, x_step=0.1)
right, r = fine.u >= 0, torch.linspace(-10, 5, 121, dtype=torch.float64)
weights = torch.stack([weight(r, gamma) for gamma in gammas])
curves = torch.stack([stuck_influence(gamma, fine)[right].abs() for gamma in gammas])
peaks, worst = curves.amax(1), fine.u[right][curves.argmax(1)]
assert (peaks.diff() < 0).all()
assert (worst.diff() < 0).all()


def three_curves(x, dv, by_gamma):
    return [
        Curve(LABELS["dv"], x, dv, COLOURS["dv"], ":"),
        Curve(LABELS["logistic"], x, by_gamma[0], COLOURS["logistic"], "--"),
        Curve(LABELS["gamma"], x, by_gamma, COLOURS["gamma"]),
    ]


weight_curves = three_curves(r, torch.ones_like(r), weights)
influence_curves = three_curves(
    fine.u[right], np.abs([dv_influence(u) for u in fine.u[right]]), curves
)
movable = MovableFigure(
    [Slider("γ", [f"{gamma:g}" for gamma in gammas], start=gammas.index(0.2))],
    [
        Panel(weight_curves, "logit r of a true pair", "weight ω", (-10, 5), (-0.02, 1.05)),
        Panel(influence_curves, "stuck value ū", "size of the influence on θ₁", (0, 12), (-1, 40)),
    ],
    [
        f"The worst stuck value shown is {place:.1f}, and its influence is {peak:.1f}."
        for place, peak in zip(worst, peaks, strict=True)
    ],
)
glue_movable("influence_model_1", movable)

# %% [markdown]
# ```{glue:figure} influence_model_1
# :name: fig-influence-model-1
# :alt: The weight of γ vanishes at both ends, and its influence rises and then returns to zero
#
# The further out a sensor sticks, the more it harms logistic regression and Donsker-Varadhan,
# whose weights stay at one for absurd pairs. For $\gamma > 0$ the weight dies away, and the worst
# outlier is a moderate one. Raising $\gamma$ from zero brings that peak down and closer to the
# data, and narrows the band of logits that have any weight.
# ```
#
# ```{glue} influence_model_1_sliders
# ```
#
# Our critic does not meet the first condition of the corollary, which matters in model 2, as
# {doc}`gamma-limits` will show. In model 1 its influence redescends all the same. The error below
# is the influence of the furthest of our three stuck values, divided by that of the nearest.

# %% tags=["hide-input"] tolerance=0.05
check_claim(
    "redescending-influence",
    place="J Corollary 7 and S Proposition 2",
    statement="When only one of $x$ and $u$ is contaminated, the influence on the γ-cross entropy "
    "tends to zero as the outlier moves away.",
    verdict=Verdict.HOLDS,
    finding="For Gaussian pairs it does so even though the weighted gradient is not bounded over "
    "all pairs, as J eq 36 asks.",
    error=sizes["gamma"][2] / sizes["gamma"][0],
    tolerance=1e-3,
    control="far over near influence for logistic regression",
    control_error=sizes["logistic"][2] / sizes["logistic"][0],
)

# %% [markdown]
# ## What γ costs
#
# The weight cannot tell an outlier from a clean pair that the critic is sure about, so it ignores
# both. A fit that listens to fewer pairs is noisier. To see by how much, note that chance upsets
# the balance just as outliers do. With $T$ true pairs and $T$ independent shuffled ones, each mean
# pull has an error whose covariance is $1/T$ times that of one pull. Dividing by the stiffness
# gives the covariance of the fit $\hat\theta$, in what is known as the *sandwich formula*:
#
# $$
# T \operatorname{Cov}(\hat\theta) \to
# V^{-1} \big(\operatorname{Cov}_+ \alpha_+ + \operatorname{Cov}_- \alpha_-\big)\, V^{-1}.
# $$ (sandwich-variance)

# %%
L, g = pairs.features @ truth, pairs.features
variances = {
    gamma: gamma_covariance(pairs.table, L, g, gamma)[0, 0].item()
    for gamma in (0, 0.25, 0.5, 1, 2, 3, 5, 7, 10)
}
dv_variance = sandwich(pairs.table, g, true=g, shuffled=L.exp()[..., None] * g)[0, 0].item()
for gamma in (0, 1, 2, 5):
    print(f"γ = {gamma}: T times the variance of θ₁ is {variances[gamma]:.1f}")
print(f"Donsker-Varadhan: {dv_variance:.1f}")
assert (np.diff(list(variances.values())) > 0).all()
assert dv_variance > variances[0]

# %% [markdown]
# Here Donsker-Varadhan is noisier than logistic regression too, because a few shuffled pairs with
# a large $e^r$ dominate its mean. Its appeal is for critics that *cannot* equal $L$, a case that
# {doc}`fitting-the-critic` tries. To check the formula, we draw many data sets, fit each, and take
# the variance. The error is the logarithm of its ratio to the formula.

# %% tags=["hide-input"]
coarse = GaussianPairs.on_grid(rho, step=0.4, reach=4.8)


def variance(gamma):
    return gamma_covariance(coarse.table, coarse.features @ truth, coarse.features, gamma)[0, 0]


def simulated_variance(gamma):
    def loss(theta, true, shuffled):
        r = coarse.features @ theta
        return gamma_cross_entropy(r, r, gamma, positive_weights=true, negative_weights=shuffled)

    start = fit(coarse.table, gamma, coarse)
    fits = refit_samples(loss, start, coarse.table, n_pairs=n_pairs, n_repeats=n_repeats, seed=rng)
    return n_pairs * fits[:, 0].var().item()


simulated = {gamma: simulated_variance(gamma) for gamma in (0, 1, 3)}
check_claim(
    "gamma-efficiency",
    place="J section 4.1",
    statement="A larger γ may need more clean data to reach the same precision.",
    verdict=Verdict.HOLDS,
    finding="For Gaussian pairs the variance rises with γ, as the sandwich formula predicts.",
    error=np.max([abs(math.log(v / variance(gamma))) for gamma, v in simulated.items()]),
    tolerance=round(5.5 * math.sqrt(2 / n_repeats), 2),  # five and a half standard errors
    control="γ = 3 against the variance of logistic regression",
    control_error=abs(math.log(simulated[3] / variance(0))),
)

# %% [markdown]
# The narrow band of weights has a second cost, at the start of training. An untrained critic's
# logits need not lie near zero, and a pair outside the band gives almost no gradient. To picture
# this, let the logits of both classes be normal with unit variance, and count the pairs whose
# weight is at least a twentieth of the greatest possible.

# %% tags=["remove-cell"]
logits, off_centre = torch.linspace(-12, 12, 9601, dtype=torch.float64), 3


def share_pulling(gamma, centre):
    weights = weight(logits, gamma)
    pulling = (weights > weights.max() / 20).double()
    return (normal_weights(logits, centre) @ (pulling + pulling.flip(0))).item() / 2


figure, axes = plt.subplots(1, 2, sharex=True)
relative = {gamma: value / variances[0] for gamma, value in variances.items()}
axes[0].semilogy(list(relative), list(relative.values()), color=COLOURS["gamma"], label="formula")
values = np.array(list(simulated.values())) / variances[0]
spread = 2 * math.sqrt(2 / n_repeats) * values
axes[0].errorbar(list(simulated), values, spread, fmt="ko", ms=3.5, label="simulation")
axes[0].axhline(dv_variance / variances[0], color=COLOURS["dv"], lw=1.2, label=LABELS["dv"])
axes[0].set(xlabel="γ", ylabel=r"variance of $\theta_1$, relative to logistic")
axes[0].set_yticks([1, 2, 5, 10, 20], labels=["1", "2", "5", "10", "20"])
axes[0].legend(loc="upper left")
sweep = np.linspace(0, 10, 81)
for centre, dashes in [(0, "-"), (off_centre, "--")]:
    values = [share_pulling(gamma, centre) for gamma in sweep]
    axes[1].plot(sweep, values, dashes, color=COLOURS["gamma"], label=f"logits centred on {centre}")
axes[1].set(xlabel="γ", ylabel="pairs that pull on an untrained critic", ylim=(0, 1.02))
axes[1].yaxis.set_major_formatter(PercentFormatter(1))
axes[1].legend()
glue_figure("cost", figure)
glue_numbers(cost_1=relative[1], cost_10=relative[10], n_repeats=n_repeats)
glue_numbers(off_centre=off_centre, pulling_10=share_pulling(10, off_centre))

# %% [markdown]
# ```{glue:figure} cost
# :name: fig-cost
# :alt: Variance rises with γ, and the share of pairs that give a gradient falls
#
# A large $\gamma$ listens to few pairs. That raises the variance on clean data (left; bars are two
# standard errors over {glue:text}`n_repeats:,d` data sets), and can leave a badly centred critic
# with almost nothing to learn from (right).
# ```
#
# At $\gamma = 1$ we need {glue:text}`cost_1:.1f` times as many clean pairs as logistic regression
# does, which is cheap insurance. At $\gamma = 10$ we need {glue:text}`cost_10:.0f` times as many,
# and if the first logits are off centre by {glue:text}`off_centre:d`, only
# {glue:text}`pulling_10:.1%` of the pairs pull.
#
# ## Summary
#
# - A fit is a balance of pulls, and an outlier's influence is its net pull over the stiffness.
# - Logistic regression and Donsker-Varadhan give full weight to an absurd true pair, so its
#   influence grows as the critic's gradient does.
# - The $\gamma$-cross entropy gives a vanishing weight to pairs that the critic is sure about,
#   rightly or wrongly. When only $u$ is spoiled, a far outlier has almost no influence.
# - The price is a larger variance, and little gradient for a badly centred critic.
#
# <span id="claim-contaminated-score-model-1"></span><span id="claim-strong-robustness"></span>
# <span id="claim-contaminated-score-model-2"></span><span id="claim-outlier-score-lemma"></span>
# <span id="claim-outlier-score-model-1"></span><span id="claim-outlier-score-model-2"></span>
# <span id="claim-semistrong-minimiser"></span><span id="claim-bounded-joint-influence"></span>
# <span id="claim-bounded-influence-condition"></span><span id="choosing-gamma"></span>
# <span id="claim-free-critic-under-contamination"></span>
# The results on many outliers and on the score that they earn are in {doc}`heavy-contamination`.
# Those on outliers in both halves, on free critics and on choosing $\gamma$ are in
# {doc}`gamma-limits`.
#
# ## Exercises
#
# **Exercise 1.** A sensor sticks at $\bar u = 0$, in the very middle of the data. Is its influence
# on Donsker-Varadhan zero?
#
# ```{dropdown} Solution
# No. By {prf:ref}`cor-dv-influence` the sum is $(0, -\rho^2, 0)$. A true partner of $u = 0$ has the
# variance $1 - \rho^2$, while the partners of the stuck value have the variance one. What does the
# harm is an unusual *pair*, and neither half need be unusual by itself.
# ```
#
# **Exercise 2 (code).** A colleague proposes to make Donsker-Varadhan robust by clipping $x$ and
# $u$ to $[-4, 4]$ before the critic sees them. Measure the influence on $\theta_1$ of a sensor
# stuck at 6 and at 12. Is it bounded now? Does it redescend? Compare it with $\gamma = 1$.

# %% tags=["hide-cell", "solution"]
x, u = torch.broadcast_tensors(pairs.x.clamp(-4, 4)[:, None], pairs.u.clamp(-4, 4))
refit = partial(fit_dv, features=torch.stack([x * u, x**2, u**2], dim=-1))
at_6, at_12 = (measure_influence(refit, pairs.table, stuck_at(v))[0].item() for v in (6, 12))
print(f"clipped: {at_6:.1f} at 6 and {at_12:.1f} at 12; γ = 1: {sizes['gamma'][1]:.1f} at 6")
# Clipping bounds the influence, but every far outlier keeps that of one at the edge.
assert abs(at_12 / at_6 - 1) < 1e-3
assert 10 * sizes["gamma"][1] < at_12 < on_dv[1]

# %% [markdown]
# ## Notes on the papers
#
# The two models are J eq 25 and 26, and the influence is defined in eq 28.
# {prf:ref}`thm-influence` joins J's Propositions 5 and 6, and {prf:ref}`cor-bounded-influence` is
# its Corollary 7. J argues in words that the influence on Donsker-Varadhan can be unbounded, and
# {prf:ref}`cor-dv-influence` works that argument out. S reaches {prf:ref}`cor-bounded-influence`
# with $x$ and $u$ exchanged. Our example is symmetric in them, so one check serves both papers.
#
# We typed J's formulas as printed and compared them with refits. The table is random, the critic
# is not linear in $\theta$, and the outlier visits every column and every cell. The error is
# relative to the largest influence.

# %% tags=["hide-input"]
table = JointTable.random(n_x, n_u, rng)
log_ratio, slopes = table.log_ratio, torch.from_numpy(rng.standard_normal((n_x, n_u, 3)))
outliers = [outliers_in_u(table, point_mass(n_u, j)) for j in range(n_u)]
outliers += [point_mass((n_x, n_u), i, j) for i in range(n_x) for j in range(n_u)]


def by_refitting(objective, **options):
    def refit(mixed):  # at θ = 0 this critic is the log ratio, and its gradient is the slopes
        return minimise(
            lambda theta: mixed.loss(objective, log_ratio + (slopes @ theta).expm1(), **options),
            slopes.new_zeros(3),
        )

    return torch.stack([measure_influence(refit, table, each) for each in outliers])


def solve(true, shuffled, V):
    in_u, in_both = imbalances(table, true[..., None] * slopes, shuffled[..., None] * slopes)
    return torch.cat([in_u, in_both.flatten(0, 1)]) @ V.inverse()


def proposition_5(r):  # J eq 29 to 31
    centred = slopes - torch.einsum("xu,xuf->f", table.joint, slopes)
    return solve(torch.ones_like(r), r.exp(), -mean_outer(table.joint, centred, centred))


def proposition_6(gamma):  # J eq 32 to 35, in its own symbols
    S = torch.sigmoid(-(1 + gamma) * log_ratio)
    eta = S * (1 - S)
    true, shuffled = (eta ** (gamma / (1 + gamma)) * p ** (1 / (1 + gamma)) for p in (S, 1 - S))
    return solve(true, shuffled, mean_outer(table.joint * true, slopes, slopes))


def relative_error(formula, measured):
    return ((formula - measured).abs().max() / measured.abs().max()).item()


dv_measured = by_refitting(donsker_varadhan)
check_claim(
    "dv-influence",
    place="J Proposition 5",
    statement="The influence of an outlier on Donsker-Varadhan is its net pull divided by the "
    "covariance of the critic's gradient, in both contamination models (eq 29 to 31).",
    verdict=Verdict.HOLDS,
    error=relative_error(proposition_5(log_ratio), dv_measured),
    tolerance=1e-6,
    control="a critic that is not the log ratio",
    control_error=relative_error(proposition_5(log_ratio / 2), dv_measured),
)

# %% [markdown]
# J keeps the theorem's minus sign inside its matrix $V_\text{DV}$, which is our $-V$. Its table of
# notation lists the same matrix without that sign.

# %% tags=["hide-input"]
check_claim(
    "dv-influence-matrix",
    place="J Table 4",
    statement=r"The matrix $V_\text{DV}$ in the influence on Donsker-Varadhan is the covariance of "
    "the critic's gradient over true pairs.",
    verdict=Verdict.SLIP,
    finding="It is minus that covariance, as in eq 30.",
    error=relative_error(proposition_5(log_ratio), dv_measured),
    tolerance=1e-6,
    control="the sign of Table 4",
    control_error=relative_error(-proposition_5(log_ratio), dv_measured),
)

# %% [markdown]
# The formulas for $\gamma$ have no minus sign anywhere. They are right for the usual definition of
# influence, and not for J's own. Only the size of the influence is used afterwards.

# %% tags=["hide-input"]
cases = [(proposition_6(v), by_refitting(gamma_cross_entropy, gamma=v)) for v in (0, 0.5, 5)]
check_claim(
    "gamma-influence",
    place="J Proposition 6",
    statement="The influence of an outlier on the γ-cross entropy is its weighted net pull divided "
    "by the stiffness, in both contamination models (eq 32 to 35).",
    verdict=Verdict.CORRECTED,
    finding="With influence defined by eq 28, eq 32 and 35 need a minus sign in front. "
    "No conclusion depends on the sign.",
    error=np.max([relative_error(-formula, measured) for formula, measured in cases]),
    tolerance=1e-6,
    control="the sign as printed",
    control_error=np.min([relative_error(formula, measured) for formula, measured in cases]),
)
