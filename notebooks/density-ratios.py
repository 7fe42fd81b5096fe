# %% [markdown]
# # Classifying pairs estimates a density ratio
#
# Take pairs of observations that belong together: a sound and the sound a moment earlier, or the
# two halves of a picture. Call the first member $x$ and the second $u$. Shuffle the $u$ to make
# pairs that do not belong together, and train a classifier to tell the two kinds apart. Nobody
# needs these labels predicted. What has the classifier learned?
#
# It has learned the **log density ratio**
#
# $$
# L(x, u) = \log \frac{p(x, u)}{p(x)\,p(u)},
# $$ (log-ratio)
#
# which says how much more often a pair occurs than it would by coincidence. It is zero everywhere
# when $x$ and $u$ are independent. Its mean over the pairs that belong together is the **mutual
# information** $I$, which measures how much $x$ tells us about $u$. We take natural logarithms, so
# the unit of $I$ is the *nat*. Every method in this book is a way of fitting $L$. In this chapter
# you will see
#
# - why the best classifier's logit is $L$;
# - that five objectives all lead to $L$, and what each leaves undetermined;
# - how to estimate an objective from a batch, with one shuffle or with all its pairs;
# - how the book checks a claim, and shows that the check could have failed.
#
# We follow sections 2 and 4 of {cite:t}`sasaki2022representation`, a paper that the book calls J.
# The symbols are collected in {doc}`../notation`.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # for the fit to samples; the exact sums are too small to gain from a GPU
n_pairs = 20_000
n_x = 4
n_u = 3

# %% tags=["hide-input"]
import itertools
import math
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.colors import ListedColormap

from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, LABELS, TEXT_WIDTH, use_book_style
from ratiolearn.book.theory import JointTable, Verdict, check_claim, minimise
from ratiolearn.ratios.objectives import (
    donsker_varadhan,
    gamma_cross_entropy,
    logistic,
    nwj,
)

use_book_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## A classifier that counts
#
# Toss a fair coin. On heads, draw a **true pair** from $p(x, u)$. On tails, draw a **shuffled
# pair** from $p(x)p(u)$. By Bayes' rule, someone who sees only the pair should believe
#
# $$
# P(\text{true} \mid x, u) = \frac{p(x, u)}{p(x, u) + p(x)p(u)} = \sigma\big(L(x, u)\big),
# $$
#
# where $\sigma(r) = 1 / (1 + e^{-r})$ is the logistic function. A classifier's **logit** is the
# number that it passes through $\sigma$ to get a probability. So a classifier with the right
# probabilities has $L$ as its logit, and it got there without modelling any density
# {cite:p}`sugiyama2012density`. We call the function $r(x, u)$ that computes the logit the
# **critic**, and the loss that trains it the **objective**. Write $\E_+$ for a mean over true pairs
# and $\E_-$ for a mean over shuffled ones. Then the objective of logistic regression is
#
# $$
# J_\text{LR}(r) = -\E_+ \log \sigma(r) - \E_- \log \sigma(-r).
# $$ (logistic-objective)
#
# Let us try it where we know the answer. For two standard normal variables with correlation $\rho$,
# the log ratio is a quadratic:
#
# $$
# L(x, u) = \frac{2 \rho\, xu - \rho^2 (x^2 + u^2)}{2(1 - \rho^2)} - \tfrac12 \log(1 - \rho^2).
# $$
#
# We give the critic the three terms $xu$, $x^2 + u^2$ and $1$, and let it find their coefficients
# from samples. The function `logistic` is {eq}`logistic-objective`, given the logits of the true
# pairs and of the shuffled ones, and `minimise` is Newton's method.

# %%
rho = 0.7
x, noise = torch.tensor(rng.standard_normal((2, n_pairs)), device=device)
u = rho * x + math.sqrt(1 - rho**2) * noise
shuffled_u = u[rng.permutation(n_pairs)]


def quadratic(theta, x, u):
    return theta[0] * x * u + theta[1] * (x**2 + u**2) + theta[2]


fitted = minimise(
    lambda theta: logistic(quadratic(theta, x, u), quadratic(theta, x, shuffled_u)),
    start=x.new_zeros(3),
).tolist()
exact = [rho / (1 - rho**2), -(rho**2) / (2 * (1 - rho**2)), -math.log(1 - rho**2) / 2]
for term, estimate, truth in zip(["xu", "x² + u²", "1"], fitted, exact, strict=True):
    print(f"{term:>8}: fitted {estimate:6.3f}, exact {truth:6.3f}")
    assert abs(estimate - truth) < 15 / math.sqrt(n_pairs)  # sampling error, with a wide margin

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 3.1), sharex=True, sharey=True)
for axis, partner, title in zip(axes, [u, shuffled_u], ["true", "shuffled"], strict=False):
    axis.plot(x[:600].cpu(), partner[:600].cpu(), ".", ms=3, color=COLOURS["baseline"])
    axis.set_title(f"{title} pairs")
