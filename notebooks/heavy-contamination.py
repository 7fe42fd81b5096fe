# %% [markdown]
# # When outliers are common
#
# The influence function of {doc}`gamma-robustness` describes a mere trace of outliers. What if a
# third of the data is bad? The $\gamma$-cross entropy is known for **strong robustness**, which
# means a small bias even when the share of outliers is large {cite:p}`fujisawa2008robust`. In this
# chapter you will see
#
# - that outliers add one term to the clean objective;
# - that this term is not small, but that it can be *flat*, and that this is enough;
# - a theorem that says how far the fit moves, and how accurate that prediction is;
# - the share of outliers at which a critic that knows nothing beats the true one.
#
# We follow section 4.3.2 of {cite:t}`sasaki2022representation`, called J. The symbols are
# collected in {doc}`../notation`. The example is again the pair of correlated normal variables,
# with the quadratic critic {eq}`quadratic-critic` and a sensor that sticks at one value of $u$.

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
from IPython.display import display
from torch.autograd.functional import hessian, jacobian

from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.movable import Curve, MovableFigure, Panel, Slider, glue_movable
from ratiolearn.book.plots import COLOURS, use_book_style
from ratiolearn.book.theory import JointTable, Verdict, check_claim, minimise
from ratiolearn.book.theory.contamination import contaminate, outliers_in_u
from ratiolearn.book.theory.quadrature import GaussianPairs, normal_weights, point_weights
from ratiolearn.book.theory.robustness import mean_outer, score, total_score, weight
from ratiolearn.ratios.objectives import gamma_cross_entropy

use_book_style()
rng = np.random.default_rng(seed)
rho, heavy = 0.7, 0.3
pairs = GaussianPairs.on_grid(rho, step=0.5, reach=12, x_step=0.05)
truth, g = pairs.truth, pairs.features
L = g @ truth


def fit(table, gamma):
    return minimise(lambda theta: table.loss(gamma_cross_entropy, g @ theta, gamma=gamma), truth)


def stuck_at(value):
    return outliers_in_u(pairs.table, point_weights(pairs.u, value))


def distance(a, b):
    return (a - b).abs().max().item()


# %% [markdown]
# ## Outliers add a term to the score
#
# Think of the $\gamma$-cross entropy as an examination. A true pair earns the score $A(r)$, which
# is near one if its logit is high and near zero if it is low. A shuffled pair earns $A(-r)$. The
# critic's **total score** is
#
# $$
# M(r) = \E_+ A(r) + \E_- A(-r),
# $$ (total-score)
#
# and the objective {eq}`gamma-objective` is $-\log(M) / \gamma$. So to minimise the objective is to
# maximise $M$. The total is a sum over pairs, and we may add up the clean pairs and the outliers
# separately. Recall that model 1 spoils only $u$, and that model 2 may spoil both halves. We write
# $\delta(x)$ and $\delta(u)$ for the marginals of the outliers' distribution $\delta(x, u)$, and
# sums run over all $x$ and $u$.
#
# ```{prf:proposition} The contaminated score
# :label: prop-contaminated-score
#
# With a share $\varepsilon$ of outliers, every critic's total score in model 1 is
#
# $$
# \begin{aligned}
# \bar M &= (1 - \varepsilon)\,M + \varepsilon\,\nu_1, \\
# \nu_1 &= \textstyle\sum \delta(x, u)\,A(r) + \sum p(x)\delta(u)\,A(-r).
# \end{aligned}
# $$
#
# In model 2 it is
#
# $$
# \begin{aligned}
# \bar M &= (1 - \varepsilon)\big[M - \varepsilon\,\E_- A(-r)\big] + \varepsilon\,\nu_2, \\
# \nu_2 &= \textstyle\sum \delta(x, u)\,A(r) + \varepsilon \sum \delta(x)\delta(u)\,A(-r) \\
# &\quad + \textstyle (1 - \varepsilon) \sum \big[p(x)\delta(u) + \delta(x)p(u)\big] A(-r).
# \end{aligned}
# $$
# ```
#
# **Proof sketch.** Multiply out the distribution of shuffled pairs, $\bar p(x)\,\bar p(u)$. In
# model 1 a shuffled pair is clean if its $u$ is, which has the chance $1 - \varepsilon$, just as
# for a true pair. In model 2 both halves must be clean, and the chance is $(1 - \varepsilon)^2$.
# All the other pairs go into $\nu$. ∎
#
# We call $\nu_1$ or $\nu_2$ the **outliers' score**, because it is earned by the pairs that hold an
# outlier. Here is the first, with the identity tried on a stuck sensor.


