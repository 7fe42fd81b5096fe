# %% [markdown]
# # Where γ fails, and how to choose it
#
# The last two chapters rest on one idea: the $\gamma$-cross entropy ignores the pairs that the
# critic is sure about. So it must fail whenever the critic is *not* sure about the outliers, or
# can be talked out of being sure. In this chapter you will see five ways for that to happen:
#
# - an outlier lies where the critic is undecided;
# - the critic is flexible enough to fit the outliers too;
# - the outliers look like the data;
# - the outliers have a dependence of their own;
# - training starts from a critic that already believes them.
#
# It ends with {ref}`a table for choosing γ <choosing-gamma>`. The example is still the pair of
# correlated normal variables with the critic {eq}`quadratic-critic`, and the **bias** is still the
# relative error of its coefficient $\theta_1$ of $xu$. J is {cite:t}`sasaki2022representation`, S
# is the supplement to {cite:t}`sasaki2020robust`, and the symbols are in {doc}`../notation`.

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

from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, LABELS, TEXT_WIDTH, use_book_style
from ratiolearn.book.results import glue_table
from ratiolearn.book.theory import JointTable, Verdict, check_claim, minimise
from ratiolearn.book.theory.contamination import contaminate, outliers_in_u
from ratiolearn.book.theory.influence import measure_influence
from ratiolearn.book.theory.quadrature import (
    GaussianPairs,
    normal_weights,
    point_weights,
    quadratic_features,
)
from ratiolearn.book.theory.robustness import (
    gamma_covariance,
    predict_influence,
    score,
    total_score,
    weight,
)
from ratiolearn.ratios.objectives import gamma_cross_entropy

use_book_style()
rng = np.random.default_rng(seed)
rho, heavy = 0.7, 0.3
pairs = GaussianPairs.on_grid(rho, step=0.5, reach=10, x_step=0.1)
plane = GaussianPairs.on_grid(rho, step=0.1, reach=12)
truth, plane_L = pairs.truth, plane.features @ plane.truth


def loss(theta, table, gamma, features=pairs.features):
    return table.loss(gamma_cross_entropy, features @ theta, gamma=gamma)


def fit(table, gamma, start=truth, features=pairs.features):
    """The minimum that lies downhill from the start."""
    return minimise(partial(loss, table=table, gamma=gamma, features=features), start)


def bias(theta):
    return (theta[0] / truth[0] - 1).item()


def distance(a, b):
    return (a - b).abs().max().item()


def line_style(gamma):
    if gamma == 0:
        return {"color": COLOURS["logistic"], "label": LABELS["logistic"]}
    dashes = {1: "-", 2: "-.", 5: "--"}[gamma]
    return {"color": COLOURS["gamma"], "linestyle": dashes, "label": f"γ = {gamma}"}


# %% [markdown]
# ## An outlier on the boundary
#
# The objective ignores a pair only if its logit is far from zero. Call the curve $L(x, u) = 0$
# the **boundary**: on it, true and shuffled pairs are equally common, and the best critic is
# undecided. One might hope that the boundary stays near the data, so that every far outlier is
# ignored. It never does.
#
# ```{prf:proposition} The boundary goes on for ever
# :label: prop-endless-boundary
#
# If $L$ is continuous and $x$ ranges over a connected set, then for every $u$ there is an $x$ with
# $L(x, u) = 0$. So if the critic's gradient $g$ grows without bound as a pair moves away, the
# product $A(r)\,A(-r)\,\|g\|$ of {prf:ref}`cor-bounded-influence` is unbounded.
# ```
#
# **Proof sketch.** The mean of $e^{L(x, u)}$ over $p(x)$ is $\int p(x \mid u)\,dx = 1$. So at a
# fixed $u$, $L$ can be neither positive for all $x$ nor negative for all $x$. Where it crosses
# zero, the product is $A(0)^2\,\|g\|$. ∎
#
# When only $u$ is spoiled (model 1) this does little harm, because a clean $x$ is seldom far enough
# out to reach the boundary. When both halves are spoiled (model 2), an outlier can land right on
# it. We put one there at growing distances, and compare it with the plainly absurd pair $(-u, u)$.
# As in {doc}`gamma-robustness`, we measure the influence by adding a trace of outliers and
# refitting.


