# %% [markdown]
# # Where γ fails, and how to choose it
#
# {doc}`gamma-robustness` showed that the $\gamma$-cross entropy ignores the pairs that the critic
# is sure about, so that a minimum stays near the truth. When is that not enough, and how large
# should $\gamma$ be?
#
# It fails in four ways. The outliers can be too many, so that it pays the critic to know nothing.
# They can look plausible, so that the critic is never sure about them. The critic can be so
# flexible that $\gamma$ makes no difference, because far outliers are then harmless anyway and near
# ones are learned anyway. Or training can start from a critic that already believes them. A larger
# $\gamma$ helps most with the first, but it wastes clean data, so the right choice is the smallest
# that bears your share of outliers. The chapter ends with
# {ref}`a table for that choice <choosing-gamma>`.
#
# The example is still the pair of correlated normal variables with the critic
# {eq}`quadratic-critic`. The **bias** is still the relative error of its coefficient $\theta_1$ of
# $xu$, and $\gamma = 0$ still stands for logistic regression.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # unused: the exact sums are too small to gain from a GPU
n_x = 5
n_u = 4

# %% tags=["hide-input"]
import math
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.colors import LogNorm
from matplotlib.ticker import PercentFormatter

from ratiolearn.book.exercises import Exercise
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.movable import Curve, MovableFigure, Panel, Slider, glue_movable
from ratiolearn.book.plots import COLOURS, LABELS, TEXT_WIDTH, use_book_style
from ratiolearn.book.results import glue_table
from ratiolearn.book.theory import JointTable, Verdict, check_claim, minimise
from ratiolearn.book.theory.contamination import contaminate, outliers_in_u
from ratiolearn.book.theory.quadrature import (
    GaussianPairs,
    normal_weights,
    point_weights,
    quadratic_features,
)
from ratiolearn.book.theory.robustness import (
    credit,
    gamma_covariance,
    predict_influence,
    total_credit,
    weight,
)
from ratiolearn.datasets import autoregressive_sources
from ratiolearn.ratios.objectives import gamma_cross_entropy

use_book_style()
rng = np.random.default_rng(seed)
rho, heavy = 0.7, 0.3
pairs = GaussianPairs.on_grid(rho, step=0.5, reach=10, x_step=0.1)
plane = GaussianPairs.on_grid(rho, step=0.1, reach=12)  # finer, for sums that need no fit
truth, L = pairs.truth, plane.features @ plane.truth


def loss(theta, table, gamma, terms=pairs.features):
    return table.loss(gamma_cross_entropy, terms @ theta, gamma=gamma)


def fit(table, gamma, start=truth, terms=pairs.features):
    """The minimum that lies downhill from the start."""
    return minimise(partial(loss, table=table, gamma=gamma, terms=terms), start)


def bias(theta):
    return (theta[0] / truth[0] - 1).item()


def distance(a, b):
    return (a - b).abs().max().item()


def stuck_at(value, grid=pairs):
    return outliers_in_u(grid.table, point_weights(grid.u, value))


def mirrored(outliers):
    return (outliers + outliers.flip(0, 1)) / 2


# %% [markdown]
# ## Too many outliers
#
# On far outliers the true critic earns a credit of about one: full credit in one class and none in
# the other. The **blank critic** $r = 0$ hedges, and on any data at all it earns
# $M_0 = 2 A(0) = 2^{1/(1 + \gamma)}$. That is more than one, so with enough outliers it pays better
# to know nothing. The share at which this happens is the **breakdown point**.
#
# ```{prf:proposition} The breakdown point
# :label: prop-breakdown
#
# Let only $u$ be spoiled, by outliers so far out that their credit is one at $r = L$. Write $M(L)$
# for the total credit of the true critic on clean data. Then the blank critic has a lower objective
# than the true one exactly when
#
# $$
# \varepsilon > \frac{M(L) - M_0}{M(L) - 1}.
# $$
# ```
#
# **Proof sketch.** By {prf:ref}`prop-contaminated-score` the true critic earns
# $(1 - \varepsilon)\,M(L) + \varepsilon$. Solve for the share at which that falls to $M_0$. ∎
#
# A larger $\gamma$ takes $M_0$ towards one, which removes the reward for hedging. The cell confirms
# that the objective changes its mind right at the breakdown point.

