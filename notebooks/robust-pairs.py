# %% [markdown]
# # Setting outliers aside in ICA
#
# {doc}`outliers-in-ica` showed that a critic which fits contaminated data exactly cannot separate
# the sources. We would like it to fit the clean samples and leave the outliers alone, although
# nobody tells it which are which. In this chapter you will see
#
# - that the $\gamma$-cross entropy is a clean objective plus a remainder;
# - that the clean objective has just the minimiser that ICA needs, although its shuffled pairs
#   still hold outliers;
# - how fast the remainder vanishes, and why that makes a plateau and not a minimum;
# - how far one outlier moves a critic that cannot be exact.
#
# Here the critic tells true pairs from shuffled ones, and {doc}`robust-segments` does the same for
# a classifier of segments. We follow sections C to E of the supplement to
# {cite:t}`sasaki2020robust`, called S. J is {cite:t}`sasaki2022representation`, and the symbols are
# collected in {doc}`../notation`.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # unused: these exact sums are too small to gain from a GPU

# %% tags=["hide-input"]
import math
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch.autograd.functional import hessian, jacobian

from ratiolearn.book.glue import glue_figure
from ratiolearn.book.plots import COLOURS, LABELS, use_book_style
from ratiolearn.book.theory import JointTable, Verdict, check_claim, minimise
from ratiolearn.book.theory.contamination import outliers_in_x, point_mass
from ratiolearn.book.theory.influence import measure_influence
from ratiolearn.book.theory.robustness import score
from ratiolearn.ratios.objectives import gamma_cross_entropy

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


# %% [markdown]
# ## A clean objective and a remainder
#
# As in {eq}`ica-contamination`, a share $\varepsilon(u)$ of the samples $x$ that go with $u$ are
# outliers from a density $\delta$. The $\gamma$-cross entropy is $-\log(M) / \gamma$, where the
# total score $M$ of {eq}`total-score` adds up a score $A(r)$ for each true pair and $A(-r)$ for
# each shuffled one.
#
# {doc}`heavy-contamination` took the outliers out of both classes, and found that their score was
# not small. For ICA we can do with less. We take them out of the *true* pairs only, and leave the
# shuffled pairs as they are. The score that we take out is
#
# $$
# \nu_+ = \sum_{x, u} p(u)\,\varepsilon(u)\,\delta(x \mid u)\,A(r),
# $$
#
# and this one *is* small when the critic gives the outliers a low logit. It helps to have a name
# for the ratio that the critic estimates, $R = e^r$. A small ratio means a small score, since
# $A(r) \le R^\gamma$.
#
# ```{prf:theorem} A clean objective and a remainder
# :label: thm-ica-split
#
# Let $\gamma > 0$. Let $M^\circ = M - \nu_+$ be the total score without the outlying true pairs,
# and call $J^\circ_\gamma = -\log(M^\circ) / \gamma$ the **clean objective**. Then
#
# $$
# J_\gamma = J^\circ_\gamma - \frac1\gamma \log\Big(1 + \frac{\nu_+}{M^\circ}\Big),
# $$
#
# so the remainder is of order $\nu_+$. The clean objective is least at the **ideal ratio**
#
# $$
# R^\circ(x, u) = \frac{(1 - \varepsilon(u))\,p(x \mid u)}{\bar p(x)}.
# $$
# ```
#
# **Proof sketch.** The first formula is the logarithm of $M = M^\circ (1 + \nu_+ / M^\circ)$. For
# the second, the proof of {prf:ref}`thm-gamma-minimiser` never used that probabilities sum to one.
# At each $(x, u)$, the best $R$ is the pair's mass as a true pair, here
# $(1 - \varepsilon(u))\,p(x \mid u)\,p(u)$, over its mass as a shuffled pair, $\bar p(x)\,p(u)$. ∎
#
# This is just what ICA needs. The logarithm of $R^\circ$ is the clean $\log p(x \mid u)$, plus a
# function of $u$ alone, plus a function of $x$ alone. The critic {eq}`componentwise-critic` has the
# terms $b$ and $a$ to absorb those two. Everything that ties $x$ to $u$ comes from the clean
# density, which is a sum over the sources, so the proof that they are recovered goes through.
#
# We try it on a table with six values of $x$ and three of $u$. Because we made the data, we can
# delete the outlying true pairs and see what is learned.

