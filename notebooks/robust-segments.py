# %% [markdown]
# # Robust classification of segments
#
# Time-contrastive learning has no shuffled pairs. It cuts a recording into $K$ segments, and trains
# a classifier to name the segment $u$ from which a sample $x$ came ({doc}`outliers-in-ica`). Can
# the $\gamma$-cross entropy protect that too? The method that results is called robust TCL, or
# **RTCL**. In this chapter you will see
#
# - the $\gamma$-cross entropy for many classes, and that it too is a clean objective plus a
#   remainder;
# - that a softmax cannot reject a sample outright, which puts a floor under that remainder;
# - on a small exact example, when the sources are rescued and when they are not.
#
# We follow section F of the supplement to {cite:t}`sasaki2020robust`, called S. The symbols are
# collected in {doc}`../notation`.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # unused: these exact sums are too small to gain from a GPU
n_segments = 256

# %% tags=["hide-input"]
import math
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch

from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, LABELS, use_book_style
from ratiolearn.book.theory import Verdict, check_claim, minimise
from ratiolearn.book.theory.multiclass import multiclass_loss
from ratiolearn.book.theory.quadrature import even_nodes

use_book_style()
rng = np.random.default_rng(seed)
tensor = partial(torch.tensor, dtype=torch.float64)


def uniform(low, high, *shape):
    return tensor(rng.uniform(low, high, shape))


def distance(a, b):
    return (a - b).abs().max().item()


def worst(errors):
    return np.max(np.abs(list(errors)))


def order(sizes, errors):
    """The slope of the errors against the sizes on logarithmic axes."""
    return np.polyfit(np.log(list(sizes)), np.log(list(errors)), 1)[0]


def contrast(values):
    """Each segment's value minus that of the reference segment, u₀."""
    return values[..., 1:] - values[..., :1]


# %% [markdown]
# ## A score for many classes
#
# The classifier gives a logit $r(x, u)$ to each segment. With two classes, the score in
# {eq}`gamma-objective` was made in three steps: *sharpen* the logit by the factor $1 + \gamma$,
# turn it into a probability, and raise that to a power. With $K$ classes we do the same, with a
# softmax for the probability. Let $P(u \mid x)$ be the softmax of $(1 + \gamma)\,r$, and let $\E_+$
# be the mean over samples with their true segments. Then
#
# $$
# \begin{aligned}
# A(x, u) &= P(u \mid x)^{\gamma / (1 + \gamma)}, \\
# J_\gamma(r) &= -\frac1\gamma \log \E_+ A(x, u).
# \end{aligned}
# $$ (ica-multiclass-objective)
#
# The score $A$ is near one when the classifier is sure of the right segment, and near zero when it
# is sure of a wrong one. As $\gamma \to 0$ the objective becomes the ordinary cross entropy. Let us
# compare the two on one sample, as the classifier grows more sure of a wrong segment.


# %%
def score(logits, gamma):
    return ((1 + gamma) * logits).softmax(-1) ** (gamma / (1 + gamma))


for mistake in (0, 2, 5, 20):
    logits = tensor([0, mistake, 0])  # the true segment is the first
    entropy, mark = -logits.log_softmax(0)[0], score(logits, gamma=1)[0]
    print(f"wrong logit {mistake:2}: cross entropy {entropy:5.2f}, score at γ = 1 {mark:.4f}")