# %%
breakdown = {}
for gamma in (1, 2, 3, 5):
    best, blank = total_credit(plane.table, L, gamma).item(), 2 ** (1 / (1 + gamma))
    breakdown[gamma] = (best - blank) / (best - 1)
    print(f"γ = {gamma}: breakdown at {breakdown[gamma]:.0%}")
    for offset in (-0.002, 0.002):
        mixed = contaminate(plane.table, stuck_at(12, plane), breakdown[gamma] + offset)
        objective = partial(mixed.loss, gamma_cross_entropy, gamma=gamma)
        assert (objective(0 * L) < objective(L)) == (offset > 0)

# %% tags=["remove-cell"]
shares, scales = np.arange(2, 11) / 20, np.arange(91) / 50
line = GaussianPairs.on_grid(rho, step=0.5, reach=12, x_step=0.05)
half = contaminate(line.table, stuck_at(12, line), 0.5)
clean, at_half = (
    np.array([total_credit(data, t**2 * line.features @ truth, 2).item() for t in scales])
    for data in (line.table, half)
)
totals = clean + 2 * shares[:, None] * (at_half - clean)  # the credit is linear in the share
assert (scales[scales > 0.5][totals[:, scales > 0.5].argmax(-1)] == 1).all()
assert (np.diff(totals[:, scales < 0.3]) < 0).any(1).all()  # a second peak, near the blank critic
is_ahead = totals[:, scales == 1][:, 0] > clean[0]
assert (is_ahead == (shares < breakdown[2])).all()
curves = [
    Curve("no outliers", scales, clean, COLOURS["truth"], ":"),
    Curve("25% of outliers", scales, totals[shares == 0.25][0], COLOURS["gamma"], "--"),
    Curve("the chosen share", scales, totals, COLOURS["gamma"]),
    Curve("blank critic", scales[[0, -1]], clean[[0, 0]], COLOURS["baseline"], "--"),
]
movable = MovableFigure(
    [Slider("share of outliers", [f"{share:.0%}" for share in shares], start=7)],
    [Panel(curves, "t, for the critic r = t² L", "total credit at γ = 2", (0, 1.8), (1.1, 1.42))],
    np.where(
        is_ahead,
        "The true critic, at t = 1, earns more than the blank one.",
        "Breakdown: the blank critic earns more than the true one.",
    ),
)
glue_movable("breakdown", movable)

# %% [markdown]
# ```{glue:figure} breakdown
# :name: fig-breakdown
# :alt: With outliers the credit has one peak at the blank critic and another at the true one
#
# Far outliers lower the hill without moving its top. Each curve runs from the blank critic
# ($t = 0$) through the true one ($t = 1$), and outliers give it a second peak, very near the blank
# critic. The peak at $t = 1$ is still the higher with a quarter of outliers. Past the breakdown
# point it is the lower.
# ```
#
# ```{glue} breakdown_sliders
# ```
#
# ### More sources bear more outliers
#
# The breakdown point grows with $M(L)$, which says how well clean true pairs can be told from
# shuffled ones. One pair of normal variables gives little to go on. But if $x$ and $u$ hold several
# independent sources, their log ratios add up, and the critic is right more often. Here is the
# breakdown point for several copies of our pair, with outliers that strike all of them at once.


# %% tags=["hide-input"]
def mean_credit(mass, r, gamma, n_sources, step=0.01, reach=50):
    """The mean credit of a sum of independent logits, whose distribution is a convolution."""
    bins = ((r.clamp(-reach, reach) + reach) / step).round().long().flatten()
    size = n_sources * bins.max().item() + 1
    spectrum = torch.fft.rfft(bins.bincount(mass.flatten()), size) ** n_sources
    sums = step * torch.arange(size, dtype=torch.float64) - n_sources * reach
    return (torch.fft.irfft(spectrum, size) @ credit(sums, gamma)).item()