# %%
def boundary(u):
    """The smaller x at which L(x, u) = 0."""
    link, square, _, constant = truth.tolist()
    return np.roots([square, link * u, square * u**2 + constant]).min()


def point_influence(x, u, gamma, features_of=lambda grid: grid.features, start=truth):
    grid = GaussianPairs.on_grid(rho, step=0.25, reach=16, through=(x, u))
    refit = partial(fit, gamma=gamma, start=start, features=features_of(grid))
    return measure_influence(refit, grid.table, grid.point(x, u), step=1e-8).norm().item()


# %%
distances = (4, 8, 16)
on_ridge = [point_influence(boundary(u), u, gamma=1) for u in distances]
off_ridge = [point_influence(-u, u, gamma=1) for u in distances]
for u, on, off in zip(distances, on_ridge, off_ridge, strict=True):
    print(f"u = {u:2}: influence {on:5.1f} on the boundary, {off:.1f} at (-u, u)")
assert abs(math.log2(on_ridge[2] / on_ridge[1]) - 2) < 0.1
assert off_ridge[2] < off_ridge[0]

# %% tags=["remove-cell"]
maps = {
    gamma: predict_influence(plane.table, plane_L, plane.features, gamma)[1] for gamma in (0, 1)
}
large = {gamma: (each.norm(dim=-1) > 10).double().mean() for gamma, each in maps.items()}
glue_numbers(large_logistic=large[0], large_gamma=large[1])
figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 3.5), sharey=True)
for axis, gamma in zip(axes, (0, 1), strict=True):
    sizes = maps[gamma].norm(dim=-1)
    image = axis.pcolormesh(plane.x, plane.u, sizes.T, norm=LogNorm(1, 1000))
    axis.set(title=line_style(gamma)["label"], xlabel=r"outlier's $\bar x$", aspect="equal")
axes[0].contour(plane.x, plane.u, plane_L.T, [0], colors="white", linestyles=":", linewidths=1.1)
axes[0].set_ylabel(r"outlier's $\bar u$")
figure.colorbar(image, ax=axes, label="length of the influence", extend="both", shrink=0.85)
glue_figure("influence_model_2", figure)

grid = GaussianPairs.on_grid(rho, 0.25, 16, through=(boundary(distances[-1]), distances[-1]))
ridge_share = 0.01
ridge_table = contaminate(
    grid.table, grid.point(boundary(distances[-1]), distances[-1]), ridge_share
)
ridge_bias = abs(bias(fit(ridge_table, 1, features=grid.features)))
assert ridge_bias < 0.05 * ridge_share * on_ridge[-1]
glue_numbers(ridge_share=ridge_share, ridge_bias=ridge_bias)

# %% [markdown]
# On the boundary the influence grows as the square of the distance, just as that of logistic
# regression did. The formula of {prf:ref}`thm-influence` maps it over the whole plane.
#
# ```{glue:figure} influence_model_2
# :name: fig-influence-model-2
# :alt: Heat maps of influence over the plane; for γ it is large only along the curve L = 0
#
# In model 2, $\gamma$ confines large influence to thin strips along the boundary (dotted on the
# left), but there it keeps rising. The influence is longer than ten on
# {glue:text}`large_logistic:.0%` of the square for logistic regression, and on
# {glue:text}`large_gamma:.0%` for $\gamma = 1$.
# ```
#
# This is less alarming than it sounds. Influence is a slope at $\varepsilon = 0$, and far out a
# slight turn of the critic takes the boundary away from the outlier. With a real share of
# {glue:text}`ridge_share:.0%` at our furthest point, the nearest minimum has a bias of only
# {glue:text}`ridge_bias:.1%`.
#
# ## A critic that can fit anything
#
# Call a critic **free** if it can be any function of the pair, and **rigid** if, like ours, it
# must use the same few parameters everywhere. {prf:ref}`thm-gamma-minimiser` says that a free
# critic learns the log ratio of whatever data it is given, for every $\gamma$. That holds for
# contaminated data too, so with a free critic $\gamma$ makes no difference whatever. We confirm it
# on a small random table, where a free critic has one number for each cell.