grid = np.meshgrid(*[np.linspace(-3, 3, 200)] * 2)
levels = [-6, -2, 0, 1]
axes[2].contour(
    *grid, quadratic(fitted, *grid), levels, colors=COLOURS["logistic"], linestyles="solid"
)
contours = axes[2].contour(
    *grid, quadratic(exact, *grid), levels, colors=COLOURS["truth"], linestyles=":", linewidths=1.2
)
on_contours = [(1.65, -1.65), (1, -1), (0.4, -0.4), (1.3, 1.3)]
for label in axes[2].clabel(contours, fmt="%d", fontsize=9, manual=on_contours):
    label.set(rotation=0, bbox={"color": "white", "pad": 1})
axes[2].set_title("critic (solid) and $L$ (dotted)")
for axis in axes:
    axis.set(xlabel="$x$", xlim=(-3, 3), ylim=(-3, 3), aspect="equal")
axes[0].set_ylabel("$u$")
glue_figure("gaussian_pairs", figure)
glue_numbers(rho=rho, n_pairs=n_pairs, fit_error=np.abs(np.subtract(fitted, exact)).max())

# %% [markdown]
# ```{glue:figure} gaussian_pairs
# :name: fig-gaussian-pairs
# :alt: Correlated pairs, shuffled pairs, and contours of the critic lying on those of the log ratio
#
# A classifier of true against shuffled pairs recovers the log ratio. Its contours lie on those of
# $L$, which is positive along the diagonal, where true pairs outnumber shuffled ones. The
# correlation is {glue:text}`rho:.1f`.
# ```
#
# With {glue:text}`n_pairs:,d` pairs, no coefficient is off by more than {glue:text}`fit_error:.3f`.
# That is encouraging, but sampling error of this size could hide a small bias. To check a theorem
# we need to be rid of it.
#
# ## Exact answers on a table
#
# Let $x$ and $u$ take finitely many values. Then $p(x, u)$ is a table, every mean is a short sum,
# and a critic with one free number in each cell can be any function at all. Newton's method finds
# the best such critic to the last digits of a 64-bit float. Below, `table.loss` evaluates one of
# the package's objectives with the table's probabilities in place of a sample.

# %%
table = JointTable.random(n_x, n_u, rng)
L, information = table.log_ratio, table.mutual_information
zero = torch.zeros_like(L)


def best_critic(objective, start=zero, **options):
    return minimise(partial(table.loss, objective, **options), start)


def distance(a, b):
    return (a - b).abs().max().item()


print("log ratio, a row for each x:", L.numpy().round(3), sep="\n")
print(f"mutual information: {information:.4f} nats")

# %% [markdown]
# ```{prf:theorem} The logistic minimiser
# :label: thm-logistic-minimiser
#
# If $p(x, u) > 0$ everywhere, $J_\text{LR}$ has one minimiser, $r = L$.
# ```
#
# **Proof sketch.** Cells do not interact, so take one, with probability $p_+$ as a true pair and
# $p_-$ as a shuffled pair. Its share of the objective, $-p_+ \log \sigma(r) - p_- \log \sigma(-r)$,
# is strictly convex with derivative $p_-\,\sigma(r) - p_+\,\sigma(-r)$. Since
# $\sigma(r) / \sigma(-r) = e^r$, the derivative vanishes where $e^r = p_+/p_-$. ∎
#
# The proof also says what breaks the result: anything that changes $p_-$. So besides the check we
# run a **negative control**, the same measurement with an assumption broken. Here the coin is no
# longer fair, and shuffled pairs are too few.
#
# The book records each check with `check_claim`, which stops the chapter if the check fails, and
# also if the control passes. It prints a box with the place of the claim in the paper, our verdict,
# and the two errors. We show the code this once. From here on it is folded, and a click opens it.

# %%
too_few = 0.7 * table.product

check_claim(
    "logistic-minimiser",
    place="J eq 5",
    statement="The logistic objective is minimised at the log ratio, up to a constant.",
    verdict=Verdict.HOLDS,
    finding="With classes of equal weight the constant is 0.",
    error=distance(best_critic(logistic), L),
    tolerance=1e-12,
    control="shuffled pairs weighted by 0.7",
    control_error=distance(best_critic(logistic, negatives=too_few), L),
)