# %%
def nu_1(table, outliers, r, gamma):
    shuffled = torch.outer(table.marginal_x, outliers.sum(0))
    return (outliers * score(r, gamma) + shuffled * score(-r, gamma)).sum()


whole = total_score(contaminate(pairs.table, stuck_at(4), heavy), L, gamma=1)
parts = total_score(pairs.table, L, gamma=1), nu_1(pairs.table, stuck_at(4), L, gamma=1)
print(f"{whole:.4f} = {1 - heavy:g} × {parts[0]:.4f} + {heavy:g} × {parts[1]:.4f}")
assert abs(whole - (1 - heavy) * parts[0] - heavy * parts[1]) < 1e-12

# %% [markdown]
# The checks do the same in both models, with a random table, random outliers and a random critic.

# %% tags=["hide-input"]
table = JointTable.random(n_x, n_u, rng)
critic = torch.from_numpy(rng.standard_normal((n_x, n_u)))
only_u = outliers_in_u(table, torch.from_numpy(rng.dirichlet(np.ones(n_u), n_x)))
both = torch.from_numpy(rng.dirichlet(np.ones(n_x * n_u))).reshape(n_x, n_u)


def nu_2(table, outliers, r, gamma, share):
    delta_x, delta_u = outliers.sum(1), outliers.sum(0)
    torn = torch.outer(table.marginal_x, delta_u) + torch.outer(delta_x, table.marginal_u)
    shuffled = (1 - share) * torn + share * torch.outer(delta_x, delta_u)
    return (outliers * score(r, gamma) + shuffled * score(-r, gamma)).sum()


def split_error(outliers, model, gamma):
    clean = total_score(table, critic, gamma)
    if model == 1:
        nu = nu_1(table, outliers, critic, gamma)
    else:
        nu = nu_2(table, outliers, critic, gamma, heavy)
        clean = clean - heavy * (table.product * score(-critic, gamma)).sum()
    actual = total_score(contaminate(table, outliers, heavy), critic, gamma)
    return abs(actual - (1 - heavy) * clean - heavy * nu).item()


for model, outliers, place, spoiled in [
    (1, only_u, "8, eq 38", "only $u$ is"),
    (2, both, "13, eq 91", "both $x$ and $u$ are"),
]:
    claim = check_claim(
        f"contaminated-score-model-{model}",
        place=f"J Proposition {place}",
        statement=f"When {spoiled} contaminated, the γ-cross entropy splits into a part on clean "
        rf"pairs and a remainder of the order of the outliers' score $\nu_{model}$.",
        verdict=Verdict.HOLDS,
        error=np.max([split_error(outliers, model, gamma) for gamma in (0.5, 1, 5)]),
        tolerance=1e-13,
        control="the split of model 1 on data of model 2",
        control_error=split_error(both, model=1, gamma=1),
    )
    display(claim)

# %% [markdown]
# Suppose for a moment that we could drop $\nu$. In model 1 what is left is a multiple of the clean
# score, so the best critic is still $L$. In model 2 what is left has too few shuffled pairs, by the
# factor $1 - \varepsilon$. Having fewer shuffled pairs only raises the best critic by a constant,
# as in the first exercise of {doc}`density-ratios`, and a constant does no harm to an encoder.


# %% tags=["hide-input"]
def free_fit(data, gamma, **options):
    objective = partial(data.loss, gamma_cross_entropy, gamma=gamma, **options)
    return minimise(objective, start=data.log_ratio / 2)


raised = table.log_ratio - math.log(1 - heavy)
leading = [free_fit(table, gamma, negatives=(1 - heavy) * table.product) for gamma in (0.5, 1, 2)]