# %%
table = JointTable.random(n_x, n_u, rng)
outliers = outliers_in_u(table, torch.from_numpy(rng.dirichlet(np.ones(n_u), n_x)))
overlapping = contaminate(table, outliers, heavy)


def free_fit(data, gamma):
    return minimise(partial(data.loss, gamma_cross_entropy, gamma=gamma), data.log_ratio / 2)


overlapping_fits = {gamma: free_fit(overlapping, gamma) for gamma in (0, 0.5, 2)}
for gamma, critic in overlapping_fits.items():
    print(f"γ = {gamma}: {distance(critic, table.log_ratio):.4f} from the clean log ratio")
    assert distance(critic, overlapping.log_ratio) < 1e-10

# %% [markdown]
# Those outliers overlap the data. If instead they take values of $u$ that clean data never do, a
# free critic deals with them separately, and is exact on the clean pairs (Exercise 1). Either way,
# **$\gamma$ gains over logistic regression only with a critic too rigid to serve both**.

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
    control_error=min(distance(free, table.log_ratio) for free in overlapping_fits.values()),
)

# %% [markdown]
# ## Outliers that look like data
#
# We return to the rigid critic, and compare three kinds of outlier. The first is the stuck sensor.
# The second replaces both halves of a pair by loud noise, which sometimes lands among the data. The
# third takes clean values and pairs them wrongly, so that neither half looks odd. The objective can
# have several minima, so we start from both the truth and the logistic fit, and keep the lower.

# %%
stuck_value, loud_sd = 6, 3
stuck = outliers_in_u(pairs.table, point_weights(pairs.u, stuck_value))
loud = torch.outer(normal_weights(pairs.x, sd=loud_sd), normal_weights(pairs.u, sd=loud_sd))
kinds = {"stuck": stuck, "loud noise": loud, "mismatched": pairs.table.product}
shares, biases = [0.01, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4], {}
for kind, outliers in kinds.items():
    for share in shares:
        mixed = contaminate(pairs.table, outliers, share)
        logistic_fit = fit(mixed, 0)
        biases[kind, 0, share] = bias(logistic_fit)
        for gamma in (1, 2, 5):
            minima = [fit(mixed, gamma, start) for start in (truth, logistic_fit)]
            biases[kind, gamma, share] = bias(min(minima, key=lambda t: loss(t, mixed, gamma)))
    row = ", ".join(f"{biases[kind, gamma, heavy]:z.0%}" for gamma in (0, 1, 2, 5))
    print(f"{kind:>10}, ε = {heavy}: bias for γ = 0, 1, 2, 5 is {row}")

# %% tags=["remove-cell"]
breakdown = {}
for gamma in (1, 2, 3, 5):
    best = total_score(plane.table, plane_L, gamma).item()
    breakdown[gamma] = (best - 2 ** (1 / (1 + gamma))) / (best - 1)
figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 3.3), sharey=True)
for axis, kind in zip(axes, kinds, strict=True):
    for gamma in (0, 1, 2, 5):
        values = [0, *(biases[kind, gamma, share] for share in shares)]
        axis.plot([0, *shares], values, marker="o", ms=2.5, linewidth=1.4, **line_style(gamma))
    axis.set(title=kind, xlabel=r"share of outliers $\varepsilon$")
    axis.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
for gamma in (1, 2):
    axes[0].axvline(breakdown[gamma], color=COLOURS["baseline"], linewidth=0.8, zorder=0)
axes[0].set_ylabel(r"bias of $\theta_1$")
axes[0].yaxis.set_major_formatter(PercentFormatter(1))
figure.legend(
    *axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, handlelength=4
)
glue_figure("bias", figure)
assert biases["stuck", 1, heavy] < -0.9 < -0.1 < biases["stuck", 2, heavy]
assert abs(biases["mismatched", 5, heavy] + heavy) < 0.03
glue_numbers(heavy=heavy, loud_sd=loud_sd, mismatched_loss=-biases["mismatched", 5, heavy])