def breakdown_with(n_sources, gamma):
    classes = (plane.table.joint, L), (plane.table.product, -L)
    best = sum(mean_credit(mass, r, gamma, n_sources) for mass, r in classes)
    return (best - 2 ** (1 / (1 + gamma))) / (best - 1)


by_sources = {gamma: {n: breakdown_with(n, gamma) for n in (1, 2, 4, 10)} for gamma in (1, 2, 3)}
print("sources", *(f"{n:4}" for n in by_sources[1]))
for gamma, row in by_sources.items():
    print(f"γ = {gamma}  ", *(f"{share:4.0%}" for share in row.values()))
    assert abs(row[1] - breakdown[gamma]) < 1e-3
    assert (np.diff(list(row.values())) > 0).all()
assert by_sources[1][1] < heavy < by_sources[1][4]


# %% tags=["remove-cell"] tolerance=0.02
def credit_on_series(n_sources, share):
    """M at γ = 1 for the clean log ratio, on the journal paper's spoiled time series."""
    draws, scale = np.random.default_rng([seed, 2]), (1 - rho**2) / math.sqrt(2)
    clean = autoregressive_sources(5000, 1, random_state=draws).values[:, 0]
    nodes = np.linspace(-15, 15, 601)
    log_marginal = np.log(np.exp(-abs(nodes[:, None] - rho * clean) / scale).mean(1))
    s = autoregressive_sources(50_000, n_sources, contamination=share, random_state=draws).values
    true, shuffled = (
        torch.from_numpy(-abs(s[1:] - rho * past) / scale - np.interp(s[1:], nodes, log_marginal))
        for past in (s[:-1], draws.permutation(s[:-1]))
    )
    return (credit(true.sum(1), 1) + credit(-shuffled.sum(1), 1)).mean().item()


series_one, series_ten = credit_on_series(1, heavy), credit_on_series(10, heavy)
assert 0 < series_one - math.sqrt(2) < (series_ten - math.sqrt(2)) / 5
glue_numbers(series_one=series_one, series_ten=series_ten, series_blank=math.sqrt(2))
glue_numbers(breakdown_one=breakdown[1], breakdown_ten=by_sources[1][10])

# %% [markdown]
# At $\gamma = 1$ it rises from {glue:text}`breakdown_one:.0%` with one source to
# {glue:text}`breakdown_ten:.0%` with ten. That leaves room for the encoders of
# {doc}`temporal-experiments`, which at up to three layers bear {glue:text}`heavy:.0%` of bad pairs
# with $\gamma = 1$. Their ten sources and their outliers are of another kind, so we also computed
# the credits on such data. The true critic earns {glue:text}`series_ten:.2f`, against the blank
# critic's {glue:text}`series_blank:.2f`. With one source it would only just keep ahead, at
# {glue:text}`series_one:.2f`.
#
# ## Outliers that look plausible
#
# The objective ignores a pair only if its logit is far from zero. We compare three kinds of
# outlier, from the least plausible to the most. The first is a sensor stuck at 6. The second
# replaces both halves of a pair by loud noise, which sometimes lands among the data. The third
# pairs clean values wrongly, so that neither half looks odd. The objective can have several minima,
# so we start from both the truth and the logistic fit, and keep the lower.


# %%
def best_biases(outliers, share, gammas):
    mixed = contaminate(pairs.table, outliers, share)
    logistic_fit = fit(mixed, 0)
    biases = {0: bias(logistic_fit)}
    for gamma in gammas:
        minima = [fit(mixed, gamma, start) for start in (truth, logistic_fit)]
        biases[gamma] = bias(min(minima, key=partial(loss, table=mixed, gamma=gamma)))
    return biases


loud = torch.outer(normal_weights(pairs.x, sd=3), normal_weights(pairs.u, sd=3))
kinds = {"stuck sensor": stuck_at(6), "loud noise": loud, "wrong partner": pairs.table.product}
shares = [0.02, 0.1, 0.15, 0.2, 0.3, 0.4]
biases = {(kind, eps): best_biases(kinds[kind], eps, (1, 2, 5)) for kind in kinds for eps in shares}