# %% [markdown]
# The cross entropy grows without limit. The score cannot fall below zero, so once a sample is lost
# it costs nothing more.
#
# ## The same split
#
# As in {eq}`ica-contamination`, a share $\varepsilon(u)$ of segment $u$ is outliers from a density
# $\delta$. The mean score is a sum over samples, so we can split it as we did in
# {prf:ref}`thm-ica-split`.
#
# ```{prf:theorem} The split for many classes
# :label: thm-ica-multiclass
#
# Let $\gamma > 0$. Write $\E_+ A = M^\circ + \nu_+$, where $M^\circ$ is earned by clean samples and
# $\nu_+$ by outliers, and call $J^\circ_\gamma = -\log(M^\circ) / \gamma$ the clean objective. Then
# $J_\gamma = J^\circ_\gamma - \log(1 + \nu_+ / M^\circ) / \gamma$. The minimisers of the clean
# objective are, for any function $c$,
#
# $$
# \begin{aligned}
# r(x, u) = \log p(x \mid u) &+ \log\big[(1 - \varepsilon(u))\,p(u)\big] \\ &+ c(x).
# \end{aligned}
# $$
# ```
#
# **Proof sketch.** The split is the same as before. For the minimiser fix $x$, and let
# $m_u = (1 - \varepsilon(u))\,p(u)\,p(x \mid u)$ be its clean mass in segment $u$. With
# $k = \gamma / (1 + \gamma)$ we are maximising $\sum_u m_u P_u^k$ over probabilities $P_u$. That is
# concave, and at its maximum $m_u P_u^{k - 1}$ is the same for every $u$. So $P_u$ is proportional
# to $m_u^{1 + \gamma}$, and undoing the sharpening leaves $r = \log m_u$ plus a constant. ∎
#
# The first term is the clean log density, which is what TCL needs. The second says how much clean
# data each segment holds, and goes into the constant terms of the classifier's last layer. The
# third cancels in a softmax. We check the minimiser on a table with six values of $x$ and three
# segments of unequal length, comparing each segment's logit with that of the first.

# %%
p_u, eps_u = tensor([0.2, 0.3, 0.5]), tensor([0.3, 0.1, 0.2]) + uniform(-0.03, 0.03, 3)


def conditional(support=1):
    """A random distribution of x in each column, on the cells that are allowed."""
    weights = uniform(0.3, 1, 6, 3) * support
    return weights / weights.sum(0)


def fitted_contrasts(joint, gamma):
    loss = partial(multiclass_loss, joint=joint, gamma=gamma)
    return contrast(minimise(loss, torch.zeros_like(joint)))


p_x_given_u = conditional()
clean_mass = (1 - eps_u) * p_u * p_x_given_u
miss = distance(fitted_contrasts(clean_mass, gamma=1), contrast(clean_mass.log()))
print(f"the fit is {miss:.4f} from the theorem's logits")
assert miss < 1e-9

# %% [markdown]
# For the split we hold the package's objective against our own `score`, at random logits.

# %% tags=["hide-input"]
wild = torch.arange(6)[:, None] % 3 == torch.arange(3)
p_clean = conditional(~wild)
clean, outliers = (1 - eps_u) * p_u * p_clean, eps_u * p_u * conditional(wild)
gammas, logits = [0.25, 0.5, 1.0, 2.0], uniform(-2, 2, 6, 3)


def split_error(r, gamma, package_gamma):
    M, nu = ((part * score(r, gamma)).sum() for part in (clean, outliers))
    leading, full = (multiclass_loss(r, part, package_gamma) for part in (clean, clean + outliers))
    expected = torch.stack([-M.log(), (nu / M).log1p()]) / gamma
    return distance(torch.stack([leading, leading - full]), expected)


check_claim(
    "ica-multiclass-split",
    place="S eq 54",
    statement="The γ-cross entropy for many classes is a clean objective plus a remainder of the "
    "order of the outliers' score.",
    verdict=Verdict.HOLDS,
    finding=r"The remainder is exactly $-\log(1 + \nu_+ / M^\circ) / \gamma$, where $\nu_+$ is the "
    r"score of the outliers and $M^\circ$ that of the clean samples.",
    error=worst(split_error(logits, g, g) for g in gammas),
    tolerance=1e-13,
    control="the ordinary cross entropy in its place",
    control_error=np.min([split_error(logits, g, 0.0) for g in gammas]),
)

# %% [markdown]
# ## When is the remainder small?
#
# A softmax can reject a segment only by preferring another. That suits outliers which look like
# *another segment's* clean data. The classifier names that other segment, and they earn almost
# nothing: as in {prf:ref}`prop-ica-remainder-rate`, their score falls like $t^\gamma$ within a
# distance $t$ of the clean density.
#
# Outliers that look alike in every segment are different. Whichever segment the classifier names,
# it is right for one in $K$ of them.
#
# ```{prf:proposition} A floor under the remainder
# :label: prop-ica-remainder-floor
#
# If the $K$ segments are equally likely and share one $\varepsilon$ and one $\delta$, then for
# every critic
#
# $$
# \frac{1}{K} \le \frac{\nu_+}{\varepsilon} \le \frac{1}{K^{\gamma / (1 + \gamma)}}.
# $$
# ```
#
# **Proof sketch.** At each $x$ the outliers' mean score is
# $\frac1K \sum_u P_u^{\gamma / (1 + \gamma)}$. This is concave in $P$, so it is least when the
# classifier is certain and greatest when it is undecided. ∎
#
# To watch it move between the bounds, we rank {glue:text}`n_segments:d` segments at random for each
# of a few outliers, and multiply the ranks by a growing confidence to make the logits.