# %% [markdown]
# ```{glue:figure} bias
# :name: fig-bias
# :alt: Bias against the share of outliers, for three kinds of outlier and four objectives
#
# The less the outliers look like data, the better $\gamma$ removes them. With a stuck sensor the
# fit holds and then gives way abruptly, near the breakdown points of {prf:ref}`prop-breakdown` for
# $\gamma = 1$ and $\gamma = 2$ (grey lines). Noise with standard deviation {glue:text}`loud_sd:d`
# overlaps the data, and mismatched pairs overlap them still more.
# ```
#
# With {glue:text}`heavy:.0%` of the pairs mismatched, even $\gamma = 5$ loses
# {glue:text}`mismatched_loss:.0%` of $\theta_1$. Many wrong pairs are as plausible as right ones,
# so no weight can pick them out.
#
# ## Outliers with a dependence of their own
#
# A shrunken $\theta_1$ may leave an encoder's features intact, so let us put the features at risk.
# Now $x$ has two coordinates, and only the first depends on $u$. The critic sees $x$ through an
# encoder, the projection $h_x = x_1 \cos\phi + x_2 \sin\phi$, whose angle $\phi$ should be zero.
# The outliers sit at one point $(x_1, x_2, u)$ and at its mirror image $(-x_1, -x_2, -u)$. We give
# them $x_2 = u$, so they suggest that $u$ follows the wrong coordinate.

# %% tags=["hide-input"]
small = GaussianPairs.on_grid(rho, step=0.5, reach=4.5)
nodes = small.u
x_1, x_2 = torch.cartesian_prod(nodes, nodes).T
with_nuisance = JointTable(
    (small.table.joint[:, None] * normal_weights(nodes)[:, None]).flatten(0, 1)
)


def encoder_loss(theta, table, gamma):
    h_x = x_1 * theta[4].cos() + x_2 * theta[4].sin()
    return loss(theta[:4], table, gamma, features=quadratic_features(h_x[:, None], nodes))


def mirrored(outliers):
    return (outliers + outliers.flip(0, 1)) / 2


# %%
story_share, unturned, angles = 0.1, torch.cat([truth, truth.new_zeros(1)]), {}
for place in [(-4, 4, 4), (0, 4, 4)]:
    point = torch.einsum("a,b,c->abc", *(point_weights(nodes, value) for value in place))
    mixed = contaminate(with_nuisance, mirrored(point.flatten(0, 1)), story_share)
    logistic_fit = minimise(partial(encoder_loss, table=mixed, gamma=0), unturned)
    objective = partial(encoder_loss, table=mixed, gamma=2)
    gamma_fit = min((minimise(objective, s) for s in (unturned, logistic_fit)), key=objective)
    angles[place] = [abs(math.degrees(theta[4])) for theta in (logistic_fit, gamma_fit)]
    print("outliers at {}: logistic {:.0f}° off, γ = 2 {:.0f}° off".format(place, *angles[place]))
assert angles[-4, 4, 4][1] < 5 < 20 < angles[0, 4, 4][1]

# %% tags=["remove-cell"]
glue_numbers(
    story_share=story_share,
    contrary_logistic=angles[-4, 4, 4][0],
    contrary_gamma=angles[-4, 4, 4][1],
    story_logistic=angles[0, 4, 4][0],
    story_gamma=angles[0, 4, 4][1],
)

# %% [markdown]
# Both kinds make up {glue:text}`story_share:.0%` of the data. In the first, $x_1$ has the opposite
# sign to $u$, which contradicts the clean pairs, so the encoder has to choose. Logistic regression
# turns by {glue:text}`contrary_logistic:.0f`° and $\gamma = 2$ by only
# {glue:text}`contrary_gamma:.0f`°. In the second, $x_1 = 0$, and a moderate turn lets the outliers
# pass for true pairs. Both objectives take the offer, and turn by
# {glue:text}`story_logistic:.0f`° and {glue:text}`story_gamma:.0f`°. An artefact that repeats in
# both $x$ and $u$ is real dependence, and no choice of $\gamma$ says that it is unwanted.
#
# ## Why a ramp can trap a fit
#
# Logistic regression is easier to optimise, so it is tempting to begin at $\gamma = 0$ and raise
# $\gamma$ by degrees. We call that schedule a **ramp**. But logistic regression bends the critic
# until the outliers look plausible, and $\gamma$ discounts only what looks implausible. By the time
# it arrives there may be nothing left for it to discount.
#
# We try it with outliers at $(4, -4)$ and its mirror image, and compare a ramp with a $\gamma$ that
# is **held** at its final value throughout. The **blank** start is $\theta = 0$. The **wary** start
# knows nothing of the dependence either, since $\theta_1 = 0$, but it doubts any pair that is far
# from the origin.