# %% tags=["remove-cell"]
figure, axes = plt.subplots(3, figsize=(TEXT_WIDTH, 5.6), sharex=True, sharey=True)
for axis, kind in zip(axes, kinds, strict=True):
    for gamma, style in {0: "o-", 1: "s-", 2: "^--", 5: "d:"}.items():
        values = [0, *(biases[kind, share][gamma] for share in shares)]
        name, label = ("gamma", f"γ = {gamma}") if gamma else ("logistic", LABELS["logistic"])
        axis.plot([0, *shares], values, style, ms=4, lw=1.4, color=COLOURS[name], label=label)
    axis.set(title=kind, ylabel="bias")
axis.set_xlabel("share of outliers ε")
axis.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
axis.yaxis.set_major_formatter(PercentFormatter(1))
figure.legend(*axis.get_legend_handles_labels(), loc="outside upper center", ncols=4)
glue_figure("bias", figure)
assert biases["stuck sensor", heavy][1] < -0.9 < -0.1 < biases["stuck sensor", heavy][2]
assert (np.diff([biases[kind, heavy][5] for kind in kinds]) < 0).all()
glue_numbers(heavy=heavy, mismatched_loss=-biases["wrong partner", heavy][5])

# %% [markdown]
# ```{glue:figure} bias
# :name: fig-bias
# :alt: Bias against the share of outliers, for three kinds of outlier and four objectives
#
# The less the outliers look like data, the better $\gamma$ removes them. With a stuck sensor a fit
# holds, and then collapses near its breakdown point.
# ```
#
# With {glue:text}`heavy:.0%` of wrong partners, even $\gamma = 5$ loses
# {glue:text}`mismatched_loss:.0%` of $\theta_1$. With dependence as weak as ours, many wrong pairs
# are as plausible as right ones, so no weight can pick them out.
#
# **A far pair can be plausible too.** On the curve $L(x, u) = 0$ the best critic is undecided, and
# that curve does not stay near the data.
#
# ```{prf:proposition} The boundary goes on for ever
# :label: prop-endless-boundary
#
# If $L$ is continuous and $x$ ranges over a connected set, then for every $u$ there is an $x$ with
# $L(x, u) = 0$.
# ```
#
# **Proof sketch.** The mean of $e^{L(x, u)}$ over $p(x)$ is $\int p(x \mid u)\,dx = 1$. So at a
# fixed $u$, $L$ can be neither positive for all $x$ nor negative for all $x$. ∎
#
# An outlier that spoils both halves can land on this boundary, where it keeps its weight however
# long its gradient is. So a critic whose gradient grows there does not meet the condition of
# {prf:ref}`cor-bounded-influence`.

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 3.9), sharey=True)
for axis, gamma, title in zip(axes, (0, 1), (LABELS["logistic"], "γ = 1"), strict=True):
    sizes = predict_influence(plane.table, L, plane.features, gamma)[1].norm(dim=-1)
    image = axis.pcolormesh(plane.x, plane.u, sizes.T, norm=LogNorm(1, 1000))
    axis.set(title=title, xlabel="outlier's $x$", aspect="equal")
axes[0].contour(plane.x, plane.u, L.T, [0], colors="white", linestyles=":", linewidths=1.1)
axes[0].set_ylabel("outlier's $u$")
figure.colorbar(image, ax=axes, label="length of the influence", location="bottom", shrink=0.8)
glue_figure("influence_model_2", figure)

link, square, _, constant = truth.tolist()
on_boundary = np.roots([square, 16 * link, 16**2 * square + constant]).min(), 16
far = GaussianPairs.on_grid(rho, step=0.25, reach=16, through=on_boundary)
ridge_share = 0.01
mixed = contaminate(far.table, far.point(*on_boundary), ridge_share)
ridge_bias = abs(bias(fit(mixed, 1, terms=far.features)))
assert ridge_bias < 0.01
glue_numbers(ridge_share=ridge_share, ridge_bias=ridge_bias)