# %%
even = torch.full((20, n_segments), 1 / (20 * n_segments), dtype=torch.float64)
ranks = tensor(np.stack([rng.permutation(n_segments) for _ in range(20)]))
confidences = [0.0, 0.01, 0.1, 1.0, 100.0]


def outlier_score(r, outliers, gamma):
    """The score that these samples earn, read back from the package's objective."""
    return (-gamma * multiclass_loss(r, outliers, gamma)).exp().item()


scores = {gamma: [outlier_score(c * ranks, even, gamma) for c in confidences] for gamma in (1, 5)}
for gamma, row in scores.items():
    print(f"γ = {gamma:g}, from undecided to certain:", *(f"{value:.4f}" for value in row))


# %% tags=["hide-input"]
def bounds_error(scores, gamma):
    """How far the largest and the smallest score are from the two bounds."""
    ceiling, floor = n_segments ** (-gamma / (1 + gamma)), 1 / n_segments
    return worst([np.max(scores) - ceiling, np.min(scores) - floor])


at_zero = [(even * score(c * ranks, 0.0)).sum().item() for c in confidences]
check_claim(
    "ica-multiclass-floor",
    place="S section F",
    statement=r"With many classes, the outliers' score can be small for $\gamma > 0$, and cannot "
    r"for $\gamma = 0$.",
    verdict=Verdict.HOLDS,
    finding=r"For outliers common to $K$ equal classes, their mean score ranges from "
    r"$1/K$ to $K^{-\gamma / (1 + \gamma)}$, however well they are separated from the clean data.",
    error=worst(bounds_error(row, g) for g, row in scores.items()),
    tolerance=1e-12,
    control="γ = 0, held to the range for γ = 1",
    control_error=bounds_error(at_zero, 1.0),
)

# %% [markdown]
# With many segments both bounds are small, but beware: what counts is $\nu_+ / M^\circ$, and for an
# untrained classifier $M^\circ$ shrinks with $K$ just as the upper bound does. As in
# {doc}`heavy-contamination`, outliers fade when the classifier is *certain* about them, rightly or
# not. Their score then sits on its floor, where it is flat.
#
# ## Are the sources rescued?
#
# Far from the data a rigid classifier is usually certain, because its logits keep growing. Let us
# build one. There are two normal sources, whose precisions differ over five segments. The encoder
# has two features, each the square of a projection at an angle $\phi_j$,
#
# $$
# h_j = (s_1 \cos\phi_j + s_2 \sin\phi_j)^2,
# $$
#
# and a linear layer turns them into logits. On clean data this classifier is exact when the two
# angles point along the two sources. Any turn away from there mixes them. We add the same blob of
# outliers to every segment, and see how far the angles turn. Sums on a grid stand in for unlimited
# samples.

# %% tags=["hide-input"]
five = tensor([[1, 1], [4, 1.5], [1.5, 4], [8, 3], [2, 8]])  # a row of precisions for each segment
head = torch.cat([-five.T / 2, five.log().sum(1)[None] / 2])
truth = torch.cat([tensor([0, math.pi / 2]), contrast(head).flatten()])
nodes = even_nodes(step=0.25, reach=5, through=0.125)
grid = torch.cartesian_prod(nodes, nodes[nodes > 0])  # the classifier cannot tell s from −s
clean_density = (-(grid**2) @ five.T / 2).softmax(0)


# %%
def rigid_loss(theta, centre, eps, gamma):
    angles, head = theta[:2], theta[2:].reshape(3, 4)
    h = (grid @ torch.stack([angles.cos(), angles.sin()])) ** 2
    logits = torch.nn.functional.pad(h @ head[:2] + head[2], (1, 0))
    blob = (-((grid - tensor(centre)) ** 2).sum(1, keepdim=True) / (2 * 0.3**2)).softmax(0)
    joint = ((1 - eps) * clean_density + eps * blob) / 5
    return multiclass_loss(logits, joint, gamma)


