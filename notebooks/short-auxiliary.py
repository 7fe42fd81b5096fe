# %% [markdown]
# # Recovery with a short auxiliary variable
#
# {prf:ref}`prop-recovery` recovers $D_x$ sources with the help of an auxiliary variable $u$ of at
# least $2 D_x$ numbers. We often have fewer. A time series that is paired with its previous sample
# has exactly $D_x$, and in {doc}`ica-dimensionality` that many were enough in practice. Why? And
# could we do with fewer still? In this chapter you will see
#
# - that $D_x$ numbers are enough, if each source listens to a number of its own;
# - what goes wrong when two sources listen to the same number, or when their noise is Gaussian;
# - that a single number can identify the sources in principle, and why it does not in practice.
#
# As before, the observation is $x = f(s)$, and an encoder is *elementwise* if each of its features
# is an invertible function of one source. We follow section 3.2 of
# {cite:t}`sasaki2022representation`, which we call J. The symbols are collected in
# {doc}`../notation`.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # unused: the exact sums of this chapter are too small to gain from a GPU

# %% tags=["hide-input"]
import itertools
import math

import matplotlib.pyplot as plt
import numpy as np
import torch
from scipy.linalg import null_space
from torch.func import grad, jacrev, vmap
from torch.nn.functional import softplus

from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, use_book_style
from ratiolearn.book.theory import JointTable, Verdict, check_claim
from ratiolearn.book.theory.identifiability import (
    free_deformations,
    global_variability,
    interaction,
    local_variability,
    product_misfit,
    rank,
)
from ratiolearn.book.theory.quadrature import even_nodes
from ratiolearn.ratios.objectives import donsker_varadhan

use_book_style()
rng = np.random.default_rng(seed)


def uniform(*shape, low=-1.0, high=1.0):
    return torch.from_numpy(rng.uniform(low, high, shape))


# %% [markdown]
# ## One number for each source
#
# To ask less of $u$, we ask more of the sources and of the critic. Recall from
# {eq}`conditional-sources` that the exponent $q_i$ is the log density of source $i$ given $u$,
# apart from a normaliser. Now suppose that it depends on $u$ only through one number,
# $\lambda_i(u)$, which we call the source's **driver**:
#
# $$
# \log p(s \mid u) = \sum_i q_i\big(s_i, \lambda_i(u)\big) - \log Z(u).
# $$ (driven-sources)
#
# In a time series, the driver of a source is its own previous value. For the log cosh sources
# {eq}`log-cosh-sources`, it is the centre $\beta_i \cdot u$. We build the critic to match. Each of
# its terms sees one feature $z_i$ of $x$, and only one feature $z_{u,i}$ of $u$:
#
# $$
# r(x, u) = \sum_i \psi_i(z_i, z_{u,i}) + a(z) + b(z_u).
# $$ (pairwise-critic)
#
# Everything now turns on how a source and its driver interact. The **coupling**
#
# $$
# \kappa_i(s_i, \lambda_i) = \frac{\partial^2 q_i}{\partial s_i\, \partial \lambda_i}
# $$
#
# says how strongly a nudge of the driver tilts the log density at the point $s_i$. Its size depends
# on the units of the source, which we cannot know, so we compare it at two values $u^{(1)}$ and
# $u^{(2)}$ of the auxiliary variable. The **coupling ratio** $\tau_i(s_i)$ is the coupling at
# $u^{(2)}$ divided by that at $u^{(1)}$. Let us compute it for a source that is its driver plus
# noise, with two kinds of noise.


# %%
def gaussian(s, lam):
    return -((s - lam) ** 2) / 2


def log_cosh(s, lam):
    return -(s - lam).cosh().log()


def couplings(q, sources, lam):
    """∂²q_i / ∂s_i ∂λ_i, with a row for each row of sources."""
    return vmap(grad(lambda s: grad(lambda lam: q(s, lam).sum())(lam).sum()))(sources)


line = even_nodes(step=0.05, reach=4)[:, None]
curves = {
    q: [couplings(q, line, line.new_tensor([lam])) for lam in (0.0, 1.0)]
    for q in (gaussian, log_cosh)
}

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 2.9), sharex=True)
for q, name, colour in [(gaussian, "Gaussian", "baseline"), (log_cosh, "log cosh", "truth")]:
    first, second = curves[q]
    axes[0].plot(line, first, color=COLOURS[colour])
    axes[0].plot(line, second, "--", color=COLOURS[colour])
    axes[1].plot(line, second / first, color=COLOURS[colour], label=f"{name} noise")