# %% [markdown]
# ## The γ-cross entropy
#
# The logarithm in {eq}`logistic-objective` is unbounded, so a single pair that the critic finds
# absurd can cost any amount. The $\gamma$-cross entropy {cite:p}`fujisawa2008robust,hung2018robust`
# limits what one pair can do. Choose a number $\gamma > 0$, and give a true pair with logit $r$ the
# **score**
#
# $$
# A(r) = \sigma\big((1 + \gamma)\,r\big)^{\gamma / (1 + \gamma)},
# $$
#
# which rises from zero to one as the critic grows sure that the pair is true. A shuffled pair gets
# $A(-r)$. The objective averages the scores first, and only then takes the logarithm:
#
# $$
# J_\gamma(r) = -\frac{1}{\gamma} \log \big[ \E_+ A(r) + \E_- A(-r) \big].
# $$ (gamma-objective)
#
# The two odd-looking factors of $1 + \gamma$ in the score keep the minimiser where it was.
#
# ```{prf:theorem} The γ minimiser
# :label: thm-gamma-minimiser
#
# If $p(x, u) > 0$ everywhere, then for every $\gamma > 0$, $J_\gamma$ has one minimiser, $r = L$.
# ```
#
# **Proof sketch.** Each cell should maximise $p_+ A(r) + p_- A(-r)$. With
# $y = \sigma((1 + \gamma) r)$ and $k = \gamma / (1 + \gamma)$ this is $p_+\,y^k + p_-\,(1 - y)^k$,
# which is strictly concave in $y$ because $0 < k < 1$. Its derivative vanishes where
# $p_+/p_- = (y / (1 - y))^{1 - k}$. The odds $y / (1 - y)$ are $e^{(1 + \gamma) r}$ and
# $1 - k = 1 / (1 + \gamma)$, so once more $e^r = p_+/p_-$. ∎

# %% tags=["hide-input"]
gammas = [0.1, 1.0, 5.0]
fits = [best_critic(gamma_cross_entropy, gamma=g) for g in gammas]
unfair_fits = [best_critic(gamma_cross_entropy, gamma=g, negatives=too_few) for g in gammas]

check_claim(
    "gamma-minimiser",
    place="J eq 22",
    statement="The γ-cross entropy is minimised at the log ratio, whatever γ is.",
    verdict=Verdict.HOLDS,
    error=distance(torch.stack(fits), L),
    tolerance=1e-9,  # at γ = 5 the objective is so flat in rare cells that rounding costs digits
    control="shuffled pairs weighted by 0.7",
    control_error=min(distance(fit, L) for fit in unfair_fits),
)

# %% [markdown]
# If the minimiser is the same, why bother? A real critic cannot please every pair, and the
# objectives disagree on which pairs to give up. The derivative of the objective in one true pair's
# logit measures how hard that pair **pulls** on the critic. In the package, $\gamma = 0$ stands for
# logistic regression, for a reason that we come to next.

# %%
logits = torch.linspace(-8, 6, 281, dtype=torch.float64, requires_grad=True)
pull = {}
for gamma in [0.0, *gammas]:
    (slope,) = torch.autograd.grad(gamma_cross_entropy(logits, zero, gamma), logits)
    pull[gamma] = slope / slope.min()
    print(
        f"γ = {gamma}: a true pair at r = -8 pulls with {pull[gamma][0]:.2%} of the strongest pull"
    )

# %% tags=["remove-cell"]
figure, axis = plt.subplots()
axis.plot(logits.detach(), pull[0.0], color=COLOURS["logistic"], label=LABELS["logistic"])
for gamma, dashes in zip(gammas, [":", "-", "--"], strict=True):
    axis.plot(logits.detach(), pull[gamma], dashes, color=COLOURS["gamma"], label=f"γ = {gamma:g}")
axis.set(xlabel="logit $r$ of a true pair", ylabel="pull, relative to the strongest")
axis.legend()
glue_figure("pull", figure)

# %% [markdown]
# ```{glue:figure} pull
# :name: fig-pull
# :alt: The logistic pull levels off at its maximum for negative logits; the γ pulls return to zero
#
# The $\gamma$-cross entropy lets go of pairs that it finds implausible. A true pair with a very
# negative logit, as an outlier is apt to have, pulls hardest of all on logistic regression. For
# $\gamma > 0$ its pull fades like $e^{\gamma r}$.
# ```
#
# ### The limit of small γ
#
# {numref}`fig-pull` suggests that logistic regression is the case $\gamma = 0$. The limit needs a
# little care. Every score $A$ tends to one, so the bracket in {eq}`gamma-objective` tends to two
# and $J_\gamma$ falls like $-\log(2) / \gamma$. That term does not depend on the critic, so we take
# it away.
#
# ```{prf:proposition} The logistic limit
# :label: prop-logistic-limit
#
# For a bounded critic $r$, as $\gamma \to 0$,
#
# $$
# 2 \left( J_\gamma(r) + \frac{\log 2}{\gamma} \right) = J_\text{LR}(r) + O(\gamma).
# $$
# ```
#
# **Proof sketch.** To first order, $A(r) = 1 + \gamma \log \sigma(r)$. The bracket is therefore
# $2 - \gamma J_\text{LR} + O(\gamma^2)$, and its logarithm is
# $\log 2 - \gamma J_\text{LR} / 2 + O(\gamma^2)$. Divide by $-\gamma$. ∎
#
# The package's `gamma_cross_entropy` is the left-hand side. We measure its distance from
# $J_\text{LR}$ at a random critic. On logarithmic axes, a distance proportional to $\gamma$ is a
# line of slope one.

# %% tags=["hide-input"]
critic = torch.from_numpy(rng.standard_normal((n_x, n_u)))