# %% [markdown]
# ```{glue:figure} influence_model_2
# :name: fig-influence-model-2
# :alt: Heat maps of influence over the plane; for γ it is large only along the curve L = 0
#
# An outlying pair harms logistic regression over most of the plane. It does much harm to
# $\gamma = 1$ only near the boundary $L = 0$ (dotted on the left), but there its influence grows
# without bound.
# ```
#
# This is less alarming than it looks, because far out a slight turn of the critic takes the
# boundary away from the outlier. With {glue:text}`ridge_share:.0%` of the pairs on the boundary at
# $u = 16$, the nearest minimum has a bias of only {glue:text}`ridge_bias:.1%`.
#
# **Outliers can have a dependence of their own.** Give $x$ two channels. The signal $x_1$ follows
# $u$ as before, and $x_2$ is unrelated noise. An encoder blends them into one feature,
# $x_1 \cos\phi + x_2 \sin\phi$. At $\phi = 0$ it reads the signal alone, and at 90° it reads only
# noise.
#
# Now let an artefact strike a tenth of the pairs, and set both $x_2$ and $u$ to 4, or both to $-4$.
# In those pairs $u$ follows the noise, which tempts the encoder to turn. We fit the angle twice:
# with an artefact that also sets the signal to $-u$, and with one that sets it to zero.

# %% tags=["hide-input"]
small = GaussianPairs.on_grid(rho, step=0.5, reach=4.5)
nodes, angles = small.u, {}
x_1, x_2 = torch.cartesian_prod(nodes, nodes).T
wide = JointTable((small.table.joint[:, None] * normal_weights(nodes)[:, None]).flatten(0, 1))
unturned = torch.cat([truth, truth.new_zeros(1)])


def encoder_loss(theta, table, gamma):
    feature = x_1 * theta[4].cos() + x_2 * theta[4].sin()
    return loss(theta[:4], table, gamma, terms=quadratic_features(feature[:, None], nodes))


for signal, place in {"−u": (-4, 4, 4), "zero": (0, 4, 4)}.items():
    point = torch.einsum("a,b,c->abc", *(point_weights(nodes, value) for value in place))
    mixed = contaminate(wide, mirrored(point.flatten(0, 1)), 0.1)
    logistic_fit = minimise(partial(encoder_loss, table=mixed, gamma=0), unturned)
    objective = partial(encoder_loss, table=mixed, gamma=2)
    gamma_fit = min((minimise(objective, s) for s in (unturned, logistic_fit)), key=objective)
    angles[place] = [abs(math.degrees(theta[4])) for theta in (logistic_fit, gamma_fit)]
    turns = "{:.0f}° for logistic regression, and {:.0f}° for γ = 2".format(*angles[place])
    print(f"signal set to {signal}: the angle is {turns}")
assert angles[-4, 4, 4][1] < 5 < 20 < angles[0, 4, 4][1]

# %% [markdown]
# The first outliers contradict the clean pairs, since their $x_1$ and $u$ have opposite signs, and
# $\gamma$ rejects them. The second can pass for true pairs if the encoder turns a little, and both
# objectives take the offer. An artefact that repeats in both $x$ and $u$, and does not contradict
# the clean pairs, is real dependence. No choice of $\gamma$ says that it is unwanted.
#
# ## A critic that can fit anything
#
# Call a critic **free** if it can be any function of the pair, and **rigid** if, like ours, it must
# use the same few parameters everywhere. By {prf:ref}`thm-gamma-minimiser` a free critic learns the
# log ratio of whatever data it is given, outliers included, for every $\gamma$. We confirm this on
# a small random table, where a free critic has one number for each cell.

# %%
table = JointTable.random(n_x, n_u, rng)
outliers = outliers_in_u(table, torch.from_numpy(rng.dirichlet(np.ones(n_u), n_x)))
overlapping = contaminate(table, outliers, heavy)


def free_fit(data, gamma):
    return minimise(partial(data.loss, gamma_cross_entropy, gamma=gamma), data.log_ratio / 2)


