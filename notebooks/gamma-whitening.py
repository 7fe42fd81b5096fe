# %% [markdown]
# # Robust whitening
#
# Before an encoder sees a recording, we **whiten** it: we subtract the mean, and apply a linear map
# that makes the covariance the identity. That frees the fit from the units of the channels, and
# gives a network inputs of a sensible size. For a linear mixture it even does half of the work,
# since only a rotation is then left to find.
#
# But a mean and a covariance are the very things that outliers upset, and a robust objective cannot
# help with a step that comes before it. In this chapter you will see
#
# - how a single spike makes ordinary whitening crush the signal;
# - how the idea behind the $\gamma$-cross entropy gives a robust whitening in a dozen lines;
# - why its $\gamma$ must be small when there are many channels, and what else breaks it.
#
# The method is that of {cite:t}`chen2013robust`, and we call it **γ-whitening**. Its $\gamma$ is a
# separate setting from that of the objective. The symbols are collected in {doc}`../notation`.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # unused: everything here is NumPy
n_samples = 5000

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.ticker import PercentFormatter

from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.movable import Curve, MovableFigure, Panel, Slider, glue_movable
from ratiolearn.book.plots import COLOURS, use_book_style
from ratiolearn.unmixing.preparation.whitening import gamma_whitening

use_book_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## One spike is enough
#
# If the data have mean $\mu$ and covariance $\Sigma$, the whitened sample is
# $\Sigma^{-1/2}(x - \mu)$. Its length $d(x)$ is the **Mahalanobis distance**: how many standard
# deviations $x$ lies from the centre, allowing for the shape of the cloud.
#
# A spike of size $a$ among $T$ samples adds about $a^2 / T$ to the variance in its direction.
# Whitening divides by the root of that variance, and so shrinks the *clean* data along with the
# spike. To see the damage, we whiten the clean data with the estimate, and find their standard
# deviation along their narrowest and widest directions. Both should be one.

# %%
mixing = np.array([[1.0, 0.0], [0.8, 0.6]])
clean = rng.standard_normal((n_samples, 2)) @ mixing.T
spiked = clean.copy()
spiked[0] = [1000, -1000]


def spreads(covariance):
    """The least and greatest standard deviation of clean data, whitened by this covariance."""
    return np.linalg.svd(np.linalg.solve(np.linalg.cholesky(covariance), mixing))[1][::-1]


print("without the spike:", spreads(np.cov(clean.T)).round(3))
print("with the spike:   ", spreads(np.cov(spiked.T)).round(3))
assert spreads(np.cov(spiked.T))[0] < 0.5

# %% [markdown]
# One direction of the signal has all but vanished, and the encoder would have to find it again.
#
# ## A bounded score for a density
#
# The ordinary mean and covariance are the maximum likelihood fit of a normal density
# $\varphi_{\mu, \Sigma}$. They maximise the mean of $\log \varphi(x)$, which has no floor, so one
# far sample can outweigh all the others. We have met the cure: give each sample a bounded score,
# and average the scores. For a density, the score is the power $\varphi(x)^\gamma$, and we maximise
#
# $$
# \frac{\frac1T \sum_t \varphi(x_t)^\gamma}
# {\big(\int \varphi^{1 + \gamma}\big)^{\gamma / (1 + \gamma)}}.
# $$ (density-score)
#
# Without the denominator, a density could earn a high score by being much narrower than the data.
# With it, the true density is the best on clean data. Maximising this ratio is known as
# minimising the **$\gamma$-divergence** {cite:p}`fujisawa2008robust`. A far outlier has almost no
# density, so it earns almost nothing, and its score is both small and flat. There is no second
# class here to give it the floor of {prf:ref}`prop-score-floor`.
#
# ```{prf:proposition} γ-whitening
# :label: prop-gamma-whitening
#
# Give sample $x_t$ a weight $\omega_t$ proportional to $e^{-\gamma\,d(x_t)^2 / 2}$, with the
# weights summing to one. The stationary points of {eq}`density-score` are the solutions of
#
# $$
# \begin{aligned}
# \mu &= \textstyle\sum_t \omega_t\,x_t, \\
# \Sigma &= \textstyle (1 + \gamma) \sum_t \omega_t\,(x_t - \mu)(x_t - \mu)^\top.
# \end{aligned}
# $$
#
# With unlimited normal data, the true mean and covariance are a solution for every $\gamma$.
# ```
#
# **Proof sketch.** Up to a constant, the logarithm of {eq}`density-score` is
# $\log \sum_t e^{-\gamma d(x_t)^2 / 2}$ minus $\gamma / (2 + 2\gamma)$ times $\log \det \Sigma$.
# Setting its derivatives in $\mu$ and $\Sigma^{-1}$ to zero gives the two equations. For the last
# statement, a normal density times these weights is again normal, with the same mean and with the
# covariance $\Sigma / (1 + \gamma)$. The factor $1 + \gamma$ undoes exactly that shrinkage. ∎
#
# The weights depend on $\mu$ and $\Sigma$, so we solve the equations by going round: measure the
# distances, weight the samples, estimate again. At $\gamma = 0$ all weights are equal, and this is
# ordinary whitening.