# %%
p_u, eps_u = tensor([0.2, 0.3, 0.5]), tensor([0.3, 0.1, 0.2]) + uniform(-0.03, 0.03, 3)


def conditional(support=1):
    """A random distribution of x in each column, on the cells that are allowed."""
    weights = uniform(0.3, 1, 6, 3) * support
    return weights / weights.sum(0)


def binary_loss(r, positives, negatives, gamma):
    return gamma_cross_entropy(r, r, gamma, positive_weights=positives, negative_weights=negatives)


overlapping_p = conditional()
overlapping_clean = (1 - eps_u) * p_u * overlapping_p
overlapping = JointTable(overlapping_clean + eps_u * p_u * conditional())


# %%
def binary_fit(positives, gamma):
    loss = partial(binary_loss, positives=positives, negatives=overlapping.product, gamma=gamma)
    return minimise(loss, torch.zeros_like(positives))


ideal = ((1 - eps_u) * overlapping_p / overlapping.marginal_x[:, None]).log()
clean_fit, full_fit = binary_fit(overlapping_clean, 1.0), binary_fit(overlapping.joint, 1.0)
print(f"the clean objective's logits are {distance(clean_fit, ideal):.4f} from the ideal ones")
print(f"the full objective's logits are {distance(full_fit, ideal):.4f} from them")
assert distance(full_fit, overlapping.log_ratio) < 1e-11

# %% tags=["hide-input"]
check_claim(
    "ica-leading-minimiser",
    place="S eq 14",
    statement="With the outliers deleted from the true pairs, the γ-cross entropy is minimised at "
    r"the clean density $p(x \mid u)$ times a function of $x$ and a function of $u$.",
    verdict=Verdict.HOLDS,
    finding="The full objective, with a free critic, is minimised at the contaminated ratio.",
    error=worst(distance(binary_fit(overlapping_clean, g), ideal) for g in (0.5, 1, 2)),
    tolerance=1e-11,
    control="the minimiser of the full objective",
    control_error=distance(full_fit, ideal),
)

# %% [markdown]
# ## How small is the remainder?
#
# In practice we can minimise only the full objective, so we need $\nu_+$ to be small near the ideal
# ratio. In the table above it is not, because the outliers overlap the clean data. The favourable
# case is that they are **disjoint** from it: for each $u$, outliers fall only where clean data
# never do. Then $R^\circ = 0$ on the outliers, and they earn nothing at all.
#
# ```{prf:proposition} The rate of the remainder
# :label: prop-ica-remainder-rate
#
# Suppose that the outliers are disjoint from the clean data, and let $t$ be the largest value of
# $|R - R^\circ|$. Then $\nu_+$ is at most $t^\gamma$ times the overall share of outliers, and no
# higher power of $t$ will do.
# ```
#
# **Proof sketch.** On the outliers $R \le t$, so their score is at most $t^\gamma$. At
# $R = R^\circ + t$ it is $t^\gamma / (1 + t^{1 + \gamma})^{\gamma / (1 + \gamma)}$, which
# approaches that bound. ∎
#
# We build a disjoint table, let $t$ shrink, and measure the power of $t$ at which $\nu_+$ falls.

# %%
wild = torch.arange(6)[:, None] % 3 == torch.arange(3)
clean, outliers = (1 - eps_u) * p_u * conditional(~wild), eps_u * p_u * conditional(wild)
disjoint = JointTable(clean + outliers)


def near_ideal(t):
    return (clean / disjoint.product + t).log()


def nu(r, gamma):
    return (outliers * score(r, gamma)).sum().item()


ts, gammas = np.logspace(-8, -5, 4), [0.25, 0.5, 1.0, 2.0]
rates = {gamma: order(ts, [nu(near_ideal(t), gamma) for t in ts]) for gamma in gammas}
for gamma, rate in rates.items():
    print(f"γ = {gamma:g}: ν₊ falls like t to the power {rate:.3f}")