free_fits = {gamma: free_fit(overlapping, gamma) for gamma in (0, 0.5, 2)}
for gamma, critic in free_fits.items():
    print(f"γ = {gamma}: {distance(critic, table.log_ratio):.4f} from the clean log ratio")
    assert distance(critic, overlapping.log_ratio) < 1e-10

# %% [markdown]
# Those outliers overlap the data. If they take values of $u$ that clean data never do, a free
# critic deals with them separately, and is exact on the clean pairs under any objective. So
# flexibility is a cure of its own for far outliers, and **$\gamma$ gains over logistic regression
# only with a critic too rigid to serve both the data and the outliers**.
#
# A neural network that does ICA is rigid in this sense. However flexible its encoder is, its critic
# is a sum with one term for each feature. {doc}`outliers-in-ica` shows that such a sum cannot both
# separate the sources and fit outliers that strike several at once.

# %% tags=["hide-input"]
apart = JointTable(torch.cat([(1 - heavy) * table.joint, heavy * table.marginal_x[:, None]], dim=1))
apart_fits = torch.stack([free_fit(apart, gamma) for gamma in (0, 0.5, 2)])

check_claim(
    "free-critic-under-contamination",
    place="J after Proposition 8",
    statement="With outliers far from the data, minimising the contaminated γ-cross entropy "
    "estimates the ratio nearly as if there were none.",
    verdict=Verdict.HOLDS,
    finding="A free critic does so exactly on the clean pairs, though it does so under logistic "
    "regression too.",
    error=distance(apart_fits[..., :n_u], table.log_ratio),
    tolerance=1e-10,
    control="outliers that overlap the data",
    control_error=min(distance(free, table.log_ratio) for free in free_fits.values()),
)

# %% [markdown]
# ## A start that believes the outliers
#
# With outliers the credit has two peaks, and training climbs the one that it starts on. Logistic
# regression is easier to optimise, so it is tempting to begin at $\gamma = 0$ and raise $\gamma$ by
# degrees. We call that schedule a **ramp**. But logistic regression bends the critic until the
# outliers look plausible, and then $\gamma$ finds nothing to ignore.
#
# We put a tenth of the pairs at $(4, -4)$ and its mirror image, and compare a ramp with a $\gamma$
# that is held at 2 throughout. The **wary** start knows nothing of the dependence, since its
# $\theta_1$ is zero, but it doubts any pair that is far from the origin.

# %%
trap = contaminate(pairs.table, mirrored(pairs.point(4, -4)), 0.1)
ramped = wary = truth.new_tensor([0, -0.25, -0.25, 0.5])
for gamma in (0, 0.25, 0.5, 1, 1.5, 2):
    ramped = fit(trap, gamma, start=ramped)
held, from_blank = fit(trap, 2, start=wary), fit(trap, 2, start=0 * truth)

ends = {"ramp, wary start": ramped, "held, wary start": held, "held, blank start": from_blank}
for name, theta in ends.items():
    print(f"{name:>17}: bias {bias(theta):z5.0%}, objective {loss(theta, trap, 2):.3f}")
assert max(bias(ramped), bias(from_blank)) < -0.9 < -0.05 < bias(held) < 0.05
assert loss(held, trap, 2) < min(loss(ramped, trap, 2), loss(from_blank, trap, 2))

# %% [markdown]
# Here the logistic objective is convex, so the first stage of the ramp erases whatever the start
# knew. Holding $\gamma$ fixed is no cure by itself, since the blank start falls into the same trap.
# What it does is let a sensible start count. Notice that the good fit has the lower objective, so
# we could have picked it without knowing the truth.
#
# ## What γ costs
#
# The weight cannot tell an outlier from a clean pair that the critic is sure about, so it ignores
# both, and a fit that listens to fewer pairs is noisier. Chance upsets the balance of pulls just as
# outliers do. With $T$ pairs in each class, the mean pull of a class has $1/T$ times the covariance
# of one pull. Dividing by the stiffness $V$ gives the covariance of the fit $\hat\theta$,
#
# $$
# T \operatorname{Cov}(\hat\theta) \to
# V^{-1} \big(\operatorname{Cov}_+ \alpha_+ + \operatorname{Cov}_- \alpha_-\big)\, V^{-1}.
# $$ (sandwich-variance)
#
# A {ref}`simulation <claim-gamma-efficiency>` confirms this formula. There is a second cost at the
# start of training, when the logits need not lie near zero, and a pair outside the narrow band of
# weights gives almost no gradient. So a large $\gamma$ can also train more slowly.