check_claim(
    "semistrong-minimiser",
    place="J eq 93",
    statement="When both $x$ and $u$ are contaminated, the part of the γ-cross entropy on clean "
    r"pairs is minimised at the log ratio plus a constant, $L - \log(1 - \varepsilon)$.",
    verdict=Verdict.HOLDS,
    error=distance(torch.stack(leading), raised),
    tolerance=1e-10,
    control=r"the whole contaminated objective, with $\nu_2$",
    control_error=distance(free_fit(contaminate(table, both, heavy), 1), raised),
)

# %% [markdown]
# ## The outliers' score is not small
#
# It is tempting to argue that far outliers earn almost nothing, so that $\nu$ can indeed be
# dropped. That is right when we fit a *density*, as in {doc}`gamma-whitening`. But a classifier
# that gives a pair a low score as a true pair gives it a high score as a shuffled one, and the
# outliers are in both classes.
#
# ```{prf:proposition} A floor under the outliers' score
# :label: prop-score-floor
#
# For every critic, $\nu_1 \ge \sum \min\big(\delta(x, u),\ p(x)\delta(u)\big)$. In particular,
# $\nu_1 \ge 1$ if the outliers do not depend on $x$.
# ```
#
# **Proof sketch.** Write $P = \sigma((1 + \gamma) r)$ and $k = \gamma / (1 + \gamma)$. Then
# $A(r) + A(-r) = P^k + (1 - P)^k$, which is at least one because $k < 1$. Apply this at each
# $(x, u)$ to the mass that the two classes share. Outliers that ignore $x$ share all of it. ∎

# %%
nus = {u: nu_1(pairs.table, stuck_at(u), L, gamma=1).item() for u in (0, 2, 4, 6, 10)}
for u, nu in nus.items():
    print(f"stuck at {u:2}: the true critic has ν₁ = {nu:.4f}")
assert min(nus.values()) >= 1

# %% [markdown]
# ## It is flat, and that is enough
#
# Adding a constant to a function does not move its maximum. So the size of $\nu_1$ is beside the
# point, and what matters is whether the critic can *change* it. The score $A$ levels off at both
# ends. If **the critic is sure about every pair that holds an outlier**, rightly or wrongly, then a
# small change of $\theta$ leaves their scores as they were.
#
# To make this exact, divide the contaminated score by $1 - \varepsilon$. We are then maximising
# $M + \kappa\,\nu_1$, where $\kappa = \varepsilon / (1 - \varepsilon)$ is the number of outliers
# for each clean pair. The clean score is a hill with its top at $\theta^*$. Its matrix of second
# derivatives there is $-\gamma V$, where $V$ is the stiffness of {prf:ref}`thm-influence`. The
# outliers tilt the hill. If it were a parabola and the tilt a plane, the top would move by the
# slope over the curvature,
#
# $$
# d = \kappa\,(\gamma V)^{-1}\,\nabla \nu_1(\theta^*).
# $$ (predicted-shift)
#
# The theorem says how much can go wrong when they are not. The norm of a matrix is the largest
# factor by which it stretches a vector.
#
# ```{prf:theorem} Strong robustness
# :label: thm-strong-robustness
#
# In model 1, let $\gamma > 0$ and $0 \le \varepsilon < 1$. Let $r = L$ at $\theta^*$, let $V$ be
# invertible, and let $M$ and $\nu_1$ have continuous second derivatives in $\theta$. On the ball
# $\|\theta - \theta^*\| \le 2\|d\|$, measure the departure from a tilted parabola by
#
# $$
# c = \max_\theta \big\| (\gamma V)^{-1} \big(\gamma V + \nabla^2 M + \kappa \nabla^2 \nu_1\big)
# \big\|.
# $$
#
# If $c \le 1/2$, then the contaminated objective has exactly one stationary point
# $\theta_\varepsilon$ in that ball. It is a strict local minimum, and
#
# $$
# \|\theta_\varepsilon - \theta^* - d\| \le 2c\,\|d\|.
# $$
# ```
#
# **Proof sketch.** Consider the step that takes $\theta$ to
# $\theta + (\gamma V)^{-1} \nabla (M + \kappa \nu_1)$. Its fixed points are the stationary points.
# It takes $\theta^*$ to $\theta^* + d$, and its Jacobian is the matrix in the definition of $c$, so
# it shrinks distances by the factor $c$. Every point of the ball therefore lands within
# $2c\,\|d\|$ of $\theta^* + d$, which is inside the ball again. By the contraction mapping theorem
# there is exactly one fixed point, and it lies that close. Finally, with $c < 1$ the second
# derivatives are too near $-\gamma V$ for the score to curve upwards in any direction. ∎
#
# Nothing here asks that $\varepsilon$ or $\nu_1$ be small. It is the slope and the curvature of
# $\nu_1$ that count, and both vanish as the outliers move away. We compute $d$ for several stuck
# values, with $\gamma = 2$ and {glue:text}`heavy:.0%` of outliers, and compare it with a refit.