def turn(centre, eps, gamma, start=truth):
    """The larger error of the two angles, in degrees, and the fit."""
    theta = minimise(partial(rigid_loss, centre=centre, eps=eps, gamma=gamma), start)
    return math.degrees(distance(theta[:2], truth[:2])), theta


# %% [markdown]
# The blob goes either far out or among the data, and we raise its share $\varepsilon$.

# %%
far, near = (3, 2), (1.2, 0.8)
levels = [0.0, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3]
turns = {
    (centre, gamma): np.array([turn(centre, eps, gamma)[0] for eps in levels])
    for centre in (far, near)
    for gamma in (0.0, 0.5, 1.0)
}
assert worst(row[0] for row in turns.values()) < 1e-6
assert turns[far, 1.0][4] < 1 < 10 < turns[far, 0.0][1]

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 2, sharey=True)
styles = {0.0: ("o-", "logistic"), 0.5: ("^--", "gamma"), 1.0: ("s-", "gamma")}
for axis, centre, title in zip(axes, [far, near], ["far out", "among the data"], strict=True):
    for gamma, (style, name) in styles.items():
        label = f"γ = {gamma:g}" if gamma else LABELS[name]
        axis.plot(levels, turns[centre, gamma], style, color=COLOURS[name], label=label)
    axis.set(xlabel="share of outliers ε", title=f"outliers {title}, at $s$ = {centre}")
axes[0].set_ylabel("error of the unmixing (degrees)")
axes[1].legend(loc="upper left")
glue_figure("ica_rescue", figure)
glue_numbers(
    few=levels[1],
    many=levels[4],
    logistic_few=turns[far, 0.0][1],
    gamma_many=turns[far, 1.0][4],
    logistic_near=turns[near, 0.0][4],
    gamma_near=turns[near, 1.0][4],
    n_segments=n_segments,
)

# %% [markdown]
# ```{glue:figure} ica_rescue
# :name: fig-ica-rescue
# :alt: With far outliers the logistic error jumps at once, and the γ errors only later
#
# The $\gamma$-cross entropy protects a rigid classifier from distant outliers, up to a breaking
# point that comes later for the larger $\gamma$. Outliers among the data bias all three fits. Each
# point is the local minimum reached from the true parameters, and involves no sampling.
# ```
#
# Just {glue:text}`few:.0%` of distant outliers turn the logistic features by
# {glue:text}`logistic_few:.0f`°. At $\gamma = 1$, even {glue:text}`many:.0%` turn them by only
# {glue:text}`gamma_many:.1f`°. The same share among the data costs {glue:text}`gamma_near:.0f`°,
# against {glue:text}`logistic_near:.0f`° for logistic regression.
#
# Those fits began at the truth, which nobody has in practice. Here is one of them again, begun at
# the logistic fit.

# %%
starts = {"the truth": truth, "the logistic fit": turn(far, levels[4], 0.0)[1]}
ends = {name: turn(far, levels[4], 1.0, start) for name, start in starts.items()}
losses = {name: rigid_loss(theta, far, levels[4], 1.0) for name, (_, theta) in ends.items()}
for name, (angle, _) in ends.items():
    print(f"γ = 1 from {name}: {angle:.2f}° off, objective {losses[name]:.4f}")
assert ends["the logistic fit"][0] > 10
assert losses["the logistic fit"] > losses["the truth"]