def equation_22(gamma):
    def score(r):
        return torch.sigmoid((1 + gamma) * r) ** (gamma / (1 + gamma))

    bracket = (table.joint * score(critic) + table.product * score(-critic)).sum()
    return -math.log(bracket) / gamma


small = np.logspace(-5, -2, 7)
printed = np.array([equation_22(g) for g in small])
shifted = np.array([table.loss(gamma_cross_entropy, critic, gamma=g).item() for g in small])
np.testing.assert_allclose(shifted, 2 * (printed + math.log(2) / small), rtol=1e-8)

limit = table.loss(logistic, critic).item()
gaps = {"shifted": abs(shifted - limit), "printed": abs(printed - limit)}
order = {form: np.polyfit(np.log(small), np.log(gap), 1)[0] for form, gap in gaps.items()}

# %% tags=["remove-cell"]
figure, axis = plt.subplots(figsize=(5.5, 3.2))
axis.loglog(small, gaps["printed"], "s--", color=COLOURS["baseline"], label=r"$J_\gamma$")
axis.loglog(
    small, gaps["shifted"], "o-", color=COLOURS["gamma"], label=r"$2(J_\gamma + \log(2)/\gamma)$"
)
axis.set(xlabel="γ", ylabel=r"distance from $J_\mathrm{LR}$")
axis.legend(loc="center left")
glue_figure("limit", figure)
glue_numbers(shifted_order=order["shifted"], printed_order=order["printed"])

# %% [markdown]
# ```{glue:figure} limit
# :name: fig-limit
# :width: 550px
# :alt: As γ shrinks, the shifted objective approaches the logistic one and the plain one moves away
#
# Only the shifted objective converges to the logistic one. Its line has slope
# {glue:text}`shifted_order:.3f`, while that of $J_\gamma$ itself has slope
# {glue:text}`printed_order:.3f`.
# ```
#
# ## Three bounds on mutual information
#
# The other objectives come from a different question: how large is $I = \E_+ L$? Each is minus a
# lower bound on $I$ that holds for every critic, so training pushes the bound up
# {cite:p}`poole2019variational`. The first is named NWJ, after Nguyen, Wainwright and Jordan
# {cite:p}`nguyen2008estimating`, and the second DV, after Donsker and Varadhan
# {cite:p}`ruderman2012tighter,belghazi2018mutual`:
#
# $$
# \begin{aligned}
# J_\text{NWJ}(r) &= -\E_+ r + \E_- e^{r - 1}, \\
# J_\text{DV}(r) &= -\E_+ r + \log \E_- e^{r}.
# \end{aligned}
# $$ (bound-objectives)
#
# Both reward high logits on true pairs, and charge exponentially for high logits on shuffled ones.
#
# ```{prf:theorem} Two tight bounds
# :label: thm-tight-bounds
#
# For every critic, $-J_\text{NWJ}(r) \le -J_\text{DV}(r) \le I$. The NWJ bound equals $I$ only at
# $r = L + 1$. The Donsker-Varadhan bound equals $I$ exactly when $r = L + c$ for a constant $c$.
# ```
#
# **Proof sketch.** Reweight the shuffled pairs by $e^r$, to get a model of the true ones:
# $p_r(x, u) = p(x)p(u)\,e^{r(x, u)} / Z$, where $Z = \E_- e^r$ makes it sum to one. The
# Kullback-Leibler divergence from the data to this model is the mean of $\log(p / p_r)$ over true
# pairs:
#
# $$
# \KL(p \,\|\, p_r) = \E_+ [L - r + \log Z] = I + J_\text{DV}(r).
# $$ (dv-identity)
#
# A divergence is never negative, and it is zero only when $p_r = p$, that is, when
# $r = L + \log Z$. NWJ replaces $\log Z$ by its tangent $Z/e$, which lies above it and touches only
# at $Z = e$. That pins the constant to one. ∎


# %% tags=["hide-input"]
def bound_error(objective, r, expected):
    """How far r is from the expected critic, or its bound from the mutual information."""
    return max(distance(r, expected), abs(-table.loss(objective, r).item() - information))


nwj_fit = best_critic(nwj)

check_claim(
    "nwj-maximum",
    place="J eq 6",
    statement="The NWJ bound reaches the mutual information at the log ratio plus a constant.",
    verdict=Verdict.HOLDS,
    finding="The constant is exactly 1.",
    error=bound_error(nwj, nwj_fit, L + 1),
    tolerance=1e-12,
    control="the log ratio with no constant",
    control_error=bound_error(nwj, L, L),
)

# %% [markdown]
# For Donsker-Varadhan the constant is free, so we start the search from several constant critics,
# and compare each result with $L$ plus whichever constant suits it. The control shows that only a
# constant is free: adding a function of $x$ loosens the bound.

# %% tags=["hide-input"]
dv_fits = [best_critic(donsker_varadhan, start=zero + height) for height in (-2.0, 0.0, 3.0)]
row_shifts = torch.linspace(-2, 2, n_x, dtype=torch.float64)[:, None]