# %%
gamma, kappa = 2, heavy / (1 - heavy)
curvature = gamma * mean_outer(pairs.table.joint * weight(L, gamma), g, g)


def outlier_score(theta, u):
    return nu_1(pairs.table, stuck_at(u), g @ theta, gamma)


stuck_values, predicted, shifts = [1, 2, 3, 4, 6, 8, 10, 12], {}, {}
for u in stuck_values:
    slope = jacobian(partial(outlier_score, u=u), truth)
    predicted[u] = kappa * torch.linalg.solve(curvature, slope)
    shifts[u] = fit(contaminate(pairs.table, stuck_at(u), heavy), gamma) - truth

# %% tags=["remove-cell"]
figure, axis = plt.subplots(figsize=(5.5, 3.2))
heights = [outlier_score(truth, u) for u in stuck_values]
axis.semilogy(stuck_values, heights, "s--", color=COLOURS["baseline"], label=r"score $\nu_1$")
lengths = [[vector.norm() for vector in each.values()] for each in (predicted, shifts)]
axis.semilogy(stuck_values, lengths[0], color=COLOURS["truth"], lw=1, label="predicted shift $d$")
axis.semilogy(stuck_values, lengths[1], "o", color=COLOURS["gamma"], label="shift of the fit")
axis.set(xlabel=r"stuck value $\bar u$", ylabel=r"score, or length of the shift in $\theta$")
axis.legend(loc="lower left")
glue_figure("flatness", figure)
glue_numbers(heavy=heavy)

# %% [markdown]
# ```{glue:figure} flatness
# :name: fig-flatness
# :width: 550px
# :alt: ν₁ stays at one while the shift of the fit falls by orders of magnitude
#
# As the outliers move away, their score stays near one, and yet the shift of the fit falls by
# orders of magnitude. It follows the slope of $\nu_1$, and not its size.
# ```
#
# To test the bound itself we need $c$. The folded cell estimates it by the largest value at the
# ends of the ball's axes and along $d$. The theorem is silent about near outliers, for which
# $c > 1/2$. For far ones it holds the error of the prediction, as a share of $\|d\|$, below $2c$.


# %% tags=["hide-input"]
def departure(u):
    def tilted(theta):
        return total_score(pairs.table, g @ theta, gamma) + kappa * outlier_score(theta, u)

    d = predicted[u]
    radii = 2 * torch.cat([d.norm() * torch.eye(4), d[None]])
    gaps = [curvature + hessian(tilted, truth + step) for step in torch.cat([radii, -radii])]
    return torch.linalg.matrix_norm(curvature.inverse() @ torch.stack(gaps), 2).max().item()


departures = {u: departure(u) for u in (3, 8, 10, 12)}
for u, c in departures.items():
    error = (shifts[u] - predicted[u]).norm() / predicted[u].norm()
    promise = f"the theorem allows {2 * c:.2%}" if c <= 0.5 else "the theorem does not apply"
    print(f"stuck at {u:2}: c = {c:.4f}; the prediction is off by {error:.2%}, and {promise}")
    assert c > 0.5 or error <= 2 * c
assert departures[10] < 0.5 < departures[3]