# %%
def fit_normal(samples, gamma, n_rounds=100):
    mean, covariance = samples.mean(0), np.cov(samples.T)
    for _ in range(n_rounds):
        centred = samples - mean
        squared_distances = (centred @ np.linalg.inv(covariance) * centred).sum(1)
        weights = np.exp(-gamma / 2 * squared_distances)
        weights /= weights.sum()
        mean = weights @ samples
        covariance = (1 + gamma) * (weights * (samples - mean).T) @ (samples - mean)
    return mean, covariance


mean, covariance = fit_normal(spiked, gamma=0.1)
print("with the spike, at γ = 0.1:", spreads(covariance).round(3))
assert np.abs(spreads(covariance) - 1).max() < 5 / np.sqrt(n_samples)

# %% [markdown]
# The spike no longer matters. The package's `gamma_whitening` runs the same loop, from a start that
# is itself robust, and returns the whitening map. We check that it reaches the same answer, and
# that this answer is a maximum of {eq}`density-score`: no small random change raises the score.


# %% tags=["hide-input"]
def covariance_of(whitening):
    return np.linalg.inv(whitening.matrix.T @ whitening.matrix)


def log_score(mean, covariance, gamma):
    centred = spiked - mean
    scores = np.exp(-gamma / 2 * (centred @ np.linalg.inv(covariance) * centred).sum(1))
    return np.log(scores.mean()) - gamma / (2 + 2 * gamma) * np.linalg.slogdet(covariance)[1]


packaged = gamma_whitening(spiked, gamma=0.1)
gap = np.max(np.abs([*(packaged.mean - mean), *(covariance_of(packaged) - covariance).flat]))
best, nudges = log_score(mean, covariance, 0.1), 1e-3 * rng.standard_normal((100, 3, 2))
n_better = sum(log_score(mean + n[0], covariance + n[1:] + n[1:].T, 0.1) > best for n in nudges)
print(f"The two fits differ by {gap:.4f}. Of {len(nudges)} changes, {n_better} raise the score.")
assert gap < 1e-4
assert n_better == 0

# %% [markdown]
# ## How many outliers can it bear?
#
# A lone spike is the easy case. Now let a whole cluster of outliers sit a few standard deviations
# from the data. We draw each fit as the ellipse $d(x) = 2$, which whitening turns into a circle.

# %% tags=["remove-cell"]
gammas, shares = [0, 0.05, 0.1, 0.2, 0.3, 0.5, 1], [0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4]
cluster = rng.normal([4, -3], 0.6, (n_samples, 2))
turn = np.linspace(0, 2 * np.pi, 61)
circle = 2 * np.stack([np.cos(turn), np.sin(turn)])
ellipses = np.empty((2, len(gammas), len(shares), len(turn)))
narrowest = np.empty((len(gammas), len(shares)))
for i, gamma in enumerate(gammas):
    for j, share in enumerate(shares):
        is_outlier = np.arange(n_samples)[:, None] < share * n_samples
        fit = gamma_whitening(np.where(is_outlier, cluster, clean), gamma)
        ellipses[:, i, j] = fit.mean[:, None] + np.linalg.cholesky(covariance_of(fit)) @ circle
        narrowest[i, j] = spreads(covariance_of(fit))[0]