axes[0].set(xlabel="source $s$", ylabel=r"coupling $\kappa$")
axes[1].set(xlabel="source $s$", ylabel=r"coupling ratio $\tau$")
axes[1].legend(loc="upper left")
glue_figure("couplings", figure)

# %% [markdown]
# ```{glue:figure} couplings
# :name: fig-couplings
# :alt: The Gaussian coupling is flat. The log cosh coupling is a bump that moves with the driver
#
# The coupling ratio can mark out a source. Left: the coupling when the driver is 0 (solid) and 1
# (dashed). With log cosh noise it is a bump that follows the driver, so the ratio (right) changes
# with the source. With Gaussian noise the coupling is constant, and so is the ratio.
# ```
#
# Here is the intuition. An exact critic must reproduce the ratio $\tau_i$ of each source, and each
# of its own ratios depends on one feature. If $\tau_i$ changes with $s_i$, some feature has to
# track that source and no other. A constant ratio asks nothing of the features.
#
# ```{prf:theorem} Recovery from one direction per source, after J Theorem 3
# :label: thm-pairwise-recovery
#
# Let the sources follow {eq}`driven-sources`, and let the critic {eq}`pairwise-critic` equal the
# log ratio $L$, with the smoothness of {prf:ref}`prop-recovery`. Suppose that at some $u^{(1)}$ and
# $u^{(2)}$
#
# 1. **the drivers move separately**: the Jacobian $\nabla_u \lambda$ has rank $D_x$ at both;
# 2. **every source listens**: no coupling is zero at either, for any $s$;
# 3. **the ratios vary**: as $s$ varies, the vectors $\tau(s)$ span all $D_x$ dimensions.
#
# Then the encoder is elementwise.
# ```
#
# The first condition takes only $D_u \ge D_x$, which is half of what we needed before. It is always
# met by a time series, whose drivers are the previous sources and so an invertible function of $u$.
# That case is the theorem of {cite:t}`hyvarinen2017nonlinear` behind {doc}`cocktail-party`.
#
# ### Two facts about matrices
#
# The proof rests on two lemmas. Call a matrix a **scaled permutation** if it has exactly one
# non-zero entry in each row and each column. An elementwise encoder is one whose Jacobian
# $\nabla_s z$ is a scaled permutation everywhere.
#
# ```{prf:lemma} Staying diagonal, J Lemma 10
# :label: lem-staying-diagonal
#
# Let $B$ and $C$ be invertible $m \times m$ matrices. If $B \operatorname{diag}(y)\,C$ is diagonal
# for $m$ linearly independent vectors $y$, then $B$ and $C$ are scaled permutations.
# ```
#
# **Proof sketch.** The condition is linear in $y$, so it holds for all $y$, the coordinate vectors
# among them. For those, the product is a column of $B$ times a row of $C$. A diagonal matrix of
# rank one has a single entry, so that column and that row have one entry each. ∎
#
# Given $B$, the condition is linear in $C$ too, so we can solve it. We try every pattern of zeros
# that an invertible $3 \times 3$ matrix $B$ can have, and ask which admit an invertible $C$. Only
# the six permutations should.

# %% tags=["hide-input"]
D = 3


def partner(B, diagonals):
    """A random C among those that make every B diag(y) C diagonal."""
    off_diagonal = ~np.eye(D, dtype=bool).ravel()
    equations = np.vstack([np.kron(B * y, np.eye(D))[off_diagonal] for y in diagonals])
    solutions = null_space(equations, rcond=1e-12)
    return (solutions @ rng.uniform(1, 2, solutions.shape[1])).reshape(D, D)


patterns = np.reshape(list(itertools.product([0, 1], repeat=D * D)), (-1, D, D))
filled = patterns * rng.uniform(1, 2, patterns.shape)
candidates = [B for B in filled if rank(torch.from_numpy(B)) == D]


def lemma_errors(diagonals):
    pairs = [(B, partner(B, diagonals)) for B in candidates]
    entries = [(np.abs([B, C]) > 1e-9).sum() for B, C in pairs if rank(torch.from_numpy(C)) == D]
    return sum(count != 2 * D for count in entries) + (len(entries) < math.factorial(D))