# %% [markdown]
# The same reasoning applies in model 2, with $\nu_2$ for $\nu_1$ and with the raised critic
# $L - \log(1 - \varepsilon)$ as the top of the hill.
#
# ## What breaks it: too many outliers
#
# The theorem promises only a *local* minimum, and there may be a better one elsewhere. On far
# outliers the true critic earns about one: full marks in one class and none in the other. The
# **blank critic** $r = 0$ hedges, and earns $M_0 = 2 A(0) = 2^{1/(1 + \gamma)}$ on any data at
# all. That is more than one, so with enough outliers it pays better to know nothing. The share at
# which this happens is the **breakdown point**.
#
# ```{prf:proposition} A breakdown point
# :label: prop-breakdown
#
# In model 1, let the outliers be so far out that $\nu_1 = 1$ at $r = L$. Then the blank critic has
# a lower objective than the true one exactly when
#
# $$
# \varepsilon > \varepsilon^* = \frac{M(L) - M_0}{M(L) - 1}.
# $$
# ```
#
# **Proof sketch.** Solve $(1 - \varepsilon)\,M(L) + \varepsilon < M_0$ for $\varepsilon$. ∎
#
# A larger $\gamma$ takes $M_0$ towards one, which removes the reward for hedging. The cell
# confirms that the package's objective changes its mind right at $\varepsilon^*$.

# %%
for gamma in (0.5, 1, 2, 3, 5):
    best, blank = total_score(pairs.table, L, gamma).item(), 2 ** (1 / (1 + gamma))
    breakdown = (best - blank) / (best - 1)
    print(f"γ = {gamma}: breakdown at {breakdown:.1%}")
    for offset in (-0.002, 0.002):
        mixed = contaminate(pairs.table, stuck_at(12), breakdown + offset)
        objective = partial(mixed.loss, gamma_cross_entropy, gamma=gamma)
        assert (objective(0 * L) < objective(L)) == (offset > 0)

# %% tags=["remove-cell"]
gammas, shares = [0.5, 1, 2, 3, 5], np.arange(15) / 20
scales, farthest = np.concatenate([np.arange(20) / 200, np.arange(2, 33) / 20]), stuck_at(12)
gains = np.empty((len(gammas), len(shares), len(scales)))
for row, gamma in zip(gains, gammas, strict=True):
    clean = np.array([total_score(pairs.table, t * L, gamma).item() for t in scales])
    outlying = np.array([nu_1(pairs.table, farthest, t * L, gamma).item() for t in scales])
    total = np.outer(1 - shares, clean) + np.outer(shares, outlying)
    row[:] = (total - clean[0]) / (clean.max() - clean[0])
assert (scales[scales > 0.5][gains[..., scales > 0.5].argmax(-1)] == 1).all()
curves = [
    Curve("clean data", scales, gains[:, :1], COLOURS["truth"], ":"),
    Curve("with outliers", scales, gains, COLOURS["gamma"]),
    Curve("level of the blank critic", scales[[0, -1]], [0, 0], COLOURS["baseline"], "--"),
]
movable = MovableFigure(
    [
        Slider("γ", [f"{gamma:g}" for gamma in gammas], start=1),
        Slider("share of outliers", [f"{share:.0%}" for share in shares], start=3),
    ],
    [Panel(curves, "scale t of the critic r = t L", "gain in score", (0, 1.6), (-1.2, 1.1))],
    np.where(
        gains[..., scales == 1][..., 0] > 0,
        "The true critic, at t = 1, scores higher than the blank one.",
        "Breakdown: the blank critic, at t = 0, scores higher than the true one.",
    ),
)
glue_movable("breakdown", movable)

# %% [markdown]
# ```{glue:figure} breakdown
# :name: fig-breakdown
# :alt: With outliers the score has one peak at the blank critic and another at the true one
#
# Far outliers lower the hill without moving its top. The curves follow the total score from the
# blank critic ($t = 0$) through the true one ($t = 1$). They show the gain over the blank critic,
# as a share of the best gain on clean data. As outliers become more common, the peak at $t = 1$
# sinks until the blank critic is higher. A larger $\gamma$ lifts it back.
# ```
#
# ```{glue} breakdown_sliders
# ```
#
# Notice the dip between the two peaks. It can hold a fit that starts near the blank critic, even
# when the true critic is the better one. {doc}`gamma-limits` returns to this.
#
# ## Summary
#
# - The $\gamma$-cross entropy maximises a total score, to which outliers add a term $\nu$.
# - That term is not small, since outliers are in both classes. It is flat where the critic is
#   sure about them.
# - A local minimum then stays near the truth, at a distance set by the slope of $\nu$, even when
#   outliers are common.
# - Beyond the breakdown point a blank critic does better. A larger $\gamma$ puts that point later.
#
# ## Exercises
#
# **Exercise 1.** The floor of {prf:ref}`prop-score-floor` can be low for outliers that depend on
# $x$. Show that at $r = L$, *any* outliers of model 1 have $\nu_1 \ge 1 - m$, where $m$ is the
# largest value of $e^{-r}\,(1 - A(-r))$ over all $r$.
#
# ```{dropdown} Solution
# By the definition of $m$, $A(-r) \ge 1 - m\,e^r$. Average over $p(x)$ at a fixed $u$, and use
# $\sum_x p(x)\,e^{L(x, u)} = 1$. The second term of $\nu_1$ is therefore at least $1 - m$ wherever
# the outliers are. For $\gamma = 1$ this floor is {glue:text}`floor:.2f`.
# ```