# %% [markdown]
# The gap between the full and the clean objective should fall in proportion to $\nu_+$. For
# logistic regression it does the opposite, since each outlier is charged $-\log t$. The error is
# how far the measured power of $\nu_+$ is from one.


# %% tags=["hide-input"]
def gap(r, gamma):
    """J° − J, in the units of J eq 22, which are half the package's."""
    leading, full = (binary_loss(r, p, disjoint.product, gamma) for p in (clean, disjoint.joint))
    return (leading - full).item() / 2


critics = [near_ideal(t) for t in ts]
nus = [nu(r, 0.5) for r in critics]
for r in critics:
    M = 2 * math.exp(-0.5 * binary_loss(r, clean, disjoint.product, 0.5) / 2)
    assert abs(gap(r, 0.5) - math.log1p(nu(r, 0.5) / M) / 0.5) < 1e-13
assert all(nu(near_ideal(t), g) <= t**g * outliers.sum() for g in gammas for t in (0.01, 0.1, 1))

check_claim(
    "ica-split",
    place="S Theorem 2, eq 13",
    statement="The contaminated γ-cross entropy is a clean objective plus a remainder of the order "
    "of the score that the outliers earn as true pairs.",
    verdict=Verdict.HOLDS,
    error=abs(order(nus, [gap(r, 0.5) for r in critics]) - 1),
    tolerance=0.01,
    control="the order of the gap at γ = 0, for the same critics",
    control_error=abs(order(nus, [-gap(r, 0.0) for r in critics]) - 1),
)

# %% [markdown]
# ## A plateau, not a minimum
#
# A small remainder near $R^\circ$ does not put a minimum there. Raising the outliers' logits still
# earns a little score, so the objective still slopes that way. To see how much, hold the clean
# cells of the table at their ideal values, and move the logit of all the outlier cells together.

# %%
outlier_logits = torch.linspace(-10, 2, 121, dtype=torch.float64)
landscape = {}
for gamma in (0.0, 1.0):
    candidates = [torch.where(wild, r, disjoint.log_ratio) for r in outlier_logits]
    losses = torch.stack([disjoint.loss(gamma_cross_entropy, r, gamma=gamma) for r in candidates])
    landscape[gamma] = losses - losses.min()
    best, slope = outlier_logits[losses.argmin()], (losses[1] - losses[0]) / 0.1
    print(f"γ = {gamma:g}: least at a logit of {best:.1f}; slope at the far left {slope:.6f}")
    assert slope < 0

# %% tags=["remove-cell"]
figure, (left, right) = plt.subplots(1, 2)
shown = np.logspace(-4, 0, 30)
for gamma in [0.0, *gammas]:
    curve = [nu(near_ideal(t), gamma) for t in shown]
    colour = COLOURS["gamma" if gamma else "logistic"]
    left.loglog(shown, curve, color=colour)
    left.text(shown[0] / 1.3, curve[0], f"γ = {gamma:g}", color=colour, ha="right", va="center")
left.set(xlabel=r"distance $t$ from $R^\circ$", ylabel=r"outliers' score $\nu_+$", xlim=(4e-6, 1.3))
right.plot(outlier_logits, landscape[0.0], color=COLOURS["logistic"], label=LABELS["logistic"])
right.plot(outlier_logits, landscape[1.0], color=COLOURS["gamma"], label="γ = 1")
right.set(xlabel="logit of the outlier cells", ylabel="objective above its least")
right.set_ylim(-0.01, 0.5)
right.legend(loc="upper left")
glue_figure("ica_remainder", figure)