# %%
trap_share = 0.1
trap = contaminate(pairs.table, mirrored(pairs.point(4, -4)), trap_share)
wary = truth.new_tensor([0, -0.25, -0.25, 0.5])
schedule, ramp = [0, 0.25, 0.5, 1, 1.5, 2, 3, 4, 5], [wary]
for gamma in schedule:
    ramp.append(fit(trap, gamma, start=ramp[-1]))
ramp = dict(zip(schedule, ramp[1:], strict=True))
held = {gamma: fit(trap, gamma, start=wary) for gamma in schedule}

ends = {"ramp, wary start": ramp[2], "held, wary start": held[2]}
ends["held, blank start"] = fit(trap, 2, start=0 * truth)
for name, theta in ends.items():
    print(f"γ = 2, {name:>17}: bias {bias(theta):z5.0%}, objective {loss(theta, trap, 2):.3f}")
assert loss(held[2], trap, 2) < loss(ramp[2], trap, 2)
assert abs(bias(held[2])) < 0.05
assert max(bias(ramp[5]), bias(held[0.25]), bias(ends["held, blank start"])) < -0.9

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 2)
along = np.linspace(-0.06, 1.3, 140)
line = [ramp[2] + step * (held[2] - ramp[2]) for step in along]
axes[0].plot(
    [theta[0] for theta in line], [loss(theta, trap, 2) for theta in line], color=COLOURS["gamma"]
)
for theta, name, face, offset in [
    (ramp[2], "ramp", "white", (-15, -15)),
    (held[2], "held", COLOURS["gamma"], (-10, 9)),
]:
    spot = (theta[0].item(), loss(theta, trap, 2).item())
    axes[0].plot(*spot, "o", color=COLOURS["gamma"], mfc=face, ms=7)
    axes[0].annotate(name, spot, offset, textcoords="offset points")
axes[0].set_xlim(left=-0.35)
axes[0].set(xlabel=r"$\theta_1$, on the line through both fits", ylabel="objective, γ = 2")
for fits, name, face, dashes in [
    (held, "γ held from the start", COLOURS["gamma"], "-"),
    (ramp, "γ ramped from 0", "white", ":"),
]:
    values = [bias(theta) for theta in fits.values()]
    axes[1].plot(
        schedule, values, "o", ls=dashes, color=COLOURS["gamma"], mfc=face, lw=1.2, label=name
    )
axes[1].plot(0, bias(ramp[0]), "o", color=COLOURS["logistic"], label=LABELS["logistic"])
axes[1].set(xlabel="final γ", ylabel=r"bias of $\theta_1$")
axes[1].yaxis.set_major_formatter(PercentFormatter(1))
axes[1].legend(loc="center right")
glue_figure("trap", figure)
glue_numbers(trap_share=trap_share)

# %% [markdown]
# ```{glue:figure} trap
# :name: fig-trap
# :alt: The objective has two valleys, and a ramp of γ stays in the higher one
#
# A ramp stays in the valley that logistic regression chose, although the other is lower. Both
# schedules begin at the wary start, with {glue:text}`trap_share:.0%` of outliers.
# ```
#
# Here the logistic objective is convex, so its stage of the ramp erases whatever the start knew.
# Holding $\gamma$ fixed is no cure by itself, though. The blank start finds every outlier as
# plausible as any other pair, and falls into the same valley. So does the wary one when $\gamma$ is
# very small. What a large enough $\gamma$ does is let a sensible start count.

# %% tags=["remove-cell"]
variance = {
    gamma: gamma_covariance(plane.table, plane_L, plane.features, gamma)[0, 0].item()
    for gamma in (0, *breakdown)
}
relative = {gamma: value / variance[0] for gamma, value in variance.items()}
glue_table(
    "gamma_advice",
    ("Bad samples in a time series, below", "Spoiled pairs, below", "Use γ", "Cost in variance"),
    [
        (f"{1 - math.sqrt(1 - limit):.0%}", f"{limit:.0%}", f"{gamma}", f"× {relative[gamma]:.1f}")
        for gamma, limit in breakdown.items()
    ],
)