# %% [markdown]
# This is the trap of {numref}`fig-trap` again: a classifier that has already bent to the outliers
# stays bent. That minimum has the higher objective, so here a comparison of restarts would reject
# it.
#
# ## Summary
#
# - With many classes the score is a power of a sharpened softmax. A hopeless sample can lose its
#   score and no more.
# - The objective is again a clean one, whose minimiser separates the sources, plus a remainder.
# - Outliers common to all segments keep a floor of score. They stop pulling when the classifier is
#   certain about them.
# - A rigid classifier with a good start then ignores distant outliers, up to a breakdown point.
#   Outliers among the data bias it for every $\gamma$ that we tried.
#
# {doc}`segment-experiments` tries all this with trained networks.
#
# ## Exercises
#
# **Exercise 1.** In {prf:ref}`prop-ica-remainder-floor`, how much can a classifier add to
# $\E_+ A$ by changing its mind about the outliers? Compare with the ordinary cross entropy.
#
# ```{dropdown} Solution
# At most $\varepsilon\,(K^{-\gamma / (1 + \gamma)} - 1/K)$, by going from certain to undecided,
# wherever the outliers lie. It will not make a change that costs the clean samples more than that.
# The ordinary cross entropy of the outliers is at least $\varepsilon$ times the distance from the
# largest logit to the mean logit. That has no bound, so distant enough outliers outweigh any amount
# of clean data.
# ```

# %% tags=["remove-cell"]
assert abs(np.ptp(scores[1]) - (n_segments**-0.5 - 1 / n_segments)) < 1e-12
assert multiclass_loss(ranks, even, 0.0) >= (ranks.amax(1) - ranks.mean(1)).mean()

# %% [markdown]
# **Exercise 2 (code).** In {numref}`fig-ica-rescue`, $\gamma = 1$ gives way when the far blob holds
# the largest share of the data, `levels[-1]`. Does $\gamma = 2$ survive that share? Does it also
# cure the blob among the data?

# %% tags=["hide-cell", "solution"]
far_angle, near_angle = (turn(centre, levels[-1], gamma=2.0)[0] for centre in (far, near))
print(f"γ = 2: {far_angle:.1f}° off for the far blob, {near_angle:.1f}° for the near one")
# A larger γ puts off the breakdown, but the classifier is never certain about the near blob.
assert far_angle < 2 < 10 < turns[far, 1.0][-1]
assert near_angle > 5

# %% [markdown]
# ## Notes on the papers
#
# The objective and its split are S eq 54, where our $\nu_+$ is called $\tilde\nu$. S eq 55 gives
# the minimiser as $e^r = p(x \mid u)$ alone. That is right when the segments hold equal amounts of
# clean data, as in the experiments of S. Otherwise the classifier also learns how common each
# segment is. That leaves the features alone, so the paper's conclusion is safe.


# %% tags=["hide-input"]
def multiclass_error(joint, expected):
    fits = torch.stack([fitted_contrasts(joint, g) for g in (0.5, 1, 2)])
    return distance(fits, contrast(expected.log()))


assert multiclass_error(0.8 * p_x_given_u / 3, p_x_given_u) < 1e-9  # equal segments

check_claim(
    "ica-multiclass-minimiser",
    place="S eq 55",
    statement="With many classes, the clean part of the γ-cross entropy is minimised when the "
    r"exponentials of the logits are the clean densities $p(x \mid u)$.",
    verdict=Verdict.CORRECTED,
    finding="Each density is multiplied by its class's share of the clean data, and by any "
    "function of $x$. That is the same only if the classes have equal clean weight.",
    error=multiclass_error(clean_mass, clean_mass),
    tolerance=1e-9,
    control="eq 55 as printed, with unequal classes",
    control_error=multiclass_error(clean_mass, p_x_given_u),
)

# %% [markdown]
# S eq 56 says that the outliers' score is of order $t$ near that minimiser. It needs the same
# correction as the rate in {doc}`robust-pairs`. We measure it on a table in which each segment has
# its outliers where only the other segments have clean data.

# %% tags=["hide-input"]
ts = np.logspace(-8, -5, 4)
near_clean = [(p_clean + t).log() for t in ts]
rates = {g: order(ts, [outlier_score(r, outliers, g) for r in near_clean]) for g in gammas}

check_claim(
    "ica-multiclass-rate",
    place="S eq 56",
    statement="With many classes, within a distance $t$ of the clean densities, the outliers' "
    "score exceeds its value there by an amount of order $t$.",
    verdict=Verdict.CORRECTED,
    finding=r"If outliers fall only where their class has no clean data, it is of order "
    r"$t^\gamma$, so the rate needs $\gamma \ge 1$.",
    error=worst(rates[g] - g for g in gammas),
    tolerance=0.01,
    control="order 1, as printed, for γ < 1",
    control_error=np.min([1 - rates[0.25], 1 - rates[0.5]]),
)