check_claim(
    "dv-maximum",
    place="J eq 7",
    statement="The Donsker-Varadhan bound reaches the mutual information at the log ratio plus "
    "any constant.",
    verdict=Verdict.HOLDS,
    error=max(bound_error(donsker_varadhan, r, L + (r - L).mean()) for r in dv_fits),
    tolerance=1e-12,
    control="the log ratio plus a function of $x$",
    control_error=bound_error(donsker_varadhan, L + row_shifts, L + row_shifts),
)

# %% [markdown]
# Identity {eq}`dv-identity` also says that Donsker-Varadhan training is maximum likelihood for the
# model $p_r$.
#
# ### InfoNCE
#
# The third bound, InfoNCE {cite:p}`oord2018representation`, sets a multiple-choice question. Given
# $x$, which of $K$ candidates is its partner $u_1$, when the rivals $u_2, \dots, u_K$ are drawn
# from $p(u)$? The objective is a mean over such questions:
#
# $$
# J_\text{NCE}(r) = -\E \log \frac{e^{r(x, u_1)}}{\frac1K \sum_{j=1}^K e^{r(x, u_j)}}.
# $$ (infonce-objective)
#
# The fraction is $K$ times the probability that a softmax of the logits gives to the right answer.
#
# ```{prf:theorem} The InfoNCE minimisers
# :label: thm-infonce
#
# For $K \ge 2$, the minimisers of $J_\text{NCE}$ are $r = L + c(x)$, for any function $c$. For
# every critic, $-J_\text{NCE}(r) \le \min(I, \log K)$.
# ```
#
# **Proof sketch.** Up to $\log K$, the objective is the cross entropy of a softmax over the
# candidates. By Bayes' rule, candidate $j$ is the partner with probability proportional to
# $e^{L(x, u_j)}$, and the softmax matches that when $r - L$ is the same for all candidates. They
# share one $x$, so any $c(x)$ cancels. At the optimum the bound is the information that $x$ gives
# about the partner's position once the candidates are known. That can exceed neither the position's
# entropy, $\log K$, nor what $x$ says about its partner, $I$. ∎


# %% tags=["hide-input"]
def infonce_fit(batch_size, rivals=None):
    loss = partial(table.infonce_loss, batch_size=batch_size, rivals=rivals)
    return minimise(loss, start=zero + row_shifts)


def row_error(r):
    return distance(r - L, (r - L).mean(1, keepdim=True))


infonce_fits = {size: infonce_fit(size) for size in (2, 3, 5)}
for size, fit in infonce_fits.items():
    bound = -table.infonce_loss(fit, size).item()
    backwards = -table.infonce_loss(-100 * L, size).item()
    print(f"K = {size}: the best bound is {bound:.4f} nats, where I = {information:.4f}")
    assert backwards < 0 < bound < min(information, math.log(size))

# %% tags=["hide-input"]
skewed = table.marginal_u * torch.arange(1, n_u + 1)

check_claim(
    "infonce-maximum",
    place="J eq 44",
    statement="InfoNCE can serve as the objective that fits the critic.",
    verdict=Verdict.HOLDS,
    finding="It is a bound to maximise, and gives the log ratio up to a function of $x$.",
    error=max(row_error(fit) for fit in infonce_fits.values()),
    tolerance=1e-12,
    control="rivals from another distribution than $p(u)$",
    control_error=row_error(infonce_fit(3, rivals=skewed / skewed.sum())),
)

# %% tags=["remove-cell"]
panels = {
    "logistic": (best_critic(logistic), "$L$"),
    "gamma": (fits[1], "$L$"),
    "nwj": (nwj_fit, "$L + 1$"),
    "dv": (dv_fits[0], "$L + c$"),
    "infonce": (infonce_fits[3], "$L + c(x)$"),
}
figure, axes = plt.subplots(1, 5, figsize=(TEXT_WIDTH, 3), sharex=True, sharey=True)
for axis, (name, (fit, form)) in zip(axes, panels.items(), strict=True):
    axis.axline((0, 0), slope=1, color=COLOURS["truth"], linestyle=":", linewidth=1)
    axis.plot(L.T, fit.T, "o-", color=COLOURS[name], linewidth=1, markersize=4)
    axis.set(title=f"{LABELS[name]}\n{form}", xlabel="log ratio $L$")
axes[0].set_ylabel("best critic $r$")
glue_figure("minimisers", figure)
glue_numbers(largest_batch=size, bound_share=bound / information, backwards=backwards)