is_shown = np.arange(len(clean[:300])) < 300 * np.array(shares)[:, None]
curves = [
    Curve("clean", *np.where(is_shown, np.nan, clean[:300].T[:, None]), COLOURS["baseline"], "."),
    Curve("outliers", *np.where(is_shown, cluster[:300].T[:, None], np.nan), COLOURS["truth"], "x"),
    Curve("true shape", *mixing @ circle, COLOURS["truth"], ":"),
    Curve("ordinary fit", *ellipses[:, 0], COLOURS["logistic"], "--"),
    Curve("fit with γ", *ellipses, COLOURS["gamma"]),
]
movable = MovableFigure(
    [
        Slider("γ", [f"{gamma:g}" for gamma in gammas], start=gammas.index(0.3)),
        Slider("share of outliers", [f"{share:.0%}" for share in shares], start=shares.index(0.1)),
    ],
    [Panel(curves, "first channel", "second channel", (-4, 7), (-5.5, 4))],
    np.char.mod(
        "Whitened, the clean data have a spread of %.2f where they are narrowest.", narrowest
    ),
)
glue_movable("whitening", movable)
# For the caption: each larger γ bears at least as many outliers, and the largest bears many.
borne = (narrowest > 0.8).sum(1)
assert (np.diff(borne) >= 0).all()
assert borne[0] == 1 < borne[gammas.index(0.3)] < len(shares)
glue_numbers(default_bears=shares[borne[gammas.index(0.1)] - 1])

# %% [markdown]
# ```{glue:figure} whitening
# :name: fig-whitening
# :alt: The ordinary ellipse stretches towards a cluster of outliers, and the γ ellipse does not
#
# The ordinary fit stretches towards any cluster of outliers, while $\gamma$-whitening keeps the
# shape of the clean data. When the outliers become too many, it too gives way and covers both
# clouds. A larger $\gamma$ gives way later.
# ```
#
# ```{glue} whitening_sliders
# ```
#
# This is the breakdown of {doc}`heavy-contamination` in another form. Once a wide ellipse covers
# the outliers, they are no longer far away, and they keep their weight.
#
# ## What breaks it
#
# **Many channels.** Why not always take a large $\gamma$? With $D_x$ channels, a clean sample
# has $d^2$ near $D_x$, give or take $\sqrt{2 D_x}$. So the weights of clean samples spread out as
# $D_x$ grows, until a few of them carry the whole fit. A weighted mean is as precise as a plain
# mean of $1 / \sum_t \omega_t^2$ samples. For normal data the mean of $e^{-\gamma d^2 / 2}$ is
# $(1 + \gamma)^{-D_x/2}$, from which that **effective share** of the samples comes to
#
# $$
# \left(\frac{1 + 2\gamma}{(1 + \gamma)^2}\right)^{D_x/2}.
# $$ (effective-share)


# %%
def effective_share(gamma, n_channels):
    return ((1 + 2 * gamma) / (1 + gamma) ** 2) ** (n_channels / 2)


for n_channels in (2, 16, 64):
    weights = np.exp(-0.3 / 2 * rng.chisquare(n_channels, 200_000))
    simulated, exact = weights.mean() ** 2 / (weights**2).mean(), effective_share(0.3, n_channels)
    print(f"γ = 0.3, {n_channels:2} channels: {exact:.0%} by the formula, {simulated:.0%} drawn")
    assert abs(simulated - exact) < 0.03

# %% tags=["remove-cell"]
figure, axis = plt.subplots(figsize=(5.5, 3.2))
channels = np.geomspace(2, 256, 100)
for gamma, dashes, label in [
    (np.minimum(0.1, 1 / channels), "-", "the default"),
    (0.1, "--", "γ = 0.1"),
    (0.3, "-.", "γ = 0.3"),
    (1, ":", "γ = 1"),
]:
    kept = effective_share(gamma, channels)
    axis.semilogx(channels, kept, dashes, color=COLOURS["gamma"], label=label)