# %% [markdown]
# ```{glue:figure} ica_remainder
# :name: fig-ica-remainder
# :alt: Left, lines whose slopes equal γ. Right, the γ objective levels off and the logistic climbs
#
# The $\gamma$-cross entropy makes outliers cheap to ignore, but still rewards fitting them. Left:
# the outliers' score falls like $t^\gamma$, and not at all at $\gamma = 0$. Right: both objectives
# are least at the same logit. The ideal $R^\circ$ lies infinitely far to the left, on a plateau of
# one objective and up an endless slope of the other.
# ```
#
# This explains why a free critic learns the same features for every $\gamma$: given time, it slides
# off the plateau. Robustness needs a critic that is too rigid to fit the outliers without spoiling
# its fit to the clean data, or training that stops before it gets there. For such a critic, leaving
# the outliers alone has a small, fixed price. Under logistic regression the price has no limit.
#
# ## One outlier, and a critic that is not exact
#
# If we rely on a rigid critic, we should not assume that it can equal the log ratio, as
# {prf:ref}`thm-influence` did. Fortunately that theorem needs little change. Recall that a true
# pair pulls on the parameters $\theta$ with $\alpha_+ = \omega(r)\,g$, and a shuffled pair pulls
# the other way with $\alpha_- = e^r \alpha_+$. Here $g$ is the gradient of the critic, and $\omega$
# is the weight in {eq}`weighted-matching`. In ICA it is $x$ that is spoiled, so we consider an
# outlier $\bar x$ whose partner is drawn as usual, and then a whole outlying pair.
#
# ```{prf:lemma} Influence without an exact critic
# :label: lem-ica-influence
#
# Let $C$ be the Jacobian in $\theta$ of the imbalance $\E_+ \alpha_+ - \E_- \alpha_-$ at the fit to
# clean data, and suppose that it is invertible. Write $\E_x$ and $\E_u$ for means over the clean
# $p(x)$ and $p(u)$. Then the influence {eq}`influence-function` of each kind of outlier satisfies
#
# $$
# \begin{aligned}
# C\,\operatorname{IF}(\bar x) &= \E_u [\alpha_+(\bar x, u) - \alpha_-(\bar x, u)], \\
# C\,\operatorname{IF}(\bar x, \bar u) &= \alpha_+(\bar x, \bar u) + \E_- \alpha_- \\
# &\quad - \E_u \alpha_-(\bar x, u) - \E_x \alpha_-(x, \bar u).
# \end{aligned}
# $$
# ```
#
# **Proof sketch.** At any fit the pulls balance. A share $\varepsilon$ of outliers upsets the
# balance by $\varepsilon$ times the right-hand side, by the same count as in
# {prf:ref}`thm-influence`. To restore it, $\theta$ moves by $-\varepsilon\,C^{-1}$ times that
# side. ∎
#
# For an exact critic, $C$ is minus the stiffness $V$, and we have the earlier theorem again. Only
# the matrix has changed, so bounded pulls still give bounded influence. We check the lemma against
# refits, on a random table with a linear critic of three random features, which cannot be exact.

# %% tags=["hide-input"]
table = JointTable.random(5, 4, rng)
features = uniform(-1, 1, 5, 4, 3)
x_bar, u_bar = 2, 1


def fit(table, gamma):
    def loss(theta):
        return table.loss(gamma_cross_entropy, features @ theta, gamma=gamma)

    return minimise(loss, features.new_zeros(3))


def forces(theta, gamma):
    """α and β in each cell, as S section E.1 writes them."""
    shuffled = torch.sigmoid(-(1 + gamma) * features @ theta)[..., None]
    common = (shuffled * (1 - shuffled)) ** (gamma / (1 + gamma)) * (1 + gamma) * features
    return shuffled ** (1 / (1 + gamma)) * common, (1 - shuffled) ** (1 / (1 + gamma)) * common


def mean(weights, vectors):
    return torch.tensordot(weights, vectors, dims=weights.ndim)


def printed_influences(gamma):
    """The solutions of S eq 43 and 44, with their signs as printed."""

    def balance(theta):
        alpha, beta = forces(theta, gamma)
        return mean(table.joint, alpha) - mean(table.product, beta)

    theta = fit(table, gamma)
    C, (alpha, beta) = jacobian(balance, theta), forces(theta, gamma)
    equation_43 = mean(table.marginal_u, alpha[x_bar] - beta[x_bar])
    shuffles = mean(table.marginal_x, beta[:, u_bar]) + mean(table.marginal_u, beta[x_bar])
    equation_44 = -alpha[x_bar, u_bar] + shuffles - mean(table.product, beta)
    return torch.linalg.solve(C, equation_43), torch.linalg.solve(C, equation_44)