# %% [markdown]
# (choosing-gamma)=
# ## Choosing γ
#
# A larger $\gamma$ survives more outliers and wastes more clean data. Estimate the share of your
# data that is bad, and take the first row of the table that covers it.
#
# The limits are the breakdown points of {prf:ref}`prop-breakdown`, which count spoiled *pairs*. In
# a time series each sample is paired with the one before it and the one after it, so a share
# $\varepsilon$ of bad samples spoils $1 - (1 - \varepsilon)^2$ of the pairs. The cost, from
# {eq}`sandwich-variance`, is how many times as many clean pairs $\gamma$ needs to match the
# precision of logistic regression.
#
# ```{glue:md} gamma_advice
# :format: myst
# ```
#
# These numbers belong to one Gaussian example with very far outliers in $u$ alone, so take them as
# a rough guide. Nearer outliers break a fit sooner, and stronger dependence in the clean data lets
# it last longer. {numref}`fig-temporal-replaced` shows trained encoders at two values of $\gamma$.
# Three more rules follow from these chapters.
#
# 1. **Go no higher than you need.** Besides the variance, a large $\gamma$ can leave an untrained
#    critic with almost no gradient ({numref}`fig-cost`). If training stays at chance, centre the
#    logits or lower $\gamma$.
# 2. **Prefer a fixed $\gamma$ to a ramp from zero.** Use a start that already doubts extreme
#    pairs, and compare several starts by their objective at one $\gamma$.
# 3. **Do not expect it to remove structure.** Outliers that resemble the data, or that repeat in
#    both $x$ and $u$, need to be dealt with before the fit.
#
# ## Summary
#
# - A continuous log ratio is zero along a curve that goes on for ever. If the critic's gradient
#   grows along that curve, so does the influence of an outlier on it, even for $\gamma > 0$.
# - A free critic learns the same function for every $\gamma$. Robustness needs a rigid one.
# - $\gamma$ removes only part of the harm of outliers that resemble the data, and little of the
#   harm of those that can be reconciled with it.
# - The objective can have a good valley and a bad one, and a ramp from zero can choose the bad one.
#
# ## Exercises
#
# **Exercise 1.** Suppose that the outliers take values that clean data never do: of $u$ in model 1,
# and of both $x$ and $u$ in model 2. What does a free critic learn on the clean pairs? Does the
# objective matter?
#
# ```{dropdown} Solution
# It learns the contaminated log ratio, whether by logistic regression or any $\gamma$. On clean
# pairs, true pairs are scaled by $1 - \varepsilon$. Shuffled pairs are scaled by $1 - \varepsilon$
# in model 1, which gives $L$, and by $(1 - \varepsilon)^2$ in model 2, which gives
# $L - \log(1 - \varepsilon)$. So far outliers do not harm a free critic at all. They harm a rigid
# one, which must use the same parameters for them as for the data.
# ```
#
# **Exercise 2.** In {numref}`fig-influence-model-2` the influence of an absurd pair on $\gamma = 1$
# settles at a length of one, and not zero. Find the limiting vector. Should we mind?
#
# ```{dropdown} Solution
# When the outliers' score is flat, model 2 raises the best critic by
# $-\log(1 - \varepsilon) \approx \varepsilon$ ({doc}`heavy-contamination`). Only the constant
# $\theta_4$ moves, and {eq}`influence-function` reverses the sign, so the influence is
# $(0, 0, 0, -1)$. A constant changes no feature, so we need not mind.
# ```

# %% tags=["remove-cell"]
new_cell = torch.block_diag((1 - heavy) * table.joint, table.joint.new_tensor([[heavy]]))
raised = table.log_ratio - math.log(1 - heavy)
assert distance(apart.log_ratio[:, :n_u], table.log_ratio) < 1e-12
assert distance(JointTable(new_cell).log_ratio[:n_x, :n_u], raised) < 1e-12
assert distance(maps[1][-1, 0], truth.new_tensor([0, 0, 0, -1])) < 1e-2