# %% [markdown]
# Unlike the other two bounds, InfoNCE falls short even at its best critic. With
# {glue:text}`largest_batch:d` candidates it reaches {glue:text}`bound_share:.0%` of $I$. A loose
# bound can still have the right maximiser.
#
# The ceiling of $\log K$ is no quirk of InfoNCE. {cite:t}`mcallester2020formal` showed that a lower
# bound which is reliable for every distribution cannot certify much more than $\log T$ nats from
# $T$ samples. To see why, suppose that one shuffled pair in $T$ were secretly drawn from the true
# ones. The ratio of the two classes could then nowhere exceed $T$, so their divergence would be at
# most $\log T$. Yet about a third of the time, $T$ shuffled pairs would hold no such impostor, and
# would look just like ours. A bound that is to be trusted must allow for that. So certifying $I$
# nats takes about $e^I$ samples.
#
# ## One shuffle, or all the pairs
#
# So far the means have been exact, or nearly so. Training sees only a batch of $T$ true pairs
# $(x_t, u_t)$, and must make its own shuffled ones. Lay out the logits $r(x_t, u_{t'})$ in a
# matrix, with a row for each $x_t$ and a column for each $u_{t'}$. The diagonal holds the true
# pairs. Every other entry joins two independent samples, and so is a draw from $p(x)p(u)$.
#
# **One shuffle** estimates $\E_-$ from $T$ entries, one in each row and each column. The
# **all-pairs estimator** averages the whole matrix. It needs no more data, and when the critic is a
# dot product of features, the whole matrix costs one matrix product.
#
# ```{prf:proposition} All pairs against one shuffle
# :label: prop-all-pairs
#
# Let the $T$ pairs be independent, and let $\phi(x, u)$ be the quantity to be averaged. Its mean
# over one random shuffle and its mean over all $T^2$ pairs have the same expectation,
#
# $$
# \Big(1 - \frac1T\Big)\, \E_- \phi + \frac1T\, \E_+ \phi ,
# $$ (all-pairs-bias)
#
# and the second has no more variance than the first. Without the diagonal, the expectation is
# exactly $\E_- \phi$.
# ```
#
# **Proof sketch.** A random shuffle takes each entry with the same chance, so the mean over all
# pairs is the average, over all shuffles, of the mean over one. Averaging keeps the expectation and
# cannot add variance. Of the $T^2$ entries, $T$ are true pairs and the rest are shuffled ones. ∎
#
# We check this exactly, by listing every batch of three pairs that the table can give, and every
# shuffle of each.

# %% tags=["hide-input"]
cells = torch.cartesian_prod(*[torch.arange(n_x * n_u)] * 3)  # a row for each possible batch
chance = table.joint.flatten()[cells].prod(1)
matrices = L.exp()[cells[:, :, None] // n_u, cells[:, None, :] % n_u]  # we take φ = exp(L)
shuffles = [matrices[:, range(3), order].mean(1) for order in itertools.permutations(range(3))]
one_shuffle, all_pairs = torch.stack(shuffles).T, matrices.mean((1, 2))
mismatched = matrices[:, ~torch.eye(3, dtype=torch.bool)].mean(1)
over_true, over_shuffled = ((p * L.exp()).sum() for p in (table.joint, table.product))
assert chance @ all_pairs.square() < chance @ one_shuffle.square().mean(1)
assert abs(chance @ mismatched - over_shuffled) < 1e-13
expectations = torch.stack([chance @ one_shuffle.mean(1), chance @ all_pairs])

check_claim(
    "all-pairs-estimator",
    place="J sections 4.1 and 4.2",
    statement="A mean over shuffled pairs can be approximated by one shuffle of a sample, or by "
    "all the pairs of that sample.",
    verdict=Verdict.HOLDS,
    finding="In expectation, both give the true pairs a weight of $1/T$.",
    error=distance(expectations, (2 * over_shuffled + over_true) / 3),
    tolerance=1e-13,
    control="the expectation with no weight on true pairs",
    control_error=distance(expectations, over_shuffled),
)

# %% [markdown]
# How much do the extra pairs buy? We go back to the Gaussian pairs and their exact critic, and see
# how much the logistic objective varies from batch to batch. Each true pair gets from one shuffled
# pair up to all that its row can offer.

# %%
batch_size, counts = 64, [1, 2, 4, 8, 16, 32, 63]


def batch_estimates():
    x, noise = torch.from_numpy(rng.standard_normal((2, batch_size)))
    u = rho * x + math.sqrt(1 - rho**2) * noise
    matrix = quadratic(exact, x[:, None], u[None, :])  # a row for each x, a column for each u
    shifts = torch.stack([matrix.roll(-k, dims=1).diag() for k in range(1, batch_size)], dim=1)
    return [logistic(matrix.diag(), shifts[:, :count]).item() for count in counts]


spreads = np.std([batch_estimates() for _ in range(400)], axis=0)
assert spreads[0] > spreads[-1] > spreads[0] / 4

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 3.2), width_ratios=[1, 1.3])
places = np.arange(8)
roles = np.zeros((8, 8))
roles[places, (places + 1) % 8], roles[places, places] = 1, 2
shades = ListedColormap(["#DDDDDD", COLOURS["logistic"], COLOURS["truth"]])
axes[0].pcolormesh(places + 1, places + 1, roles, cmap=shades, edgecolors="white")
axes[0].set(xlabel="index $t'$ of $u$", ylabel="index $t$ of $x$", aspect="equal")
axes[0].invert_yaxis()
axes[1].semilogx(counts, spreads, "o-", color=COLOURS["logistic"])
axes[1].set(xlabel="shuffled pairs for each true one", ylabel="standard deviation of the loss")
axes[1].set_xticks(counts, counts)
axes[1].set_ylim(0, 1.1 * spreads.max())
axes[1].minorticks_off()
glue_figure("all_pairs", figure)
glue_numbers(batch_size=batch_size, spread_left=spreads[-1] / spreads[0])