models = outliers_in_x(table, point_mass(5, x_bar)), point_mass((5, 4), x_bar, u_bar)
printed = torch.stack([torch.stack(printed_influences(g)) for g in (0.5, 2.0)], dim=1)
measured = [
    torch.stack([measure_influence(partial(fit, gamma=g), table, model) for g in (0.5, 2.0)])
    for model in models
]

check_claim(
    "ica-influence-one-sided",
    place="S Lemma 1, eq 43",
    statement="When only $x$ is contaminated, an outlier's influence is its mean net pull divided "
    "by the Jacobian of the imbalance, even if the critic is not exact.",
    verdict=Verdict.HOLDS,
    finding="This holds with influence defined as the clean fit minus the contaminated one, as in "
    "J eq 28.",
    error=distance(printed[0], measured[0]) / measured[0].abs().max(),
    tolerance=1e-6,
    control="the opposite sign",
    control_error=distance(-printed[0], measured[0]) / measured[0].abs().max(),
)

# %% [markdown]
# ## Summary
#
# - Deleting the outliers from the true pairs alone leaves an objective whose minimiser separates
#   the sources. Outliers among the shuffled pairs only add a function of $x$ to the critic.
# - The $\gamma$-cross entropy differs from that objective by a remainder of the order of the
#   outliers' score $\nu_+$.
# - If the outliers are disjoint from the clean data, $\nu_+$ falls like $t^\gamma$ near the ideal
#   ratio. If they overlap the data, it does not vanish.
# - The ideal ratio lies on a plateau. A rigid critic can rest there, and a free one slides off.
#
# ## Exercises
#
# **Exercise 1.** The outliers' score $\nu_1$ of {prf:ref}`prop-score-floor` is at least one, while
# $\nu_+$ can be as small as we like. Why is that no contradiction?
#
# ```{dropdown} Solution
# A critic that rejects the outliers earns nothing on them as true pairs, and full marks on them as
# shuffled pairs. $\nu_1$ counts both, and $\nu_+$ only the first. The full marks have gone into the
# clean objective, whose shuffled pairs still hold outliers. That is why $\bar p(x)$, and not
# $p(x)$, stands in the ideal ratio.
# ```
#
# **Exercise 2 (code).** The terms $a(x)$ and $b(u)$ of a critic can absorb anything that depends on
# one variable alone. Remove such terms from a table of logits by subtracting the means of its rows
# and then of its columns. Show that what is left of `clean_fit` is what is left of the clean
# $\log p(x \mid u)$, and that the same is not true of `full_fit`.


# %% tags=["hide-cell", "solution"]
def interaction(logits):
    centred = logits - logits.mean(1, keepdim=True)
    return centred - centred.mean(0)


gaps = [distance(interaction(r), interaction(overlapping_p.log())) for r in (clean_fit, full_fit)]
print(f"distance from the clean interaction: {gaps[0]:.4f} and {gaps[1]:.4f}")
assert gaps[0] < 1e-10 < 0.01 < gaps[1]

# %% [markdown]
# ## Notes on the papers
#
# {prf:ref}`thm-ica-split` is Theorem 2 of S, stated as its proof implies, since the paper's main
# text was not available to us. S writes $r$ for our $R$, and $\nu$ for our $\nu_+$. Its argument
# stands, with a rate and a sign corrected.
#
# **The rate.** S section D concludes that the remainder is of order $t$, by expanding the score to
# first order around $R^\circ$. But on the outliers $R^\circ = 0$, and there the score grows like
# $R^\gamma$, whose slope is infinite if $\gamma < 1$. The conclusion that S draws, that the
# remainder vanishes at $R^\circ$ for every $\gamma > 0$, is unaffected.

# %% tags=["hide-input"]
check_claim(
    "ica-remainder-rate",
    place="S section D",
    statement="If outliers fall only where clean data do not, their score is of order $t$ within a "
    "distance $t$ of the clean minimiser.",
    verdict=Verdict.CORRECTED,
    finding=r"It is of order $t^\gamma$, which gives the stated rate only for $\gamma \ge 1$.",
    error=worst(rates[g] - g for g in gammas),
    tolerance=0.01,
    control="order 1, as printed, for γ < 1",
    control_error=np.min([1 - rates[0.25], 1 - rates[0.5]]),
)