check_claim(
    "staying-diagonal",
    place="J Lemma 10",
    statement="Two invertible matrices that keep a full set of independent diagonal matrices "
    "diagonal, by multiplying them from either side, are scaled permutations.",
    verdict=Verdict.HOLDS,
    finding="The error counts the patterns of zeros that disagree with the lemma.",
    error=lemma_errors(rng.standard_normal((D, D))),
    tolerance=0,
    control="three equal diagonals",
    control_error=lemma_errors(np.ones((D, D))),
)

# %% [markdown]
# ```{prf:lemma} Factors of full rank, J Lemma 11
# :label: lem-full-rank-factors
#
# If a product $BC$ has rank $m$, where $B$ has $m$ columns, then $B$ and $C$ both have rank $m$.
# ```
#
# **Proof sketch.** The rank of a product is at most that of either factor, and neither factor has
# room for more than $m$. ∎
#
# Random matrices of zeros and ones make a fair test, since they are often singular.


# %% tags=["hide-input"]
def factors_of_another_rank(inner, m=2):
    B, C = rng.integers(2, size=(2000, 4, inner)), rng.integers(2, size=(2000, inner, 3))
    of_B, of_C, of_product = (np.linalg.matrix_rank(each) for each in (B, C, B @ C))
    return ((of_B != m) | (of_C != m))[of_product == m].mean()


check_claim(
    "full-rank-factors",
    place="J Lemma 11",
    statement="If a product of two matrices has a rank equal to their inner dimension, then so "
    "has each of them.",
    verdict=Verdict.HOLDS,
    finding="The error is the share of random products with a factor of another rank.",
    error=factors_of_another_rank(inner=2),
    tolerance=0,
    control="an inner dimension above the rank",
    control_error=factors_of_another_rank(inner=3),
)

# %% [markdown]
# ### The proof and its check
#
# **Proof sketch of {prf:ref}`thm-pairwise-recovery`.** Differentiate $r = L$ once in $s$ and once
# in $u$, which removes every term that holds only one of them. Put the couplings $\kappa_i$ in a
# diagonal matrix $Q$, and the critic's own couplings $\partial^2 \psi_i / \partial z_i\, \partial
# z_{u,i}$ in a diagonal matrix $\Psi$. By the chain rule,
#
# $$
# Q\,\nabla_u \lambda = (\nabla_s z)^\top\, \Psi\, \nabla_u z_u .
# $$
#
# The drivers move separately, so at $u^{(1)}$ and at $u^{(2)}$ there is a matrix that cancels
# $\nabla_u \lambda$ from the right. Multiplying by this *right inverse* gives one equation at each
# point,
#
# $$
# Q_k = (\nabla_s z)^\top\, \Psi_k\, G_k \quad \text{for } k = 1, 2,
# $$
#
# where $G_k$ is a square matrix that *does not depend on $s$*. Every source listens, so $Q_k$ is
# invertible, and by {prf:ref}`lem-full-rank-factors` so is each factor on the right. Multiply the
# second equation by the inverse of the first, and the unknown Jacobian drops out. After
# rearranging,
#
# $$
# G_1 \operatorname{diag}\big(\tau(s)\big)\, G_2^{-1} = \Psi_1^{-1} \Psi_2 .
# $$
#
# The right side is diagonal for every $s$. The ratios vary, so {prf:ref}`lem-staying-diagonal`
# makes $G_1$ a scaled permutation. The equation for $k = 1$ then makes $\nabla_s z$ one too. ∎
#
# We check the theorem on three log cosh sources, with $D_u = 3$. The folded cell confirms the three
# conditions, and then tries to cheat as {doc}`ica-dimensionality` did. It counts the *free
# deformations*, which are the small ways of mixing the sources that a critic with one term for each
# feature would not notice. There should be none.
#
# Later cells use three names from that one. `points` holds random values of the sources,
# `driven_by(weights)` gives the exponents of log cosh sources whose drivers are `weights @ u`, and
# `meets_coupling_conditions` tests the theorem's second and third conditions.


# %% tags=["hide-input"]
def driven_by(weights, q=log_cosh):
    return lambda s, u: q(s, weights @ u)


def meets_coupling_conditions(q, weights):
    first, second = (couplings(q, points, weights @ u) for u in uniform(2, weights.shape[1]))
    return bool((first * second != 0).all()) and rank(second / first) == D


points, weights, conditions = uniform(24, D), uniform(D, D), uniform(10, D, low=0)
assert rank(weights) == D
assert meets_coupling_conditions(log_cosh, weights)
assert not meets_coupling_conditions(gaussian, weights)