# %% tags=["remove-cell"]
logits = torch.linspace(-12, 12, 9601, dtype=torch.float64)
floor = 1 - ((1 - score(-logits, 1)) / logits.exp()).max()
assert 0.5 < floor <= (pairs.table.marginal_x @ score(-L, 1)).min()
glue_numbers(floor=floor)

# %% [markdown]
# **Exercise 2 (code).** Does the breakdown point depend on the clean data? Compute it at
# $\gamma = 1$ for the correlations 0.3, 0.5, 0.7 and 0.9, and explain the trend.

# %% tags=["hide-cell", "solution"]
limits = []
for correlation in (0.3, 0.5, 0.7, 0.9):
    grid = GaussianPairs.on_grid(correlation, step=0.1, reach=6)
    best = total_score(grid.table, grid.features @ grid.truth, gamma=1).item()
    limits.append((best - math.sqrt(2)) / (best - 1))
    print(f"correlation {correlation}: breakdown at {limits[-1]:.1%}")
# Weak dependence leaves the true critic little to gain over the blank one, so it is soon outbid.
assert (np.diff(limits) > 0).all()
assert limits[0] < 0.05 < 0.3 < limits[-1]

# %% [markdown]
# ## Notes on the papers
#
# {prf:ref}`prop-contaminated-score` is the exact form of J's Propositions 8 and 13, which take
# logarithms and leave a remainder of order $\kappa \nu$. J then reaches strong robustness by
# arguing that $\nu$ is small. The conclusion survives as {prf:ref}`thm-strong-robustness`, though
# the reason is a different one. The error below is the larger of the furthest outliers' shift and
# the relative error of its prediction.

# %% tags=["hide-input"]
errors = {u: ((shifts[u] - predicted[u]).norm() / shifts[u].norm()).item() for u in (3, 12)}

check_claim(
    "strong-robustness",
    place="J section 4.3.2",
    statement="The bias of the γ-cross entropy stays small under heavy contamination, because "
    r"the outliers' score $\nu_1$ is small.",
    verdict=Verdict.CORRECTED,
    finding=r"A local minimum stays near the truth when $\nu_1$ is flat. Its shift is "
    r"proportional to the gradient of $\nu_1$.",
    error=np.max([errors[12], shifts[12].norm().item()]),
    tolerance=0.01,
    control=r"nearby outliers, whose $\nu_1$ is not flat",
    control_error=min(errors[3], shifts[3].norm().item()),
)

# %% [markdown]
# By {prf:ref}`prop-score-floor`, $\nu_1$ can be small only if the outliers have a dependence of
# their own, and the critic has learned to *reverse* it. That contrived case is our control.

# %% tags=["hide-input"]
opposed = outliers_in_u(pairs.table, normal_weights(pairs.u, mean=-pairs.x[:, None], sd=0.05))
reversing = 20 * (torch.outer(pairs.table.marginal_x, opposed.sum(0)) - opposed).sign()

check_claim(
    "outlier-score-model-1",
    place="J after Proposition 8",
    statement=r"When only $u$ is contaminated, outliers in the tails have a small score $\nu_1$.",
    verdict=Verdict.FALSE,
    finding=r"For outliers that ignore $x$, $\nu_1 \ge 1$. In the tails it tends to 1, not to 0.",
    error=np.max([1 - min(nus.values()), abs(nus[10] - 1)]),
    tolerance=1e-3,
    control="outliers $u = -x$ and a critic built to reverse them",
    control_error=abs(nu_1(pairs.table, opposed, reversing, gamma=1) - 1),
)