# %% [markdown]
# **Two Taylor series.** S reaches $R^\circ$ by another road, expanding the scores of a shuffled and
# of a true pair in $R$ (eq 38 and 39). With $B = 1 + R^{1 + \gamma}$ and
# $m = (3\gamma + 2) / (\gamma + 1)$, their second derivatives are
#
# $$
# \begin{aligned}
# \text{shuffled:}\quad &\big[\gamma (\gamma + 1) R^{2\gamma} - \gamma^2 R^{\gamma - 1}\big] / B^m,
# \\ \text{true:}\quad &\big[\gamma (\gamma - 1) R^{\gamma - 2}
# - \gamma (\gamma + 2) R^{2\gamma - 1}\big] / B^m.
# \end{aligned}
# $$
#
# In the first of these, our copy of S has $3\gamma + 1$ where the exponent $m$ has $3\gamma + 2$,
# perhaps through text extraction. The proof uses only the sign of a second derivative, which a
# power of $B$ cannot change. We compare both series with the derivatives of the package's scores.


# %% tags=["hide-input"]
def score_derivatives(R, gamma, true_pair):
    def score(R):
        weights = tensor([true_pair]), tensor([not true_pair])
        return 2 * (-gamma * binary_loss(R.log()[None], *weights, gamma) / 2).exp()

    return torch.stack([score(R), jacobian(score, R), hessian(score, R)])


def series_error(R, g, true_pair, exponent):
    if true_pair:  # eq 39
        terms = R**g, g * R ** (g - 1), g * (g - 1) * R ** (g - 2) - g * (g + 2) * R ** (2 * g - 1)
    else:  # eq 38
        terms = R**0, -g * R**g, g * (g + 1) * R ** (2 * g) - g**2 * R ** (g - 1)
    powers = tensor([g, 2 * g + 1, 3 * g + exponent]) / (g + 1)
    series = torch.stack(terms) / (1 + R ** (1 + g)) ** powers
    return distance(series, score_derivatives(R, g, true_pair))


cases = [(R, g) for R in uniform(0.5, 2, 3) for g in gammas]

check_claim(
    "ica-series-shuffled",
    place="S eq 38",
    statement="The score of a shuffled pair has the printed Taylor series in the ratio, to second "
    "order.",
    verdict=Verdict.SLIP,
    finding=r"The last denominator has the exponent $(3\gamma + 2) / (\gamma + 1)$.",
    error=worst(series_error(R, g, False, exponent=2) for R, g in cases),
    tolerance=1e-13,
    control="the exponent as printed",
    control_error=worst(series_error(R, g, False, exponent=1) for R, g in cases),
)

# %% tags=["hide-input"]
check_claim(
    "ica-series-true",
    place="S eq 39",
    statement="The score of a true pair has the printed Taylor series in the ratio, to second "
    "order.",
    verdict=Verdict.HOLDS,
    error=worst(series_error(R, g, True, exponent=2) for R, g in cases),
    tolerance=1e-13,
    control="the exponent printed in eq 38",
    control_error=worst(series_error(R, g, True, exponent=1) for R, g in cases),
)

# %% [markdown]
# **The sign.** {prf:ref}`lem-ica-influence` is Lemma 1 of S, whose two formulas are its eq 43
# and 44. They are printed with opposite signs. We cannot tell which convention the main text
# adopts, and under the usual one it is eq 43 that changes sign. But one of them must: averaging the
# formula for a whole pair over $\bar u$ should give the formula for $\bar x$ alone, and it gives
# the negative. S uses the lemma only to bound the *size* of the influence, which no sign affects.

# %% tags=["hide-input"]
check_claim(
    "ica-influence-joint",
    place="S Lemma 1, eq 44",
    statement="When whole pairs are contaminated, an outlier's influence is its net pull divided "
    "by the Jacobian of the imbalance, with the sign printed in eq 44.",
    verdict=Verdict.CORRECTED,
    finding="Eq 43 and 44 have opposite sign conventions. With that of J eq 28, negate eq 44.",
    error=distance(-printed[1], measured[1]) / measured[1].abs().max(),
    tolerance=1e-6,
    control="the sign as printed",
    control_error=distance(printed[1], measured[1]) / measured[1].abs().max(),
)