check_claim(
    "pairwise-recovery-repaired",
    place="J section 3.2, after Theorem 3",
    statement="An auxiliary variable with as many dimensions as there are sources can be enough "
    "to identify them.",
    verdict=Verdict.HOLDS,
    finding="It is enough when it can move the driver of each source separately. Checked to first "
    "order, by counting the free deformations of three log cosh sources.",
    error=free_deformations(driven_by(weights), points, conditions),
    tolerance=0,
    control="Gaussian noise, whose coupling ratio is constant",
    control_error=free_deformations(driven_by(weights, gaussian), points, conditions),
)

# %% [markdown]
# ## What breaks it
#
# ### Two sources with one driver
#
# A long $u$ makes room for the drivers to move separately, but it does not make them do so. After
# all, any $u$ can be lengthened with useless noise. So let two sources share one driver $\lambda$,
# and take
#
# $$
# q_i(s_i, \lambda) = -\tfrac12 s_i^2 + \lambda s_i + \lambda^2\, \phi_i(s_i),
# $$
#
# with $\phi_1(s) = \log(1 + e^s)$ and $\phi_2(s) = 2s + \phi_1(s)$. Now sort the sum $q_1 + q_2$ by
# powers of $\lambda$ instead of by source:
#
# $$
# \begin{aligned}
# q_1 + q_2 &= \lambda\, z_1 + \lambda^2 z_2 - \tfrac12 \lVert s \rVert^2, \\
# z_1 &= s_1 + s_2, \\
# z_2 &= \phi_1(s_1) + \phi_2(s_2).
# \end{aligned}
# $$
#
# This too has the form {eq}`pairwise-critic`, with $z_u = (\lambda, \lambda^2)$, and both features
# mix both sources. The map to $z$ is invertible, since along any line of constant $z_1$ the feature
# $z_2$ rises with $s_2$ at a slope between 1 and 3.
#
# Let us tabulate the distribution, with $s$ on a grid and $u$ on a grid in the unit square, so that
# $D_u = D_x$. The function `product_misfit` returns the largest error of the best critic that is
# linear in the mixed features, with free side terms. For comparison, we keep the same $q_i$ but
# give each source a driver of its own.


# %%
def phi(s):
    return softplus(s) + s * s.new_tensor([0.0, 2.0])


def exponents(s, lam):
    return -(s**2) / 2 + lam * s + lam**2 * phi(s)


def mixed(s):
    return torch.stack([s.sum(-1), phi(s).sum(-1)], dim=-1)


def tabulate(q, lam):
    return JointTable(q(plane[:, None], lam).sum(-1).softmax(0) / len(lam))


plane = torch.cartesian_prod(*[even_nodes(0.5, 8)] * 2)
separate = torch.cartesian_prod(*[torch.linspace(0.2, 1, 5, dtype=torch.float64)] * 2)
shared = separate.mean(1, keepdim=True).expand(-1, 2)
tables = {"one driver": tabulate(exponents, shared), "two drivers": tabulate(exponents, separate)}
misfits = {name: product_misfit(table.log_ratio, mixed(plane)) for name, table in tables.items()}
for name, misfit in misfits.items():
    print(f"{name:>11}: the critic on mixed features is off by {misfit:.6f}")

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 2.8))
view = torch.stack(torch.meshgrid(*[even_nodes(0.1, 3)] * 2, indexing="ij"), dim=-1)
for feature, colour, dashes in zip(mixed(view).unbind(-1), ["k", "#56B4E9"], "-:", strict=True):
    axes[0].contour(*view.unbind(-1), feature, 9, colors=colour, linestyles=dashes, linewidths=1.3)
axes[0].set(xlabel="$s_1$", ylabel="$s_2$", title="$z_1$ (solid) and $z_2$ (dotted)")
centred = mixed(plane) - mixed(plane).mean(0)
for axis, (title, table) in zip(axes[1:], tables.items(), strict=True):
    target = interaction(table.log_ratio)
    fit = centred @ torch.linalg.pinv(centred) @ target
    axis.plot(target.flatten()[::23], fit.flatten()[::23], ".", ms=2, color=COLOURS["baseline"])
    axis.axline((0, 0), slope=1, color=COLOURS["truth"], linestyle=":", linewidth=1)
    axis.set(xlabel="log ratio", ylabel="critic on $z$", title=title)
glue_figure("counterexample", figure)