# %% tags=["remove-cell"]
variances = {
    gamma: gamma_covariance(plane.table, L, plane.features, gamma)[0, 0].item()
    for gamma in (0, 0.5, 1, 2, 3, 5, 7, 10)
}
costs = {gamma: variance / variances[0] for gamma, variance in variances.items()}
assert (np.diff(list(costs.values())) > 0).all()
logits = torch.linspace(-12, 12, 9601, dtype=torch.float64)


def share_pulling(gamma, centre):
    weights = weight(logits, gamma)
    pulling = (weights > weights.max() / 20).double()
    return (normal_weights(logits, centre) @ (pulling + pulling.flip(0))).item() / 2


figure, (left, right) = plt.subplots(1, 2, sharex=True)
left.plot(list(costs), list(costs.values()), color=COLOURS["gamma"])
left.set(xlabel="γ", ylabel="variance, relative to logistic", ylim=(0, None))
sweep = np.linspace(0, 10, 41)
for centre, dashes in [(0, "-"), (3, "--")]:
    values = [share_pulling(gamma, centre) for gamma in sweep]
    right.plot(sweep, values, dashes, color=COLOURS["gamma"], label=f"mean {centre}")
right.set(xlabel="γ", ylabel="pairs that pull at the start", ylim=(0, 1.02))
right.yaxis.set_major_formatter(PercentFormatter(1))
right.legend()
glue_figure("cost", figure)

# %% [markdown]
# ```{glue:figure} cost
# :name: fig-cost
# :alt: Variance rises with γ, and the share of pairs that give a gradient falls
#
# A large $\gamma$ listens to few pairs. Left: that raises the variance of $\theta_1$ on clean data.
# Right: it can leave an untrained critic little to learn from. The first logits are taken to be
# normal, with unit variance and the mean shown, and a pair counts as pulling if it has a twentieth
# of the greatest weight.
# ```

# %% tags=["remove-cell"]
rows = []
for gamma in (1, 2, 3):
    collapse = breakdown[gamma]
    limit = math.floor(100 * 2 / 3 * collapse) / 100
    assert abs(best_biases(stuck_at(6), limit, [gamma])[gamma]) < 0.1
    samples = math.floor(100 * (1 - math.sqrt(1 - limit))) / 100
    row = f"{samples:.0%}", f"{limit:.0%}", f"**{gamma}**", f"{collapse:.0%}"
    rows.append((*row, f"× {costs[gamma]:.1f}"))
header = "Bad samples, up to", "Bad pairs, up to", "Use γ", "Breakdown for one source"
glue_table("gamma_advice", (*header, "Data needed"), rows)