# %% [markdown]
# Where does the argument for a small $\nu_1$, which is J's Lemma 12, go astray? It splits the
# critic as $r = \ell(x, u) + b(u)$, where $\ell$ models $\log p(u \mid x)$ and $b$ models
# $-\log p(u)$. It then bounds the first term of $\nu_1$ by the Cauchy-Schwarz inequality:
#
# $$
# \sum \delta\,A(r) \le \Big(\sum \delta\,A(r)^2 e^{-\gamma \ell}\Big)^{1/2}
# \Big(\sum \delta\,e^{\gamma \ell}\Big)^{1/2}.
# $$
#
# The second term is treated likewise, with $-b$ for $\ell$. J assumes that the first factor is
# finite (its assumption D1) and that the second is "sufficiently small" (D2). The inequality is
# right, so the lemma holds if that means small enough to outweigh the first factor. But the floor
# shows that this cannot happen for outliers that ignore $x$: one factor grows as the other shrinks.
# We can watch it do so by moving a constant from $\ell$ to $b$, which leaves the critic unchanged.


# %% tags=["hide-input"]
def lemma_12(outliers, r, shift):
    """The larger integral of D1, the larger of D2, and ν₁, for γ = 1."""
    b = pairs.u**2 / 2 + math.log(2 * math.pi) / 2 + shift
    shuffled = torch.outer(pairs.table.marginal_x, outliers.sum(0))
    terms = [(outliers, score(r, 1), (r - b).exp()), (shuffled, score(-r, 1), (-b).exp())]
    d1 = max((mass * A**2 / tail).sum() for mass, A, tail in terms)
    d2 = max((mass * tail).sum() for mass, _, tail in terms)
    return d1.item(), d2.item(), nu_1(pairs.table, outliers, r, gamma=1).item()


for shift in (0, 10, 20):
    d1, d2, nu = lemma_12(stuck_at(4), L, shift)
    print(f"moving {shift:2}: the first sum is {d1:.1e}, the second {d2:.1e}, and ν₁ = {nu:.4f}")
    assert math.isfinite(d1)
_, reversed_d2, reversed_nu = lemma_12(opposed, reversing, shift=50)

check_claim(
    "outlier-score-lemma",
    place="J Lemma 12",
    statement=r"The outliers' score $\nu_1$ is small if one pair of integrals over the outliers is "
    "finite (assumption D1) and another is small enough (D2).",
    verdict=Verdict.VACUOUS,
    finding="For outliers that ignore $x$, they are never small enough. Moving a constant between "
    r"the critic's terms shrinks the second pair at will, but the first grows and $\nu_1 \ge 1$.",
    error=np.max([d2, 1 - nu]),
    tolerance=1e-10,
    control=r"the reversing critic, which meets D2 and has $\nu_1 < 1$",
    control_error=np.max([reversed_d2, 1 - reversed_nu]),
)

# %% [markdown]
# J makes the same argument for model 2, where the score of typical outliers is not small either.
# Take an outlier so absurd that the true critic rejects every pair that it is part of. The shuffled
# ones among those all earn a full score, and their coefficients in $\nu_2$ add up to
# $2 - \varepsilon$.

# %% tags=["hide-input"]
absurd = pairs.point(10, -10)
rejecting = torch.where(absurd > 0, -20, 20).double()


def gap_from_full_score(r):
    return abs(nu_2(pairs.table, absurd, r, gamma=1, share=heavy) - (2 - heavy))


check_claim(
    "outlier-score-model-2",
    place="J after Proposition 13",
    statement=r"When both $x$ and $u$ are contaminated, outliers in the tails have a small score "
    r"$\nu_2$.",
    verdict=Verdict.FALSE,
    finding=r"At the true critic, a far outlier has $\nu_2$ near $2 - \varepsilon$.",
    error=gap_from_full_score(L),
    tolerance=1e-3,
    control="a critic built to reject the outlier and accept its halves",
    control_error=gap_from_full_score(rejecting),
)