# %% [markdown]
# ```{glue:figure} counterexample
# :name: fig-pairwise-counterexample
# :alt: Slanted contours of both features; an exact fit with one driver, and scatter with two
#
# Mixed features can be a perfect solution. Their contours (left) are slanted, where those of an
# elementwise encoder would be horizontal and vertical. Yet with one driver the critic equals the
# log ratio (middle), and only with two does it fail (right). The parts that depend on $x$ alone or
# on $u$ alone have been subtracted from both axes.
# ```
#
# Only the first condition is at fault. The folded cell confirms that the other two hold, and that
# the mixed features capture all the mutual information, so that no objective could prefer the true
# sources to them.

# %% tags=["hide-cell"]
first, second = (couplings(exponents, plane, plane.new_full((2,), lam)) for lam in (0.2, 1.0))
slopes = vmap(jacrev(mixed))(plane)
assert torch.cat([first, second]).min() > 1  # every source listens
assert rank(second / first) == 2  # the ratios vary
assert 1 < slopes.det().min() < slopes.det().max() < 3  # the encoder is invertible
assert slopes.min() > 0  # and every feature depends on every source

table = tables["one driver"]
psi = mixed(plane) @ torch.stack([shared[:, 0], shared[:, 0] ** 2])
side_terms = (table.log_ratio - psi) - interaction(table.log_ratio - psi)
assert abs(-table.loss(donsker_varadhan, psi + side_terms) - table.mutual_information) < 1e-12

# %% [markdown]
# ### A constant coupling ratio
#
# The third condition rules out every exponential family {eq}`ica-exponential-family` with a single
# statistic. If $q_i = \lambda_i\, \phi_i(s_i)$, the coupling is the slope of $\phi_i$, whatever the
# driver is. Every ratio is then 1, and one constant vector spans only one dimension.
#
# The most familiar casualty is the **Gaussian autoregression**. This is the time series in which
# each source is a fraction $\rho_i$ of its previous value $\lambda_i$, plus Gaussian noise. Present
# and past meet in the log ratio only through $\sum_i \kappa_i s_i \lambda_i$. For sources of unit
# variance, the coupling is the constant $\kappa_i = \rho_i / (1 - \rho_i^2)$.
#
# Scale each source and each driver by $\sqrt{\kappa_i}$, and that sum is a dot product, which no
# rotation changes. So a rotated encoder fits exactly. It does so even if $x$ and $u$ share one
# encoder, and even if the $\rho_i$ differ. Exercise 2 finds what would stop it.

# %%
rho = plane.new_tensor([0.5, 0.8])
past = torch.cartesian_prod(*[even_nodes(0.5, 1)] * 2)
autoregression = tabulate(lambda s, lam: gaussian(s, rho * lam) / (1 - rho**2), past)

rotation = plane.new_tensor([[0.8, -0.6], [0.6, 0.8]])
encoder = rotation * (rho / (1 - rho**2)).sqrt()
dot_product = (plane @ encoder.T) @ (past @ encoder.T).T
# `interaction` removes whatever the side terms a and b could fit.
left_over = interaction(autoregression.log_ratio - dot_product).abs().max()
print(f"the critic on rotated features is off by {left_over:.6f}")

# %% tags=["hide-input"]
heavy_tailed = tabulate(lambda s, lam: log_cosh(s, rho * lam), past)

check_claim(
    "gaussian-autoregression",
    place="J Theorem 3, assumption B′5",
    statement="Recovery needs sources whose density varies with the auxiliary variable in a rich "
    "enough way.",
    verdict=Verdict.HOLDS,
    finding="A Gaussian autoregression is not rich enough: rotated features fit it exactly.",
    error=left_over,
    tolerance=1e-11,
    control="log cosh noise, with the best linear critic on the same features",
    control_error=product_misfit(heavy_tailed.log_ratio, plane @ encoder.T),
)