axis.set_xticks([2, 4, 16, 64, 256], labels=["2", "4", "16", "64", "256"])
axis.minorticks_off()
axis.set(xlabel="number of channels $D_x$", ylabel="effective share of clean samples")
axis.yaxis.set_major_formatter(PercentFormatter(1))
axis.legend(loc="lower left")
glue_figure("effective_share", figure)

# %% [markdown]
# ```{glue:figure} effective_share
# :name: fig-effective-share
# :width: 550px
# :alt: The effective share of samples falls with the number of channels, unless γ falls too
#
# A fixed $\gamma$ wastes most of the clean data when there are many channels. The package's
# default, the smaller of $0.1$ and $1/D_x$, keeps nearly all of it.
# ```
#
# The default is thus meant for gross outliers, such as spikes. Against the near cluster of
# {numref}`fig-whitening`, the largest share that it bears among those we tried is
# {glue:text}`default_bears:.0%`.
#
# **Silence.** If many samples are identical, as in the digital silence between words, a density can
# earn an unlimited score by shrinking onto them. The package watches for such a collapse, and
# halves $\gamma$ until it stops.
#
# **The outliers are still there.** Whitening is one linear map for all samples. A robust one keeps
# the outliers from choosing that map, so that they stay far out while the clean data have unit
# size. That is just where the $\gamma$-cross entropy wants them, but it removes none of them.
#
# ## Summary
#
# - Ordinary whitening lets one spike shrink a whole direction of the signal.
# - $\gamma$-whitening fits a normal density by a bounded score. That comes down to a weighted mean
#   and covariance, in which far samples have almost no weight.
# - A larger $\gamma$ bears nearer and more common outliers, but wastes clean data, and the waste
#   grows quickly with the number of channels.
#
# ## Exercises
#
# **Exercise 1.** What would `fit_normal` converge to on clean normal data if you left out the
# factor $1 + \gamma$?
#
# ```{dropdown} Solution
# Let the data have variance one, and let the estimate be $v$. Weighting adds $\gamma / v$ to the
# precision, so the next estimate is $1 / (1 + \gamma / v)$. The fixed point is $v = 1 - \gamma$.
# The covariance is too small, and for $\gamma \ge 1$ it collapses to zero.
# ```
#
# **Exercise 2 (code).** The sources of ICA are not normal, so the factor $1 + \gamma$ is not right
# for them. Does that spoil the claim that only a rotation is left to find? Mix a Laplace source and
# a uniform one, both of variance one, and whiten with $\gamma = 0.3$. Multiply the whitening matrix
# by the mixing matrix. Are the columns of the product perpendicular? Do they have length one?

# %% tags=["hide-cell", "solution"]
sources = np.stack([rng.laplace(0, 0.5**0.5, 50_000), rng.uniform(-(3**0.5), 3**0.5, 50_000)], 1)
columns = gamma_whitening(sources @ mixing.T, gamma=0.3).matrix @ mixing
lengths = np.linalg.norm(columns, axis=0)
cosine = columns[:, 0] @ columns[:, 1] / lengths.prod()
print(f"cosine between the columns {cosine:.3f}, lengths {lengths.round(2)}")
# In the sources' own axes the weight is a product with one factor for each source, so weighting
# keeps them independent. Only their scales come out differently, and ICA ignores scale.
assert abs(cosine) < 0.03
assert lengths[1] < 0.97 < 1.1 < lengths[0]

# %% [markdown]
# ## Notes on the papers
#
# Both papers that this book follows whiten their contaminated simulations in this way before they
# train any method {cite:p}`sasaki2022representation,sasaki2020robust`. A method with an ordinary
# objective therefore already has some protection from outliers. {cite:t}`sasaki2022representation`
# suggest that this is why all their methods do well when the mixing has a single layer.