# %% [markdown]
# ```{glue:figure} all_pairs
# :name: fig-all-pairs
# :alt: A matrix with its diagonal and one shuffle marked, and a curve that falls and levels off
#
# More shuffled pairs reduce the noise, but only down to a floor. Left: the pairs of a small batch.
# The true ones are black, one shuffle is vermilion, and the all-pairs estimator adds the grey ones.
# Right: the noise of the logistic objective over batches of {glue:text}`batch_size:d`.
# ```
#
# With all the pairs, the noise is still {glue:text}`spread_left:.0%` of what it is with one
# shuffle. The entries are not independent, since they are all made from the same $T$ samples, and
# the mean over true pairs gains nothing. So use all the pairs when they are cheap, and a few
# shuffles when each pair must pass through a network.
#
# Like `batch_estimates`, the package shuffles by shifting the batch cyclically. Its `n_negatives`
# is the number of shifts. A shift never gives $x_t$ its own partner, so the bias in
# {eq}`all-pairs-bias` does not arise. Exercise 4 shows what that bias would do. Donsker-Varadhan
# and the $\gamma$-cross entropy keep a bias of another kind. They take the logarithm of a mean, and
# by Jensen's inequality the logarithm of a noisy mean is too low on average. Less noise means less
# of this bias, which is a second reason to use more pairs.
#
# ## Summary
#
# ```{glue:figure} minimisers
# :name: fig-minimisers
# :alt: Five panels of fitted critic against log ratio, each made of lines of slope one
#
# All five objectives find the log ratio, and differ only in what they add to it. Each point is a
# cell of the table, cells with the same $x$ are joined, and the dotted line is $r = L$. The offsets
# in the last two panels are wherever the search began.
# ```
#
# | Objective | Minimiser | Minus its smallest value |
# |---|---|---|
# | Logistic | $L$ | not $I$: see Exercise 2 |
# | $\gamma$-cross entropy | $L$ | depends on $\gamma$ |
# | NWJ | $L + 1$ | $I$ |
# | Donsker-Varadhan | $L + c$ | $I$ |
# | InfoNCE | $L + c(x)$ | at most $\min(I, \log K)$ |
#
# These results assume unlimited clean data and a critic that can be any function. The objectives
# part ways when one of those is missing, as {numref}`fig-pull` begins to show. And it is by
# *restricting* the critic, so that it sees only a few features of $x$, that fitting $L$ comes to
# teach us a representation ({doc}`mutual-information`).
#
# ## Exercises
#
# **Exercise 1.** You train logistic regression with $m$ shuffled pairs for each true pair, and sum
# the losses where {eq}`logistic-objective` would average them. What does the critic converge to?
# Use your answer to predict the error of the first control in this chapter.
#
# ```{dropdown} Solution
# Summing turns $p_-$ into $m\,p_-$ in the proof of {prf:ref}`thm-logistic-minimiser`, so
# $r = L - \log m$. The control has $m = 0.7$, and every cell is off by $-\log 0.7$. The package
# averages each class separately, so more shuffles reduce the noise and leave the target alone.
# ```
#
# **Exercise 2.** The Jensen-Shannon divergence between two distributions is the mean of their
# Kullback-Leibler divergences to their average. Show that the smallest value of $J_\text{LR}$ is
# $2 \log 2$ minus twice that divergence between true and shuffled pairs. Why does that make it a
# poor measure of strong dependence?
#
# ```{dropdown} Solution
# Write $p_0 = (p_+ + p_-)/2$. At $r = L$ we have $\sigma(r) = p_+ / (2 p_0)$ and
# $\sigma(-r) = p_- / (2 p_0)$. So $J_\text{LR} = 2 \log 2 - \KL(p_+ \| p_0) - \KL(p_- \| p_0)$. The
# Jensen-Shannon divergence is at most $\log 2$ however large $I$ is. The critic still knows $I$, as
# $\E_+ r$, but the loss saturates.
# ```
#
# **Exercise 3.** A colleague trains with InfoNCE and flags the true pairs with the lowest logits as
# outliers. What is wrong, and how could the trained critic be repaired?
#
# ```{dropdown} Solution
# The logit is $L + c(x)$, and $c$ is an accident of the optimisation, so logits at different $x$
# cannot be compared. But $\sum_u p(u)\,e^{L(x, u)} = \sum_u p(u \mid x) = 1$ for every $x$, so
# $c(x) = \log \sum_u p(u)\,e^{r(x, u)}$. Estimate that from shuffled pairs and subtract it.
# ```
#
# The folded cell confirms these three solutions on this chapter's table.