# %% [markdown]
# This is why the book's artificial time series have Laplace noise, whose exponent is a multiple of
# $-\lvert s_i - \rho \lambda_i \rvert$. Strictly, they lie outside the theorem too. Their coupling
# does not exist at the kink of the absolute value, and is zero everywhere else. But log cosh noise
# is Laplace noise with the kink rounded off, and the theorem covers that.
#
# ## Is one number enough?
#
# {prf:ref}`prop-recovery` and {prf:ref}`thm-pairwise-recovery` give conditions that are sufficient.
# Neither says that a shorter $u$ must fail. Look again at the proof of the first. It collected the
# slopes and curvatures of the exponents in a vector $w(s, u)$ of length $2 D_x$. Equation
# {eq}`mixing-equation` then said that a certain combination of those entries does not change with
# $u$, and the sources are recovered if all its coefficients are zero. We used that equation at one
# value of $u$, but it holds at *every* value, with the same coefficients.
#
# Think of a corkscrew. At each point it runs in a single direction, yet no plane contains it. In
# the same way, as one number $u$ varies, $w(s, u)$ can trace a curve that visits all $2 D_x$
# dimensions. Then no combination of its entries is constant, and the proof goes through. This is
# the **variability** assumption of {cite:t}`hyvarinen2019nonlinear`.
#
# ```{prf:proposition} One auxiliary number is enough
# :label: prop-one-auxiliary
#
# Take the log cosh sources {eq}`log-cosh-sources` with $D_u = 1$, and with no weight $\beta_i$
# equal to zero. Then an encoder that fits, as in {prf:ref}`prop-recovery`, is elementwise.
# ```
#
# **Proof sketch.** This one needs a little complex analysis, and the next cell checks it without
# any. The entries of $w$ are $-\tanh(s_i - \beta_i u)$ and
# $-\operatorname{sech}^2(s_i - \beta_i u)$. If a combination of them is constant for real $u$, it
# is constant for complex $u$ too. But there each entry has poles, where it is infinite. Those of
# source $i$ have the real part $s_i / \beta_i$, so for almost every $s$ no source can cancel the
# poles of another. Nor can a source's two entries cancel, since one has simple poles and the other
# double ones. So the coefficients in {eq}`mixing-equation` vanish at almost every $s$, and by
# continuity at all. ∎
#
# We take three sources and several lengths of $u$. `local_variability` gives the directions in
# which $w$ can move at one $u$, and `global_variability` those that it visits over many.

# %%
print("D_u   rank at one u   rank over all u   free deformations")
free = {}
for n_auxiliary in (1, 2, 3, 8):
    weights = uniform(D, n_auxiliary, low=0.5) * torch.from_numpy(rng.choice([-1, 1], (D, 1)))
    q, conditions = driven_by(weights), uniform(14, n_auxiliary, low=0)
    at_one = rank(local_variability(q, points[0], conditions[0]))
    over_all = max(rank(global_variability(q, s, conditions)) for s in points[:5])
    free[n_auxiliary] = free_deformations(q, points, conditions)
    print(f"{n_auxiliary:3}{at_one:16}{over_all:18}{free[n_auxiliary]:20}")
    assert (at_one, over_all) == (min(n_auxiliary, D), 2 * D)
    assert meets_coupling_conditions(log_cosh, weights)

# %% [markdown]
# The rank at one $u$ never reaches $2 D_x = 6$, so {prf:ref}`prop-recovery` applies to no row.
# {prf:ref}`thm-pairwise-recovery` applies only to the last two. Yet in every row the rank over all
# $u$ is full, and no deformation is free.
#
# ### Identifiable is not the same as easy
#
# Why, then, did training with one auxiliary number fail in {numref}`fig-recovery-by-dimension`? A
# rank does not say how nearly it fell short. A corkscrew can be stretched until it is almost
# straight. The smallest singular value of the changes in $w$ measures how far the curve spreads in
# its thinnest direction, and so how faintly the best-hidden mixing shows in the log ratio.
#
# We compute it for the four sources of that figure. As there, we let the signal $\beta_i \cdot u$
# grow with the length of $u$, and also hold its variance fixed.

# %%
n_sources, lengths = 4, [1, 2, 4, 8, 16]
signals = {"signal grows with u": None, "signal held fixed": lengths[-1] / 36}


def thinnest_spread(n_auxiliary, signal_variance):
    weights = uniform(n_sources, n_auxiliary)
    if signal_variance is not None:
        weights *= math.sqrt(12 * signal_variance) / weights.norm(dim=1, keepdim=True)
    u = uniform(200, n_auxiliary, low=0)
    changes = global_variability(driven_by(weights), weights @ u[0] + uniform(n_sources), u)
    return torch.linalg.svdvals(changes)[-1].item() / math.sqrt(len(u))


spreads = {
    name: np.array([[thinnest_spread(n, signal) for _ in range(30)] for n in lengths])
    for name, signal in signals.items()
}
medians = np.median(spreads["signal held fixed"], axis=1)
assert medians[0] < medians[2] / 1000

# %% tags=["remove-cell"]
figure, axis = plt.subplots(figsize=(5.5, 3.3))
for name, shift, style in zip(signals, [0.96, 1.04], ["o-", "s--"], strict=True):
    fill = {"markerfacecolor": "white"} if signals[name] else {}
    low, middle, high = np.quantile(spreads[name], [0.25, 0.5, 0.75], axis=1)
    at, bars = shift * np.array(lengths), [middle - low, high - middle]
    axis.errorbar(at, middle, bars, fmt=style, color=COLOURS["truth"], label=name, **fill)