# %% [markdown]
# **Exercise 3 (code).** In practice you do not know the truth, so you cannot pick a start by its
# bias. On the table `trap`, fit $\gamma = 2$ from the starts $(0, -a, -a, 2a)$ with $a$ = 0, 0.02,
# 0.25 and 1. Keep the fit with the lowest objective. Is it the right one?

# %% tags=["hide-cell", "solution"]
fits = {a: fit(trap, 2, start=truth.new_tensor([0, -a, -a, 2 * a])) for a in (0, 0.02, 0.25, 1)}
for a, theta in fits.items():
    print(f"a = {a:4}: objective {loss(theta, trap, 2):.3f}, size of bias {abs(bias(theta)):.0%}")
chosen = min(fits.values(), key=lambda theta: loss(theta, trap, 2))
# Below the breakdown point the objective tells the two valleys apart without the truth.
assert abs(bias(chosen)) < 0.05 < 0.9 < abs(bias(fits[0]))

# %% [markdown]
# ## Notes on the papers
#
# J calls the condition of {prf:ref}`cor-bounded-influence` mild, because it assumes that $|r|$
# grows without bound as a pair moves away in any direction. Our outlier on the boundary is no
# counterexample, since our critic breaks that assumption. The trouble is that J also takes the
# critic to equal the log ratio, and by {prf:ref}`prop-endless-boundary` every such critic breaks
# it. A weaker reading, that $|r|$ grows with $u$ at each fixed $x$, can be met, but does not give
# the bound. The error below is the share of the values of $u$ at which $L$ fails to change sign.


# %% tags=["hide-input"]
def share_without_boundary(r):
    return ((r.min(0).values > 0) | (r.max(0).values < 0)).double().mean()


check_claim(
    "bounded-joint-influence",
    place="J after Corollary 7",
    statement="Because $|r|$ grows without bound far from the origin, the condition for bounded "
    "influence is mild, and the influence on the γ-cross entropy is bounded when both $x$ and $u$ "
    "are contaminated.",
    verdict=Verdict.VACUOUS,
    finding="No continuous log ratio grows in that way, since it is zero somewhere for every $u$. "
    "For Gaussian pairs, the influence of an outlier on that curve is unbounded.",
    error=share_without_boundary(plane_L),
    tolerance=0,
    control="the critic $1 - x^2 - u^2$, which grows as assumed but is no log ratio",
    control_error=share_without_boundary(1 - plane.x[:, None] ** 2 - plane.u**2),
)

# %% [markdown]
# The corollary itself is not at fault, nor is its counterpart in S. To meet its condition, take the
# one-parameter critic $r = \theta L$, whose gradient $g = L$ is unbounded but vanishes on the
# boundary. The proof then promises an influence of at most four times the largest
# $A(r)\,A(-r)\,|g|$, divided by the stiffness $V$. The error is the largest influence that we
# measure, as a multiple of that promise.

# %% tags=["hide-input"] tolerance=0.05
stiffness = (plane.table.joint * weight(plane_L, 1) * plane_L**2).sum()
promised = 4 * (score(plane_L, 1) * score(-plane_L, 1) * plane_L).abs().max() / stiffness
scale_only = {
    "features_of": lambda each: each.features @ truth[:, None],
    "start": truth.new_ones(1),
}
probes = [(1, -1), (boundary(16), 16), (16, 16), (-16, 16)]

check_claim(
    "bounded-influence-condition",
    place="J Corollary 7 and S Proposition 2",
    statement="If the weighted gradient is bounded (J eq 36, S eq 46), so is the influence on the "
    "γ-cross entropy when both $x$ and $u$ are contaminated.",
    verdict=Verdict.HOLDS,
    finding="The condition is a strong one: it needs the critic's gradient to be bounded on the "
    "curve where the log ratio is zero.",
    error=np.max([point_influence(x, u, 1, **scale_only) for x, u in probes]) / promised,
    tolerance=1,
    control="logistic regression's influence, as a multiple of the same bound",
    control_error=point_influence(-16, 16, 0, **scale_only) / promised,
)