# %% tags=["hide-cell"]
assert distance(best_critic(logistic, negatives=4 * table.product), L - math.log(4)) < 1e-12

mixture = (table.joint + table.product) / 2
divergences = sum((p * (p / mixture).log()).sum() for p in (table.joint, table.product))
assert abs(table.loss(logistic, L) - (2 * math.log(2) - divergences)) < 1e-12

fit = infonce_fits[3]
assert distance(fit - (fit.exp() @ table.marginal_u).log()[:, None], L) < 1e-12

# %% [markdown]
# **Exercise 4 (code).** Suppose that you train logistic regression on batches of $T = 8$, and count
# the whole matrix as shuffled pairs, diagonal included. Make a table of twelve symbols on which $x$
# and $u$ nearly always agree. Use {eq}`all-pairs-bias` to write the expected objective, and
# minimise it. Predict the critic, and show that it stays below $\log T$ although $L$ does not.

# %% tags=["hide-cell", "solution"]
T = 8
weights = torch.eye(12, dtype=torch.float64) + 0.01
agreeing = JointTable(weights / weights.sum())
with_diagonal = (1 - 1 / T) * agreeing.product + agreeing.joint / T

loss = partial(agreeing.loss, logistic, negatives=with_diagonal)
capped = minimise(loss, start=torch.zeros_like(weights))
# The logistic minimiser is log(p₊ / p₋), and p₋ now holds a share 1 / T of p₊.
predicted = -(1 / T + (1 - 1 / T) * (-agreeing.log_ratio).exp()).log()
print(f"largest log ratio {agreeing.log_ratio.max():.2f}, largest logit {capped.max():.2f}")
assert distance(capped, predicted) < 1e-10
assert capped.max() < math.log(T) < agreeing.log_ratio.max()

# %% [markdown]
# ## Notes on the papers
#
# This section is for those who read J itself. Its objectives are ours: logistic regression is its
# eq 5, NWJ its eq 6, Donsker-Varadhan its eq 7 and 23, and the $\gamma$-cross entropy its eq 22. It
# marks an estimate from one shuffle with a hat, and one from all $T^2$ pairs with a tilde.
#
# **The limit of small γ.** J states that $J_\gamma$ itself tends to $J_\text{LR}$. On the way to eq
# 22 it drops the coin's probabilities of one half, because they do not affect the minimiser, and
# the limit needs them back. The correction changes none of the paper's conclusions. It matters only
# when you compare values of the objective across $\gamma$. The error below is the distance of the
# slope in {numref}`fig-limit` from one.

# %% tags=["hide-input"]
check_claim(
    "gamma-limit",
    place="J section 4.1",
    statement=r"$J_\gamma$ tends to $J_\text{LR}$ as $\gamma \to 0$.",
    verdict=Verdict.CORRECTED,
    finding=r"It is $2(J_\gamma + \log(2)/\gamma)$ that does, with a gap of order $\gamma$. "
    "Neither the shift nor the factor moves a minimiser.",
    error=abs(order["shifted"] - 1),
    tolerance=0.05,
    control="the slope without the shift",
    control_error=abs(order["printed"] - 1),
)

# %% [markdown]
# **The normaliser of Donsker-Varadhan.** Our identity {eq}`dv-identity` is J eq 24. In our copy of
# the paper, eq 23 and 24 take the mean $Z$ over *true* pairs, unlike eq 7. The two subscripts
# differ by one small $\times$, which text extraction may well have lost, but the symbol matters.
# With that $Z$, $p_r$ does not sum to one, and by Jensen's inequality the objective is smallest at
# a constant critic, which has learned nothing.


# %% tags=["hide-input"]
def identity_error(pairs):
    """How far p_r is from a distribution, or the identity from true, with Z taken over pairs."""
    model = table.product * critic.exp() / (pairs * critic.exp()).sum()
    divergence = (table.joint * (table.joint / model).log()).sum()
    objective = table.loss(donsker_varadhan, critic, negatives=pairs)
    return max(abs(model.sum() - 1), abs(divergence - information - objective))


collapsed = best_critic(donsker_varadhan, start=L, negatives=table.joint)
assert distance(collapsed, collapsed.mean()) < 1e-12

check_claim(
    "dv-likelihood",
    place="J eq 23 and 24",
    statement=r"The divergence from the data to the reweighted model is $I + J_\text{DV}$.",
    verdict=Verdict.SLIP,
    finding="The normaliser is a mean over shuffled pairs, as in eq 7.",
    error=identity_error(table.product),
    tolerance=1e-13,
    control="the normaliser over true pairs, as printed",
    control_error=identity_error(table.joint),
)

# %% [markdown]
# **The sign of InfoNCE.** J eq 44 is the bound itself, $-J_\text{NCE}$, so unlike the objectives
# above it is to be *maximised*. Minimising it would reward confident wrong answers without limit.
# On our table, the critic $r = -100 L$ already brings it down to {glue:text}`backwards:.1f`.