axis.axvline(n_sources, color=COLOURS["baseline"], linestyle=":", linewidth=1)
axis.set(xscale="log", yscale="log", xlabel="length $D_u$ of $u$", ylabel="smallest singular value")
axis.set_xticks(lengths, lengths)
axis.minorticks_off()
axis.legend(loc="lower right")
glue_figure("thinnest", figure)
glue_numbers(powers_of_ten=round(math.log10(medians[2] / medians[0])))

# %% [markdown]
# ```{glue:figure} thinnest
# :name: fig-thinnest-spread
# :width: 550px
# :alt: The smallest singular value climbs steeply with the length of u, and then levels off
#
# With a short $u$, some mixings leave almost no trace. The points are medians over random weights,
# and the bars are quartiles. The dotted line marks as many auxiliary numbers as sources.
# ```
#
# Even at a fixed signal, the trace is about {glue:text}`powers_of_ten:d` powers of ten fainter with
# one auxiliary number than with four. A finite sample, or a critic that is only approximate, will
# not notice it. Most of the climb is over by $D_u = D_x$, where {prf:ref}`thm-pairwise-recovery`
# begins to apply. That matches the trained encoders, and supports the advice to have $u$ at least
# that long.
#
# ## Summary
#
# | What the data offer | Is an encoder that fits elementwise? |
# |---|---|
# | Independent sources, and no $u$ | Not in general: {numref}`fig-twist` |
# | A $u$ that moves every slope and curvature separately | Yes: {prf:ref}`prop-recovery` |
# | Separate drivers, and coupling ratios that vary | Yes: {prf:ref}`thm-pairwise-recovery` |
# | A long $u$, but a shared driver | Not in general: {numref}`fig-pairwise-counterexample` |
# | Gaussian sources whose means alone move | Not in general, however long $u$ is |
# | Log cosh sources and one auxiliary number | Yes, but barely: {prf:ref}`prop-one-auxiliary` |
#
# What identifies the sources is the number of different ways in which $u$ changes their density.
# The length of $u$ limits how many of those can be seen at one point, and so bears on how hard the
# sources are to find. Alone, it neither guarantees recovery nor rules it out.
#
# ## Exercises
#
# **Exercise 1.** For the two sources with one driver, how many dimensions do the changes of
# $w(s, u)$ span? Why does the argument of {prf:ref}`prop-one-auxiliary` not rescue them?
#
# ```{dropdown} Solution
# Up to a constant, every entry of $w$ is a combination of $\lambda$ and $\lambda^2$, so the changes
# span two dimensions where four are needed. Polynomials have no poles to keep the sources apart.
# ```
#
# **Exercise 2.** In the Gaussian autoregression, restrict the side term $a(z)$ to a sum of
# functions of one feature each. Show that the rotated encoder still fits if the $\rho_i$ are equal,
# but not if they differ.
#
# ```{dropdown} Solution
# The part of $L$ in $s$ alone is $-\frac12 \sum_i \rho_i \kappa_i s_i^2$. With a rotation $R$ and
# $z = R \operatorname{diag}(\sqrt{\kappa})\, s$, it is
# $-\frac12 z^\top R \operatorname{diag}(\rho) R^\top z$, which has no cross term only if
# $R \operatorname{diag}(\rho) R^\top$ is diagonal. For equal $\rho_i$ any rotation will do. For
# distinct ones the rows of $R$ must be coordinate axes. So here it is the freedom of $a$ that lets
# the rotation in.
# ```
#
# The folded cell confirms both solutions.

# %% tags=["hide-cell"]
assert rank(global_variability(exponents, uniform(2), shared)) == 2


def cross_term(rho):
    """The cross derivative of L in the two rotated features, at u = 0."""
    unmix = (rotation * (rho / (1 - rho**2)).sqrt()).inverse()

    def log_ratio(z):
        s = unmix @ z
        return (s**2 / 2 - s**2 / (2 * (1 - rho**2))).sum()

    return jacrev(grad(log_ratio))(uniform(2))[0, 1].abs()


assert cross_term(rho.mean().expand(2)) < 1e-12
assert cross_term(rho) > 0.1