# %% [markdown]
# (choosing-gamma)=
# ## Choosing γ
#
# **With several sources, start at $\gamma = 1$.** The package does, though on a time series it
# {ref}`raises γ if it counts many outliers <choosing-the-objective>`. With ten sources
# and up to three layers of mixing, $\gamma = 1$ bears {glue:text}`heavy:.0%` of pairs that
# contradict the clean ones, or about a tenth of the samples replaced by noise. Beyond that it may
# be too small, although the breakdown point is still far off. When a fifth of the samples are
# replaced by noise, it loses much of its recovery, and a larger $\gamma$ loses less
# ({numref}`fig-temporal-replaced`).
#
# **With one or two sources, or if $\gamma = 1$ proves too small, use the table.** Estimate the
# share of your data that is bad, and take the first row that covers it. Read the first column for a
# time series, in which each sample is paired with its neighbours. Read the second if your data come
# as separate pairs.
#
# ```{glue:md} gamma_advice
# :format: myst
# ```
#
# The last column, from {eq}`sandwich-variance`, says how many times as much clean data $\gamma$
# needs to match the precision of logistic regression.
#
# Beyond the last row, remove what outliers you can, and try a $\gamma$ of up to 5. That had the
# least bias in {numref}`fig-bias`, where the data were unlimited, but it needs still more data and
# training.
#
# The limits are those of one source with a correlation of 0.7, and weaker dependence breaks down
# sooner (Exercise 2). They are also for outliers that lie far from the data. Wrong partners call
# for another form of the objective and a smaller $\gamma$, which {doc}`your-own-loop` gives.
#
# ```{dropdown} How the limits were set
# Each limit for pairs is two thirds of the breakdown point, rounded down. The margin is needed
# because a fit collapses at the breakdown point, and sooner if the outliers are near. At each
# limit, a sensor stuck at 6 leaves a bias below a tenth. The limit for samples is lower because a
# bad sample spoils two pairs, so a share $\varepsilon$ of bad samples spoils
# $1 - (1 - \varepsilon)^2$ of the pairs.
# ```
#
# Three rules go with the table.
#
# 1. **Go no higher than you need.** If training stays at chance, lower $\gamma$, or add a constant
#    to the logits so that zero lies between those of true and of shuffled pairs.
# 2. **Hold $\gamma$ fixed**, and do not ramp it from zero. Compare several starts by their
#    objective at that $\gamma$.
# 3. **Do not expect it to remove structure.** Outliers that resemble the data, or that repeat in
#    both $x$ and $u$ without contradicting the clean pairs, must be dealt with before the fit.
#
# ## Summary
#
# - Beyond the breakdown point a blank critic earns more than the true one. Stronger dependence,
#   as of many sources, puts that point later. So does a larger $\gamma$, which needs more clean
#   data and more training.
# - $\gamma$ removes only part of the harm of outliers that look plausible.
# - A free critic learns the same function for every $\gamma$, so $\gamma$ helps only a rigid one.
# - The objective can have a good minimum and a bad one, and a ramp from zero can lead to the bad
#   one.
#
# We have judged every fit by its critic. {doc}`outliers-in-ica` asks what becomes of the sources.
# {doc}`corrections` says where the journal paper's account differs from ours.
#
# ## Exercises
#
# **Exercise 1.** In {numref}`fig-influence-model-2` the influence of an absurd pair on $\gamma = 1$
# settles at a length of one, and not zero. Find the limiting vector. Should we mind? (Recall from
# {doc}`gamma-robustness` that far outliers in both halves move the best critic to
# $L - \log(1 - \varepsilon)$. Which parameter does that change, and at what rate?)
#
# ```{dropdown} Solution
# When both halves are spoiled and the outliers' credit is flat, the best critic rises by
# $-\log(1 - \varepsilon) \approx \varepsilon$. Only the constant $\theta_4$ moves, and
# {eq}`influence-function` reverses the sign, so the influence is $(0, 0, 0, -1)$. A constant
# changes no feature, so we need not mind.
# ```

# %% tags=["remove-cell"]
corner = predict_influence(plane.table, L, plane.features, gamma=1)[1][-1, 0]
assert distance(corner, truth.new_tensor([0, 0, 0, -1])) < 1e-2

# %% [markdown]
# **Exercise 2 (code).** The table is for a correlation of 0.7. Compute the breakdown point of
# $\gamma = 1$ for a correlation of 0.3, on `GaussianPairs.on_grid(0.3, step=0.1, reach=6)`. Give it
# as a share between 0 and 1, to three decimals. Why is it so much lower?

# %% tags=["hide-cell", "solution"]
weak = GaussianPairs.on_grid(0.3, step=0.1, reach=6)
best = total_credit(weak.table, weak.features @ weak.truth, gamma=1).item()
weak_breakdown = (best - math.sqrt(2)) / (best - 1)
# Weak dependence leaves the true critic little to gain over the blank one, so it is soon outbid.
assert 0 < weak_breakdown < breakdown[1] / 4
exercise_2 = Exercise(
    weak_breakdown, hint="The true critic is features @ truth of the new grid.", tolerance=0.001
)

# %% tags=["exercise"]
my_answer = None
exercise_2.check(my_answer)