# %% [markdown]
# **Exercise 3 (code).** Linear ICA tolerates one Gaussian source, but not two. Does
# {prf:ref}`thm-pairwise-recovery`? Take three sources, give some of them Gaussian noise and the
# rest log cosh noise, and use `couplings` to find how many dimensions the vectors $\tau(s)$ span.


# %% tags=["hide-cell", "solution"]
def dimensions_spanned(n_gaussian):
    def q(s, lam):
        return torch.where(torch.arange(D) < n_gaussian, gaussian(s, lam), log_cosh(s, lam))

    first, second = (couplings(q, points, points.new_full((D,), lam)) for lam in (0.0, 1.0))
    return rank(second / first)


# Each ratio that varies adds a dimension, and all the constant ones share one between them.
spanned = [dimensions_spanned(n_gaussian) for n_gaussian in range(D + 1)]
print("dimensions spanned with 0, 1, 2 and 3 Gaussian sources:", spanned)
assert spanned == [3, 3, 2, 1]

# %% [markdown]
# ## Notes on the papers
#
# Our {eq}`driven-sources` and {eq}`pairwise-critic` are J eq 13 and 14. J calls the coupling ratio
# $\alpha$, and numbers the assumptions of its Theorem 3 from B′1 to B′6. Our second and third
# conditions are B′4 and B′5.
#
# **The missing rank condition.** In place of our first condition, J assumes only $D_u \ge D_x$
# (B′3). But its proof, at eq 67, differentiates $u$ with respect to the drivers, which is the right
# inverse that we used. The two sources with one driver meet all six assumptions, and are not
# recovered. The repair costs little. The rank is full for a time series, and also for the log cosh
# sources of J's own experiment once $D_u \ge D_x$, since their weights are random.

# %% tags=["hide-input"]
check_claim(
    "pairwise-recovery-as-stated",
    place="J Theorem 3",
    statement="If each source is driven by one number, their couplings vary enough, and the "
    "auxiliary variable is at least as long as the sources, an encoder that fits recovers them.",
    verdict=Verdict.FALSE,
    finding="When two sources share one driver, every assumption can hold for an encoder that "
    "mixes them. The auxiliary variable must move each driver separately, as it does in a time "
    "series.",
    error=misfits["one driver"],
    tolerance=1e-11,
    control="a separate driver for each source",
    control_error=misfits["two drivers"],
)

# %% [markdown]
# **The constant ratio.** J too remarks that a single statistic makes the ratio constant. It gives
# that constant as the statistic's weight at $u^{(2)}$ over its weight at $u^{(1)}$, where we found
# it to be 1. Both are right. We took the weight itself as the driver, and J's value follows if the
# driver is the weight's logarithm.


# %% tags=["hide-input"]
def ratio(q):
    return couplings(q, points, after) / couplings(q, points, before)


before, after = uniform(D, low=0.5), uniform(D, low=1.5, high=2)
logarithmic = ratio(lambda s, log_weight: -log_weight.exp() * s.cosh())
torch.testing.assert_close(logarithmic, (after.exp() / before.exp()).expand_as(logarithmic))

check_claim(
    "one-statistic-fails",
    place="J, after Theorem 3",
    statement="In an exponential family with one statistic for each source, the coupling ratio is "
    "constant, so the theorem does not apply.",
    verdict=Verdict.HOLDS,
    finding="The constant is 1 if the driver is the statistic's weight, and J's value if it is the "
    "logarithm of that weight.",
    error=(ratio(lambda s, lam: -lam * s.cosh()) - 1).abs().max(),
    tolerance=1e-12,
    control="the log cosh density",
    control_error=(ratio(log_cosh) - 1).abs().max(),
)

# %% [markdown]
# **Sufficient, not necessary.** When it discusses its experiment, J reads the condition
# $D_u \ge D_x$ as one that recovery requires. As advice for training that is sound. But by
# {prf:ref}`prop-one-auxiliary`, the very sources of that experiment are identifiable without it.

# %% tags=["hide-input"]
check_claim(
    "dimension-is-not-necessary",
    place="J section 5.1.2",
    statement="Recovering the log cosh sources requires an auxiliary variable with at least as "
    "many dimensions as there are sources.",
    verdict=Verdict.CORRECTED,
    finding="They are identifiable from one auxiliary number. More numbers make them easier to "
    "estimate. The error counts free deformations.",
    error=max(free.values()),
    tolerance=0,
    control="Gaussian noise, at $D_u = 8$",
    control_error=free_deformations(driven_by(weights, gaussian), points, conditions),
)
