# %% [markdown]
# # Outliers in nonlinear ICA
#
# Contrastive ICA recovers sources because the log ratio is a *sum*, with one term for each source.
# Outliers turn the density into a mixture, and the logarithm of a mixture is not a sum. So even
# with unlimited data and a perfect optimiser, the features come out wrong. How wrong, where, and
# what can the $\gamma$-cross entropy do about it? In this chapter you will see
#
# - that outliers bend the features by an amount of order $\varepsilon$ in the bulk of the data,
#   and fold them over in the tails;
# - that they couple sources which were independent;
# - that the $\gamma$-cross entropy is a clean objective plus a remainder, and how fast that
#   remainder vanishes;
# - how far one outlier moves the fit;
# - what carries over to many classes, and when the sources are in fact rescued.
#
# We follow sections A to F of S, the supplement to {cite:t}`sasaki2020robust`. The paper's main
# text was not available to us, so its Theorems 1 and 2 and its Proposition 1 are stated here as
# their proofs imply them, and may be worded otherwise there. Our copy of S is extracted text, to
# which some slips of a single symbol may be due. The
# {doc}`previous chapter <gamma-robustness>` treats outliers among pairs in general; here the
# question is what happens to *sources*.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # unused: these exact sums are too small to gain from a GPU
n_points = 8
n_segments = 256

# %% tags=["hide-input"]
import math
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch.autograd.functional import hessian, jacobian

from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.contrastive.objectives import gamma_cross_entropy
from ratiolearn.plots import COLOURS, LABELS, use_book_style
from ratiolearn.theory import JointTable, Verdict, check_claim, minimise
from ratiolearn.theory.contamination import outliers_in_x, point_mass
from ratiolearn.theory.cross_derivatives import derivative_vectors, local_inverse, mixing_matrices
from ratiolearn.theory.influence import measure_influence
from ratiolearn.theory.multiclass import multiclass_loss
from ratiolearn.theory.quadrature import even_nodes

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
# ## Sources with outliers
#
# We observe $x = f(s)$, where the mixing $f$ is invertible. Given $u$, clean sources are
# independent with density $p(s \mid u)$, but a share $\varepsilon(u)$ of the samples comes
# from an outlier density $\delta$ instead:
#
# $$
# \bar p(s \mid u) = (1 - \varepsilon(u))\,p(s \mid u) + \varepsilon(u)\,\delta(s \mid u).
# $$ (ica-contamination)
#
# We keep $p$ for what is clean and $\bar p$ for the mixture that we observe, where S writes
# $p^\star$ and $p$.
#
# Our running example is time-contrastive learning {cite:p}`hyvarinen2016unsupervised`, in which
# $u$ labels the segment of a recording and a classifier guesses it from $x$. The sources are
# normal, with precisions that change from one segment to the next, and the outliers are wide
# normal noise. We never need $f$: its Jacobian cancels from every ratio of densities at one $x$,
# so a classifier that can be any function of $x$ can as well be a function of $s$.

# %%
precisions = tensor([[1, 1], [4, 1.5], [1.5, 4]])  # a row for each segment
outlier_sd = 3.0


def log_clean(s, precisions):
    """log p(s | u), with the segments along the last axis."""
    return ((precisions / math.tau).log().sum(1) - s**2 @ precisions.T) / 2


def log_outlier(s):
    return log_clean(s, s.new_full((1, s.shape[-1]), outlier_sd**-2))


def log_density(s, eps, precisions):
    return ((1 - eps) * log_clean(s, precisions).exp() + eps * log_outlier(s).exp()).log()


def contrast(values):
    """Each segment's value minus that of the reference segment, u₀."""
    return values[..., 1:] - values[..., :1]


# %% [markdown]
# ## How outliers bend the features
#
# Suppose that the clean sources form an exponential family,
# $p(s \mid u) = \exp(\lambda(u)^\top q(s)) / Z(u)$, with one statistic $q_j(s_j)$ for each
# source. For us $q_j = s_j^2$, and $\lambda_j$ is minus half a precision. Without outliers, the
# features $h(x)$ of the best classifier are $q(s)$ up to an affine map. A $\Delta$ will mark a
# difference from the reference segment, as in $\Delta\lambda_i = \lambda(u_i) - \lambda(u_0)$.
#
# ```{prf:theorem} The bias of the features, S Theorem 1
# :label: thm-ica-feature-bias
#
# Suppose that the classifier is exact, so that $\log \bar p(x \mid u)$ is $w(u)^\top h(x)$ plus a
# function of $x$ and a function of $u$, and that
# $\Lambda = \sum_{i=1}^m \Delta\lambda_i \Delta\lambda_i^\top$ is invertible. Write
# $o_i(s) = \varepsilon(u_i)\,\delta(s \mid u_i) / p(s \mid u_i)$. Then at each fixed $s$,
#
# $$
# G\,h(x) + c = q(s) + \Lambda^{-1} \sum_{i=1}^m \Delta\lambda_i\,\Delta o_i(s) + O(\varepsilon^2),
# $$
#
# where $G = \Lambda^{-1} \sum_i \Delta\lambda_i \Delta w_i^\top$, $c$ is constant and $\varepsilon$
# is the largest of the $\varepsilon(u_i)$.
# ```
#
# **Proof sketch.** Take $p$ out of the mixture as a factor. What is left is
# $1 + o_i - \varepsilon(u_i)$, whose logarithm is $o_i - \varepsilon(u_i)$ to first order. So the
# contrast $\log \bar p(x \mid u_i) - \log \bar p(x \mid u_0)$ is
# $\Delta\lambda_i^\top q + \Delta o_i$ plus a constant. By assumption it is also
# $\Delta w_i^\top h$ plus a constant. That makes $m$ linear equations for $q$, and the formula is
# their least-squares solution. ∎
#
# The quantity $o_i(s)$ is, to first order, the *odds that $s$ is an outlier*. It is these odds
# that must be small, and a small $\varepsilon$ does not ensure it.
#
# To check the theorem we fit a classifier with free logits at a few random points $s$, by the
# package's multiclass objective at $\gamma = 0$. A random head $\Delta w$ then defines the
# features.

# %%
points = uniform(-1.2, 1.2, n_points, 2)
shares = uniform(0.5, 1, 3)  # ε(u) is a common scale times these
head_gaps = tensor([[2, 1], [-1, 1]]) + uniform(-0.3, 0.3, 2, 2)
lambda_gaps = contrast(-precisions.T / 2).T
least_squares = torch.linalg.inv(lambda_gaps.T @ lambda_gaps)
G = least_squares @ lambda_gaps.T @ head_gaps


def fitted_features(eps, gamma=0.0):
    joint = log_density(points, eps, precisions).exp()
    loss = partial(multiclass_loss, joint=joint / joint.sum(), gamma=gamma)
    return torch.linalg.solve(head_gaps, contrast(minimise(loss, torch.zeros_like(joint))).T).T


def solve_for_q(contrasts, precisions):
    return contrasts @ torch.linalg.pinv(contrast(-precisions.T / 2))


def offset(eps, precisions):
    return solve_for_q(contrast(eps - precisions.log().sum(1) / 2), precisions)


# %%
def bias(s, eps):
    odds = eps * (log_outlier(s) - log_clean(s, precisions)).exp()
    return solve_for_q(contrast(odds), precisions)


scales = np.logspace(-5, -3, 5)
with_term, without_term = [], []
for scale in scales:
    eps = scale * shares
    recovered = fitted_features(eps) @ G.T + offset(eps, precisions)
    with_term.append(distance(recovered, points**2 + bias(points, eps)))
    without_term.append(distance(recovered, points**2))

# %%
check_claim(
    "ica-feature-bias",
    place="S Theorem 1",
    statement=r"Up to an affine map, the features are $q(s)$ plus a term in "
    r"$\varepsilon\,\delta / p$, with a remainder of order $\varepsilon^2$.",
    verdict=Verdict.HOLDS,
    finding=r"At each fixed $s$. It describes the features only where $\varepsilon\,\delta$ is "
    r"much smaller than $p$.",
    error=abs(order(scales, with_term) - 2),
    tolerance=0.05,
    control="the order without the outlier term",
    control_error=abs(order(scales, without_term) - 2),
)

# %% [markdown]
# In our copy, the last display of S section A has $\sum_i \Delta w_i \Delta\lambda_i^\top$, the
# transpose of the sum in $G$. The theorem needs only that some matrix exists, so nothing hangs on
# this. Clean data are enough to tell the two apart.

# %%
clean_features = fitted_features(0.0)
target = points**2 - offset(0.0, precisions)
printed_G = least_squares @ head_gaps.T @ lambda_gaps

check_claim(
    "ica-feature-matrix",
    place="S section A, last display",
    statement=r"The matrix in front of $h(x)$ is $\sum_i \Delta w_i \Delta\lambda_i^\top$.",
    verdict=Verdict.SLIP,
    finding=r"It is the transpose, $\sum_i \Delta\lambda_i \Delta w_i^\top$.",
    error=distance(clean_features @ G.T, target),
    tolerance=1e-11,
    control="the sum as printed",
    control_error=distance(clean_features @ printed_G.T, target),
)

# %% [markdown]
# The best logits are the contaminated log densities, so we can write the features down and follow
# them into the tail. The assertion makes a second point: a free classifier trained with
# $\gamma = 1$ learns *the same* biased features. We will come back to that.


# %%
def exact_features(s, eps, precisions):
    """G h(x) + c, which would be s² without outliers."""
    contrasts = contrast(log_density(s, eps, precisions))
    return solve_for_q(contrasts, precisions) + offset(eps, precisions)


ray_eps = 0.01
for gamma in (0.0, 1.0):
    recovered = fitted_features(ray_eps, gamma) @ G.T + offset(ray_eps, precisions)
    assert distance(recovered, exact_features(points, ray_eps, precisions)) < 1e-9

ray = torch.outer(torch.linspace(0, 4, 401, dtype=torch.float64), tensor([1, 0]))
along_ray = exact_features(ray, ray_eps, precisions)[:, 0]
expansion = (ray**2 + bias(ray, ray_eps))[:, 0]
fold = ray[along_ray.argmax(), 0]
print(f"The first feature rises until s₁ = {fold:.2f}, and then falls.")
assert 0 < fold < 4

# %% tags=["remove-cell"]
figure, (left, right) = plt.subplots(1, 2)
left.loglog(scales, without_term, "s--", color=COLOURS["baseline"], label="from $q(s)$")
left.loglog(scales, with_term, "o-", color=COLOURS["logistic"], label="from $q(s)$ + bias term")
left.set(xlabel="scale of ε", ylabel="distance of the features", title="in the bulk")
left.set_ylim(top=0.1)
left.legend(loc="upper left")
right.plot(ray[:, 0], ray[:, 0] ** 2, ":", color=COLOURS["truth"], label="$q_1 = s_1^2$")
right.plot(ray[:, 0], along_ray, color=COLOURS["logistic"], label="best classifier")
right.plot(ray[:, 0], expansion, "--", color=COLOURS["baseline"], label="first order")
right.set(xlabel="$s_1$, with $s_2 = 0$", ylabel="first feature", ylim=(-1, 8))
right.set_title("into the tail")
right.legend(loc="upper left")
glue_figure("ica_bias", figure)
glue_numbers(
    ray_eps=ray_eps,
    fold=fold,
    far_out=ray[300, 0],
    true_shift=along_ray[300] - ray[300, 0] ** 2,
    predicted_shift=expansion[300] - ray[300, 0] ** 2,
)

# %% tags=["remove-cell"] tolerance=0.005
glue_numbers(order_with=order(scales, with_term), order_without=order(scales, without_term))

# %% [markdown]
# ```{glue:figure} ica_bias
# :name: fig-ica-bias
# :alt: Left, lines of slope one and two. Right, a feature that follows a parabola, then falls
#
# The expansion is accurate in the bulk and no guide to the tail. Left: the bias has order
# {glue:text}`order_without:.2f` in $\varepsilon$, and what the theorem leaves over has order
# {glue:text}`order_with:.2f`. Right: with {glue:text}`ray_eps:.0%` of outliers, the feature turns
# back at $s_1$ = {glue:text}`fold:.1f`.
# ```
#
# Far out, every sample is an outlier. Ours look alike in all segments, so the best classifier
# shrugs, and its feature returns to a constant. A loud source and a quiet one now get the same
# feature, which no later processing can undo. At $s_1$ = {glue:text}`far_out:.0f` the feature is
# off by {glue:text}`true_shift:.1f`, where the first-order term says
# {glue:text}`predicted_shift:,.0f`.
#
# ## How outliers couple the sources
#
# Without an exponential family, identifiability rests on cross derivatives
# {cite:p}`hyvarinen2019nonlinear`. Let $z = h(x)$ be invertible features, let $s = v(z)$ lead back
# to the sources, and write $v_l^j = \partial v_l / \partial z_j$. The sources are separated when
# each $v_l$ depends on one feature alone, which in derivatives reads
#
# $$
# v_l^j\,v_l^k = 0 \quad\text{and}\quad v_l^{jk} = 0 \qquad \text{for all } l \text{ and } j \ne k.
# $$ (ica-separated)
#
# Collect these numbers in a matrix $M$, with a row for each pair $(j, k)$. Separation is $M = 0$.
#
# ```{prf:theorem} The obstacle to separation, S Theorem 3
# :label: thm-ica-obstacle
#
# Let $\varphi(s) = \log \bar p(s \mid u) - \log \bar p(s \mid u_0)$ be smooth, with partial
# derivatives $\varphi^l$ and $\varphi^{lm}$. Suppose that an exact critic is a sum of one term for
# each feature, so that $\varphi(v(z)) = \sum_j \psi_j(z_j, u)$. Then for all $j \ne k$,
#
# $$
# \underbrace{\sum_l \big( v_l^j v_l^k\,\varphi^{ll} + v_l^{jk}\,\varphi^l \big)}_{M w}
# = \underbrace{-\sum_{l \ne m} v_l^j v_m^k\,\varphi^{lm}}_{\tilde M \tilde w}.
# $$
# ```
#
# **Proof sketch.** No term of the sum contains both $z_j$ and $z_k$, so its cross derivative is
# zero. Expand the same derivative of $\varphi(v(z))$ by the chain rule, and move the terms that
# involve two different sources to the right. ∎
#
# From here on $w$ is no longer the head: following S, it lists the derivatives of $\varphi$ in one
# source, and $\tilde w$ lists those across two. Clean sources are independent, so $\tilde w = 0$
# and $Mw = 0$. If $w$ varies enough with $u$, that forces $M = 0$. With outliers the argument runs
# backwards. If $v$ separated the sources, $M$ would be zero and $\tilde M$ invertible. So where
# $\tilde w \ne 0$, **no exact critic of this form separates them**.
#
# We try this on three sources. The encoder is `exact_features`, whose critic is linear in the
# features and so is a sum. Autograd supplies every derivative.

# %%
three_sources = torch.cat([torch.ones(1, 3), 1.5 + 2.5 * torch.eye(3)]).double()
point = uniform(0.5, 1, 3)


def matrices(eps):
    encoder = partial(exact_features, eps=eps, precisions=three_sources)
    return mixing_matrices(local_inverse(encoder, point), encoder(point))


def phi(s):
    return contrast(log_density(s, 0.2, three_sources))[0]


w, w_tilde = derivative_vectors(phi, point)
M, M_tilde = matrices(0.2)
clean_M, clean_M_tilde = matrices(0.0)
print(f"largest entry of M: {clean_M.abs().max():.3f} clean, {M.abs().max():.3f} with outliers")

# %% [markdown]
# Our copy of S eq 27 has $M$ on both sides, although its proof ends with $\tilde M$ on the right.
# We run two controls: that reading, and the clean encoder, which separates the sources and
# therefore cannot fit the contaminated density.

# %%
misses = [distance(M @ w, M @ w_tilde), distance(clean_M @ w, clean_M_tilde @ w_tilde)]
print(f"as printed: {misses[0]:.4f}; with the separating encoder: {misses[1]:.4f}")

check_claim(
    "ica-obstacle",
    place="S Theorem 3, eq 27",
    statement=r"Under contamination an exact elementwise critic satisfies $Mw = M\tilde w$.",
    verdict=Verdict.SLIP,
    finding=r"The right-hand side is $\tilde M \tilde w$, as in the proof.",
    error=distance(M @ w, M_tilde @ w_tilde),
    tolerance=1e-12,
    control="the nearer of eq 27 as printed and an encoder that does not fit",
    control_error=np.min(misses),
)

# %% [markdown]
# Likewise, our copy of S eq 24 asks that $v_l^j$ and $v_l^k$ vanish separately, which would make
# $v$ constant. The proof uses their product, as in {eq}`ica-separated`. The clean encoder has the
# inverse $v(z) = \sqrt{z}$, which should pass.

# %%
root_M, _ = mixing_matrices(torch.sqrt, point**2)
assert distance(root_M, clean_M) < 1e-12 < distance(root_M, M)

check_claim(
    "ica-separation-conditions",
    place="S eq 24",
    statement="An elementwise map has $v_l^j = 0$, $v_l^k = 0$ and $v_l^{jk} = 0$ "
    r"for all $j \ne k$.",
    verdict=Verdict.SLIP,
    finding="The first two conditions are one, $v_l^j v_l^k = 0$.",
    error=distance(clean_M, 0),
    tolerance=1e-12,
    control="each first derivative on its own, as printed",
    control_error=distance(jacobian(torch.sqrt, point**2), 0),
)

# %% [markdown]
# So the damage is measured by the cross derivatives of $\log \bar p(s \mid u)$. How large are they?
#
# ```{prf:proposition} The coupling, S section B, Proposition 1
# :label: prop-ica-coupling
#
# Let $q^l = \partial \log p / \partial s_l$, and let superscripts on $\delta$ be partial
# derivatives too. For $l \ne m$, at each fixed $s$,
#
# $$
# \frac{\partial^2 \log \bar p(s \mid u)}{\partial s_l\,\partial s_m}
# = \varepsilon(u)\,\frac{\delta^{lm} - q^l \delta^m - q^m \delta^l + q^l q^m \delta}{p}
# + O(\varepsilon^2).
# $$
# ```
#
# **Proof sketch.** As before, $\log \bar p = \log p + \varepsilon\,(\delta / p - 1)$ to
# first order. Independence removes the cross derivative of the first term. Differentiate
# $\delta\,e^{-\log p}$ twice, and use independence once more. ∎


# %%
def coupling(s, eps):
    return hessian(lambda s: log_density(s, eps, precisions)[1], s)[0, 1]


def equation_29(s, eps):
    def delta(s):
        return log_outlier(s).exp()[0]

    slope, curvature, q = jacobian(delta, s), hessian(delta, s), -precisions[1] * s
    braces = curvature[0, 1] - q[0] * slope[1] - q[1] * slope[0] + q[0] * q[1] * delta(s)
    return eps * braces / log_clean(s, precisions)[1].exp()


couplings = [coupling(point[:2], eps) for eps in scales]
remainders = [distance(coupling(point[:2], eps), equation_29(point[:2], eps)) for eps in scales]

# %%
check_claim(
    "ica-coupling",
    place="S eq 29",
    statement="The cross derivative of the contaminated log density is the stated term in "
    r"$\varepsilon$, with a remainder of order $\varepsilon^2$.",
    verdict=Verdict.HOLDS,
    error=abs(order(scales, remainders) - 2),
    tolerance=0.05,
    control="the order without that term",
    control_error=abs(order(scales, couplings) - 2),
)

# %% tags=["remove-cell"]
diagonal = torch.linspace(0.6, 2.8, 133, dtype=torch.float64)[:, None].expand(-1, 2)
figure, axis = plt.subplots()
for eps in (1e-1, 1e-3, 1e-5):
    exact = torch.stack([coupling(s, eps) for s in diagonal])
    first_order = torch.stack([equation_29(s, eps) for s in diagonal])
    axis.plot(diagonal[:, 0], exact, color=COLOURS["truth"])
    axis.plot(diagonal[:, 0], first_order, "--", color=COLOURS["baseline"], linewidth=1.2)
    peak = (diagonal[exact.argmax(), 0], exact.max())
    label = f"ε = $10^{{{math.log10(eps):.0f}}}$"
    axis.annotate(label, peak, xytext=(8, 5), textcoords="offset points", ha="center")
    print(f"ε = {eps:g}: a peak of {peak[1]:.2f} at {peak[0]:.3f}")
axis.set(xlabel="$s_1 = s_2$", ylabel="cross derivative of $\\log p(s \\mid u)$", ylim=(-0.2, 9.5))
axis.legend(["exact", "first order"], loc="upper left")
glue_figure("ica_coupling", figure)

# %% [markdown]
# ```{glue:figure} ica_coupling
# :name: fig-ica-coupling
# :alt: Three bumps, further out and taller as ε shrinks, each left behind by a rising dashed line
#
# The coupling is concentrated at the frontier between clean data and outliers. Rarer outliers push
# that frontier outwards, where fewer samples lie, but do not lower the peak.
# ```
#
# Our outliers have independent coordinates, and so do the clean sources. The mixture does not:
# one wild coordinate suggests an outlier, and hence that the other is wild too. That hint is worth
# most where the sample could be either kind. Exercise 2 gives the exact form.
#
# ## The γ-cross entropy sets outliers aside
#
# Now for the remedy, first with true and shuffled pairs. S writes $r$ for the ratio itself; we keep
# $r$ for the logit and write $R = e^r$. The $\gamma$-cross entropy {eq}`gamma-objective` sums a
# score $A(r) \le R^\gamma$ over true pairs, so we may sum over the outliers separately.
#
# ```{prf:theorem} A clean objective and a remainder, S Theorem 2
# :label: thm-ica-split
#
# Let $J^\circ_\gamma$ be the objective with the outliers deleted from the true pairs, and let
# $\nu = \iint A(r)\,\varepsilon(u)\,\delta(x, u)\,dx\,du$ be their score. For $\gamma > 0$,
#
# $$
# J_\gamma(r) = J^\circ_\gamma(r) + O(\nu),
# \qquad\text{and } J^\circ_\gamma \text{ is least at }
# R^\circ = \frac{(1 - \varepsilon(u))\,p(x \mid u)}{\bar p(x)}.
# $$
# ```
#
# **Proof sketch.** If $W$ is the bracket of {eq}`gamma-objective` without the outliers, the full
# bracket is $W + \nu$. So $J^\circ_\gamma - J_\gamma = \log(1 + \nu / W) / \gamma$ exactly. For the
# minimiser, the proof of {prf:ref}`thm-gamma-minimiser` never used that the weights sum to one: in
# each cell, $R$ is the weight as a true pair over the weight as a shuffled pair. ∎
#
# This is just what ICA needs. The outliers survive in $R^\circ$ only through $1 - \varepsilon(u)$
# and $\bar p(x)$, which the terms $b(u)$ and $a(x)$ of a critic can absorb. Everything that ties
# $x$ to $u$ comes from $p$. Unlike the score in {prf:ref}`prop-score-floor`, this $\nu$ counts no
# shuffled pairs, and a critic that rejects the outliers drives it to zero.
#
# We check on tables of six symbols and three segments. In one, clean data and outliers overlap.
# In the other they are *disjoint*: each segment has its outliers where it has no clean data.

# %%
p_u, eps_u = tensor([0.2, 0.3, 0.5]), tensor([0.3, 0.1, 0.2]) + uniform(-0.03, 0.03, 3)
wild = torch.arange(6)[:, None] % 3 == torch.arange(3)


def conditional(support):
    weights = uniform(0.3, 1, 6, 3) * support
    return weights / weights.sum(0)


def binary_loss(r, positives, negatives, gamma):
    return gamma_cross_entropy(r, r, gamma, positive_weights=positives, negative_weights=negatives)


overlapping_p = conditional(1)
overlapping_clean = (1 - eps_u) * p_u * overlapping_p
overlapping = JointTable(overlapping_clean + eps_u * p_u * conditional(1))

p_clean = conditional(~wild)
clean, outliers = (1 - eps_u) * p_u * p_clean, eps_u * p_u * conditional(wild)
disjoint, zero = JointTable(clean + outliers), torch.zeros_like(clean)


# %%
def binary_fit(positives, gamma):
    loss = partial(binary_loss, positives=positives, negatives=overlapping.product, gamma=gamma)
    return minimise(loss, zero)


equation_14 = ((1 - eps_u) * overlapping_p / overlapping.marginal_x[:, None]).log()
full_fit = binary_fit(overlapping.joint, 1.0)
assert distance(full_fit, overlapping.log_ratio) < 1e-11

check_claim(
    "ica-leading-minimiser",
    place="S eq 14",
    statement=r"The leading term is minimised at $(1 - \varepsilon(u))\,p(x \mid u) / \bar p(x)$.",
    verdict=Verdict.HOLDS,
    finding="The full objective, with a free critic, is minimised at the contaminated ratio.",
    error=worst(distance(binary_fit(overlapping_clean, g), equation_14) for g in (0.5, 1, 2)),
    tolerance=1e-11,
    control="the minimiser of the full objective",
    control_error=distance(full_fit, equation_14),
)

# %% [markdown]
# For the remainder we take the disjoint table, where $R^\circ = 0$ on the outliers, and the critic
# $R = R^\circ + t$. As $t$ shrinks, so does $\nu$, and the gap between the two objectives should
# follow. The logistic gap does the opposite, since it charges $-\log t$ for each outlier.


# %%
def near_ideal(t):
    return (clean / disjoint.product + t).log()


def nu(r, gamma):
    return (outliers * torch.sigmoid((1 + gamma) * r) ** (gamma / (1 + gamma))).sum().item()


def gap(r, gamma):
    """J° − J, in the units of J eq 22, which are half the package's."""
    leading, full = (binary_loss(r, p, disjoint.product, gamma) for p in (clean, disjoint.joint))
    return (leading - full).item() / 2


ts = np.logspace(-8, -5, 4)
critics = [near_ideal(t) for t in ts]
nus = [nu(r, 0.5) for r in critics]
for r in critics:
    W = 2 * math.exp(-0.5 * binary_loss(r, clean, disjoint.product, 0.5) / 2)
    assert abs(gap(r, 0.5) - math.log1p(nu(r, 0.5) / W) / 0.5) < 1e-13

# %%
check_claim(
    "ica-split",
    place="S Theorem 2, eq 13",
    statement=r"The contaminated objective is a down-weighted clean one plus $O(\nu)$.",
    verdict=Verdict.HOLDS,
    error=abs(order(nus, [gap(r, 0.5) for r in critics]) - 1),
    tolerance=0.01,
    control="the order of the gap at γ = 0, for the same critics",
    control_error=abs(order(nus, [-gap(r, 0.0) for r in critics]) - 1),
)

# %% [markdown]
# ### How small is the remainder?
#
# S section D concludes that $\nu = O(t)$ within a distance $t$ of $R^\circ$. That step expands the
# score to first order around $R^\circ$. But on the outliers $R^\circ = 0$, and there the score
# grows like $R^\gamma$, whose slope is infinite if $\gamma < 1$.
#
# ```{prf:proposition} The rate of the remainder, after S section D
# :label: prop-ica-remainder-rate
#
# Suppose that for each $u$ the supports of $p(\cdot \mid u)$ and $\delta(\cdot \mid u)$ are
# disjoint, and let $t = \sup |R - R^\circ|$. Then $\nu \le t^\gamma\,\E\,\varepsilon(u)$, and no
# higher power of $t$ will do.
# ```
#
# **Proof sketch.** On the outliers $R \le t$, so their score is at most $t^\gamma$. At
# $R = R^\circ + t$ it is $t^\gamma / (1 + t^{1 + \gamma})^{\gamma / (1 + \gamma)}$, which
# approaches that bound. ∎
#
# The conclusion that S draws, that $\nu$ vanishes at $R^\circ$ for every $\gamma > 0$, stands.

# %%
gammas = [0.25, 0.5, 1.0, 2.0]
rates = {g: order(ts, [nu(r, g) for r in critics]) for g in gammas}
for g, rate in rates.items():
    print(f"γ = {g:g}: order {rate:.3f}")
assert all(nu(near_ideal(t), g) <= t**g * outliers.sum() for g in gammas for t in (0.01, 0.1, 1))

check_claim(
    "ica-remainder-rate",
    place="S section D",
    statement=r"With disjoint supports, $\nu = O(t)$ within a distance $t$ of the clean minimiser.",
    verdict=Verdict.CORRECTED,
    finding=r"$\nu = O(t^\gamma)$, which gives the stated rate only for $\gamma \ge 1$.",
    error=worst(rates[g] - g for g in gammas),
    tolerance=0.01,
    control="order 1, as printed, for γ < 1",
    control_error=np.min([1 - rates[0.25], 1 - rates[0.5]]),
)

# %% [markdown]
# A small remainder near $R^\circ$ does not put a minimum there. Hold the clean cells at their
# ideal values, and move the logit of all the outlier cells together.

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
left.set(xlabel=r"distance $t$ from $R^\circ$", ylabel=r"remainder $\nu$", xlim=(4e-6, 1.3))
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
# the remainder falls like $t^\gamma$, and not at all at $\gamma = 0$. Right: both objectives are
# least at the same logit. The ideal $R^\circ$ lies infinitely far to the left, on a plateau of one
# objective and up an endless slope of the other.
# ```
#
# This explains why the free classifier learned the same features at $\gamma = 1$. Robustness needs
# a critic that is too *rigid* to fit the outliers without spoiling its fit to the clean data, or
# training that stops before it gets there. Such a critic can rest on the plateau.
#
# ### Two Taylor series
#
# S reaches $R^\circ$ by another road, expanding the scores of a shuffled and of a true pair in $R$
# (eq 38 and 39). With $D = 1 + R^{1 + \gamma}$ and $n = (3\gamma + 2) / (\gamma + 1)$, their
# second derivatives are
#
# $$
# \frac{\gamma (\gamma + 1) R^{2\gamma} - \gamma^2 R^{\gamma - 1}}{D^n}
# \qquad\text{and}\qquad
# \frac{\gamma (\gamma - 1) R^{\gamma - 2} - \gamma (\gamma + 2) R^{2\gamma - 1}}{D^n}.
# $$
#
# Our copy has $3\gamma + 1$ for $3\gamma + 2$ in the first, and again in the second variation that
# follows. The proof uses only the sign of that variation, which a power of $D$ cannot change. We
# differentiate the package's own scores.


# %%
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

# %%
check_claim(
    "ica-series-shuffled",
    place="S eq 38",
    statement="The score of a shuffled pair has the stated Taylor series.",
    verdict=Verdict.SLIP,
    finding=r"The last denominator has the exponent $(3\gamma + 2) / (\gamma + 1)$.",
    error=worst(series_error(R, g, False, exponent=2) for R, g in cases),
    tolerance=1e-13,
    control="the exponent as printed",
    control_error=worst(series_error(R, g, False, exponent=1) for R, g in cases),
)

# %%
check_claim(
    "ica-series-true",
    place="S eq 39",
    statement="The score of a true pair has the stated Taylor series.",
    verdict=Verdict.HOLDS,
    error=worst(series_error(R, g, True, exponent=2) for R, g in cases),
    tolerance=1e-13,
    control="the exponent printed in eq 38",
    control_error=worst(series_error(R, g, True, exponent=1) for R, g in cases),
)

# %% [markdown]
# ## The influence of one outlier
#
# Take a rigid critic $r_\theta$, and put a share $\varepsilon$ of the data at one point. In
# **model A** of S the outlier is $\bar x$, and its partner $u$ is drawn as usual. In **model B** it
# is a whole pair $(\bar x, \bar u)$. As in J eq 28, the influence function is the limit of
# $(\theta^* - \theta_\varepsilon) / \varepsilon$, which is minus the usual one.
#
# A true pair pulls on $\theta$ with $\alpha$, and a shuffled pair pushes back with $\beta$:
#
# $$
# \alpha = \frac{1 + \gamma}{\gamma}\,\nabla_\theta A(r_\theta), \qquad
# \beta = -\frac{1 + \gamma}{\gamma}\,\nabla_\theta A(-r_\theta).
# $$
#
# ```{prf:lemma} Influence functions, after S Lemma 1
# :label: lem-ica-influence
#
# Let $C$, the Jacobian of $\E_+ \alpha - \E_- \beta$ at the clean fit, be invertible. With means
# over the clean marginals,
#
# $$
# \begin{aligned}
# \text{A:}\quad C\,\operatorname{IF}(\bar x) &= \E_u [\alpha(\bar x, u) - \beta(\bar x, u)], \\
# \text{B:}\quad C\,\operatorname{IF}(\bar x, \bar u) &= \alpha(\bar x, \bar u)
# - \E_u \beta(\bar x, u)
# - \E_x \beta(x, \bar u) + \E_- \beta.
# \end{aligned}
# $$
# ```
#
# **Proof sketch.** At any fit the forces balance, $\E_+ \alpha = \E_- \beta$. Contamination upsets
# the balance by $\varepsilon$ times the right-hand side, and $\theta$ moves by
# $-\varepsilon\,C^{-1}$ times that side to restore it. In model B the outlier enters once as a true
# pair and twice among the shuffled pairs, once through each marginal. The clean pairs that it
# displaces contribute $2\,\E_- \beta - \E_+ \alpha$, which is $\E_- \beta$ by the balance. ∎
#
# Unlike {prf:ref}`thm-influence`, this does not assume that the critic can equal the log ratio, so
# we check it on one that cannot: a linear critic with three random features. The oracle
# contaminates a table, fits again and takes differences.

# %%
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


# %%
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

# %%
check_claim(
    "ica-influence-one-sided",
    place="S Lemma 1, eq 43",
    statement="When only $x$ is contaminated, the influence function solves eq 43.",
    verdict=Verdict.HOLDS,
    finding="With the sign convention of J eq 28.",
    error=distance(printed[0], measured[0]) / measured[0].abs().max(),
    tolerance=1e-6,
    control="the opposite sign",
    control_error=distance(-printed[0], measured[0]) / measured[0].abs().max(),
)

# %%
check_claim(
    "ica-influence-joint",
    place="S Lemma 1, eq 44",
    statement="When whole pairs are contaminated, the influence function solves eq 44.",
    verdict=Verdict.CORRECTED,
    finding="Eq 43 and 44 have opposite sign conventions. With that of J eq 28, negate eq 44.",
    error=distance(-printed[1], measured[1]) / measured[1].abs().max(),
    tolerance=1e-6,
    control="the sign as printed",
    control_error=distance(printed[1], measured[1]) / measured[1].abs().max(),
)

# %% [markdown]
# We cannot tell which convention the main text of S adopts, and under the usual one it is eq 43
# that changes sign. But one of them must. Model A is model B with $\bar u$ drawn from $p(u)$, so
# averaging eq 44 over $\bar u$ should give eq 43, and it gives the negative.
#
# S uses the lemma only to bound the *size* of the influence, which no sign affects. Its
# Proposition 2 says that if $\alpha$ and $\beta$ are bounded, so is the influence. Whether they are
# is a question shared with J, and is taken up after {prf:ref}`cor-bounded-influence`.
#
# ## Many classes
#
# Time-contrastive learning has a logit $r(x, u)$ for each of $K$ segments. The multiclass
# $\gamma$-cross entropy scores a sample by a sharpened softmax, as the binary one does by a
# sharpened sigmoid:
#
# $$
# J_\gamma(r) = -\frac1\gamma \log \E_+ A(x, u), \qquad
# A(x, u) = \frac{R(x, u)^\gamma}{\big(\sum_{u'} R(x, u')^{1+\gamma}\big)^{\gamma / (1+\gamma)}}.
# $$ (ica-multiclass-objective)
#
# ```{prf:theorem} The multiclass split, after S section F
# :label: thm-ica-multiclass
#
# Let $\tilde W$ and $\tilde\nu$ be the shares of $\E_+ A$ that come from clean samples and from
# outliers, and let $J^\circ_\gamma = -\log(\tilde W) / \gamma$. Then
# $J^\circ_\gamma - J_\gamma = \log(1 + \tilde\nu / \tilde W) / \gamma$, and the minimisers of
# $J^\circ_\gamma$ are, for any positive function $c$,
#
# $$
# R(x, u) = c(x)\,(1 - \varepsilon(u))\,p(u)\,p(x \mid u).
# $$
# ```
#
# **Proof sketch.** The split is the same as before. For the minimiser fix $x$, and let $\omega_u$
# be the clean weight $(1 - \varepsilon(u))\,p(u)\,p(x \mid u)$. The vector of scores has
# length one in the norm of order $(1 + \gamma) / \gamma$. By Hölder's inequality,
# $\sum_u \omega_u\,A(x, u)$ is then largest exactly when $R$ is proportional to $\omega$. ∎
#
# We type the score from {eq}`ica-multiclass-objective` and hold the package's objective against
# it, at random logits.


# %%
def score(R, gamma):
    return R**gamma / (R ** (1 + gamma)).sum(1, keepdim=True) ** (gamma / (1 + gamma))


def split_error(r, gamma, package_gamma):
    W, nu_tilde = ((part * score(r.exp(), gamma)).sum() for part in (clean, outliers))
    leading, full = (multiclass_loss(r, part, package_gamma) for part in (clean, disjoint.joint))
    expected = torch.stack([-W.log(), (nu_tilde / W).log1p()]) / gamma
    return distance(torch.stack([leading, leading - full]), expected)


logits = uniform(-2, 2, 6, 3)

# %%
check_claim(
    "ica-multiclass-split",
    place="S eq 54",
    statement=r"The multiclass objective is a down-weighted clean one plus $O(\tilde\nu)$.",
    verdict=Verdict.HOLDS,
    finding=r"The remainder is exactly $-\log(1 + \tilde\nu / \tilde W) / \gamma$, where "
    r"$\tilde W$ is the score of the clean samples.",
    error=worst(split_error(logits, g, g) for g in gammas),
    tolerance=1e-13,
    control="the ordinary cross entropy in its place",
    control_error=np.min([split_error(logits, g, 0.0) for g in gammas]),
)

# %% [markdown]
# S eq 55 gives the minimiser as $p(x \mid u)$ alone. That is right when the segments hold
# equal amounts of clean data, as in the experiments of S. Otherwise the classifier also learns how
# common each segment is. The factor goes into the bias of its last layer and leaves the features
# alone, so the paper's conclusion is safe.


# %%
def multiclass_error(joint, expected):
    fits = [minimise(partial(multiclass_loss, joint=joint, gamma=g), zero) for g in (0.5, 1, 2)]
    return distance(contrast(torch.stack(fits)), contrast(expected.log()))


assert multiclass_error(0.8 * overlapping_p / 3, overlapping_p) < 1e-9  # equal segments

check_claim(
    "ica-multiclass-minimiser",
    place="S eq 55",
    statement=r"The leading term of the multiclass objective is minimised at $p(x \mid u)$.",
    verdict=Verdict.CORRECTED,
    finding=r"At $c(x)\,(1 - \varepsilon(u))\,p(u)\,p(x \mid u)$, which is the same only if "
    "the classes have equal clean weight.",
    error=multiclass_error(overlapping_clean, (1 - eps_u) * p_u * overlapping_p),
    tolerance=1e-9,
    control="eq 55 as printed, with unequal classes",
    control_error=multiclass_error(overlapping_clean, overlapping_p),
)

# %% [markdown]
# ### When is the multiclass remainder small?
#
# A softmax can reject a segment only by preferring another. That suits outliers which sit on
# *another segment's* clean data, as in our disjoint table. Near $R = p$ their score is a
# multiple of $t^\gamma$, so the $O(t)$ of S eq 56 needs the same correction as before.


# %%
def outlier_score(r, outliers, gamma):
    """ν̃, read back from the package's objective."""
    return (-gamma * multiclass_loss(r, outliers, gamma)).exp().item()


near_clean = [(p_clean + t).log() for t in ts]
rates = {g: order(ts, [outlier_score(r, outliers, g) for r in near_clean]) for g in gammas}

check_claim(
    "ica-multiclass-rate",
    place="S eq 56",
    statement=r"Within a distance $t$ of $p$, $\tilde\nu$ exceeds its value there by $O(t)$.",
    verdict=Verdict.CORRECTED,
    finding=r"With disjoint supports it is $O(t^\gamma)$, so the rate needs $\gamma \ge 1$.",
    error=worst(rates[g] - g for g in gammas),
    tolerance=0.01,
    control="order 1, as printed, for γ < 1",
    control_error=np.min([1 - rates[0.25], 1 - rates[0.5]]),
)

# %% [markdown]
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
# \frac{1}{K} \le \frac{\tilde\nu}{\varepsilon} \le \frac{1}{K^{\gamma / (1 + \gamma)}}.
# $$
# ```
#
# **Proof sketch.** At each $x$ the mean score is $\frac1K \sum_u P_u^k$, where $P$ is the sharpened
# softmax and $k = \gamma / (1 + \gamma)$. This is concave in $P$, so it is least when the
# classifier is certain and greatest when it is undecided. ∎

# %%
even = torch.full((20, n_segments), 1 / (20 * n_segments), dtype=torch.float64)
ranks = tensor(np.stack([rng.permutation(n_segments) for _ in range(20)]))
confidences = [0.0, 0.01, 0.1, 1.0, 100.0]


def bounds_error(scores, gamma):
    """How far the largest and the smallest score are from the two bounds."""
    ceiling, floor = n_segments ** (-gamma / (1 + gamma)), 1 / n_segments
    return worst([np.max(scores) - ceiling, np.min(scores) - floor])


scores = {g: [outlier_score(c * ranks, even, g) for c in confidences] for g in (1.0, 5.0)}
at_zero = [(even * score((c * ranks).softmax(1), 0.0)).sum().item() for c in confidences]
for gamma, row in ({0.0: at_zero} | scores).items():
    print(f"γ = {gamma:g}, from undecided to certain:", *(f"{value:.4f}" for value in row))

# %%
check_claim(
    "ica-multiclass-floor",
    place="S section F",
    statement=r"$\tilde\nu$ can be small for $\gamma > 0$, and cannot for $\gamma = 0$.",
    verdict=Verdict.HOLDS,
    finding=r"For outliers common to $K$ equal classes, $\tilde\nu / \varepsilon$ ranges from "
    r"$1/K$ to $K^{-\gamma / (1 + \gamma)}$, however well they are separated from the clean data.",
    error=worst(bounds_error(row, g) for g, row in scores.items()),
    tolerance=1e-12,
    control="γ = 0, held to the range for γ = 1",
    control_error=bounds_error(at_zero, 1.0),
)

# %% [markdown]
# With many segments both bounds are small, but beware: what counts is $\tilde\nu / \tilde W$, and
# at chance $\tilde W$ shrinks with $K$ just as the upper bound does. Outliers fade only when the
# classifier is *certain* about them, rightly or not. Their score then sits on its floor, and
# hardly pulls at all.
#
# ## Are the sources rescued?
#
# Far from the data a rigid classifier is usually certain, because its logits keep growing. We end
# with one: two features $h_j = (s_1 \cos\vartheta_j + s_2 \sin\vartheta_j)^2$ and a linear head
# for five segments. It is exact on clean data, where the two angles point along the sources. We add
# a blob of outliers, either far out or among the data, and see how far the angles turn. Sums on a
# grid stand in for unlimited samples.

# %%
five = torch.cat([precisions, tensor([[8, 3], [2, 8]])])
head = torch.cat([-five.T / 2, five.log().sum(1)[None] / 2])
truth = torch.cat([tensor([0, math.pi / 2]), contrast(head).flatten()])
nodes = even_nodes(step=0.25, reach=5, through=0.125)
grid = torch.cartesian_prod(nodes, nodes[nodes > 0])  # the classifier cannot tell s from −s


def rigid_loss(theta, centre, eps, gamma):
    angles, head = theta[:2], theta[2:].reshape(3, 4)
    h = (grid @ torch.stack([angles.cos(), angles.sin()])) ** 2
    logits = torch.nn.functional.pad(h @ head[:2] + head[2], (1, 0))
    blob = (-((grid - tensor(centre)) ** 2).sum(1, keepdim=True) / (2 * 0.3**2)).softmax(0)
    joint = ((1 - eps) * log_clean(grid, five).softmax(0) + eps * blob) / 5
    return multiclass_loss(logits, joint, gamma)


def turn(centre, eps, gamma, start=truth):
    """The larger error of the two angles, in degrees, and the fit."""
    theta = minimise(partial(rigid_loss, centre=centre, eps=eps, gamma=gamma), start)
    return math.degrees(distance(theta[:2], truth[:2])), theta


# %%
far, near = (3, 2), (1.2, 0.8)
levels = [0.0, 0.01, 0.03, 0.06, 0.1, 0.2, 0.3]
turns = {
    (centre, gamma): np.array([turn(centre, eps, gamma)[0] for eps in levels])
    for centre in (far, near)
    for gamma in (0.0, 0.5, 1.0)
}
print("ε:" + " " * 26, *(f"{eps:6.2f}" for eps in levels))
for (centre, gamma), row in turns.items():
    print(f"blob at {centre!s:10}, γ = {gamma:3}:", *(f"{angle:6.2f}" for angle in row))

assert worst(row[0] for row in turns.values()) < 1e-6
assert turns[far, 1.0][4] < 1 < 10 < turns[far, 0.0][1]

# %% [markdown]
# Those fits began at the truth, which nobody has in practice. Here is one of them again, begun at
# the logistic fit.

# %%
starts = {"the truth": truth, "the logistic fit": turn(far, levels[4], 0.0)[1]}
ends = {name: turn(far, levels[4], 1.0, start) for name, start in starts.items()}
losses = {name: rigid_loss(theta, far, levels[4], 1.0) for name, (_, theta) in ends.items()}
for name, (angle, _) in ends.items():
    print(f"γ = 1 from {name}: {angle:.2f}° off, objective {losses[name]:.4f}")
trapped = ends["the logistic fit"][0]
assert trapped > 10
assert losses["the logistic fit"] > losses["the truth"]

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
    trapped=trapped,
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
# against {glue:text}`logistic_near:.0f`° for logistic regression. The start matters as well: begun
# at the logistic fit to the distant outliers, $\gamma = 1$ ends {glue:text}`trapped:.0f`° off.
# That minimum has the higher objective, so here a comparison of restarts would reject it.
#
# ## Summary
#
# | Question | Answer | Limit |
# |---|---|---|
# | How biased are the features? | By the outlier odds, to $O(\varepsilon^2)$ | The tails can fold |
# | Can the sources be separated? | Not by an exact critic | Worst at the frontier |
# | What does $\gamma > 0$ minimise? | A clean objective, to $O(\nu)$ | Free critics fit outliers |
# | How small is $\nu$? | $O(t^\gamma)$ | Needs disjoint supports |
# | What can one outlier do? | It acts through $\alpha$ and $\beta$ | Only to first order |
# | And with $K$ classes? | The same split and rate | Shared outliers leave a floor |
#
# The argument of S stands, with a rate, a sign and a class weight corrected. What it offers is a
# rigid critic's freedom to ignore outliers that it already finds implausible.
#
# ## Exercises
#
# **Exercise 1.** We checked {prf:ref}`thm-ica-feature-bias` with two sources and three segments.
# Can two features still make an exact classifier when there are five segments, with and without
# outliers?
#
# ```{dropdown} Solution
# Tabulate the four contrasts at many points $s$, and centre each column. A linear head on two
# features gives a matrix of rank at most two. Clean contrasts are affine in $q(s)$ and do have rank
# two. Outliers add a different nonlinear function to each, and here the rank rises to four. So with
# more segments than sources plus one, the theorem's assumption of an exact classifier is in general
# an idealisation. That is also a source of the rigidity which $\gamma$ needs.
# ```
#
# **Exercise 2.** Let $\pi = \varepsilon \delta / \bar p$ be the probability that $s$ is an outlier,
# and $g = \nabla \log(\delta / p)$. Find the coupling of {prf:ref}`prop-ica-coupling` exactly, and
# explain the shape of {numref}`fig-ica-coupling`.
#
# ```{dropdown} Solution
# The gradient of $\log \bar p$ is $\nabla \log p + \pi g$, and $\nabla \pi = \pi (1 - \pi)\,g$. So
# for $l \ne m$ the cross derivative is
# $\pi (1 - \pi)\,g_l\,g_m + \pi\,\partial_l \partial_m \log \delta$. Our outliers have independent
# coordinates, so only the first term is left. It vanishes where $\pi$ is near zero or one, and is
# $g_l\,g_m / 4$ at the frontier. For normal densities $g$ is linear in $s$, so the peak grows as
# the frontier moves out.
# ```
#
# **Exercise 3.** In {prf:ref}`prop-ica-remainder-floor`, how much can a classifier add to
# $\E_+ A$ by changing its mind about the outliers? Compare with the ordinary cross entropy.
#
# ```{dropdown} Solution
# At most $\varepsilon\,(K^{-\gamma / (1 + \gamma)} - 1/K)$, by going from certain to undecided,
# wherever the outliers lie. It will not make a change that costs the clean samples more than that.
# The ordinary cross entropy of the outliers is at least $\varepsilon$ times the distance from the
# largest logit to the mean logit. That has no bound, so distant enough outliers outweigh any amount
# of clean data.
# ```

# %% [markdown]
# The folded cell confirms all three solutions.

# %% tags=["hide-cell"]
many_points = uniform(-2, 2, 50, 2)
for eps, rank in [(0.0, 2), (0.1, 4)]:
    contrasts = contrast(log_density(many_points, eps, five))
    assert torch.linalg.matrix_rank(contrasts - contrasts.mean(0), rtol=1e-10) == rank

for s in many_points[:5]:
    pi = 0.1 * (log_outlier(s) - log_density(s, 0.1, precisions))[1].exp()
    g = (precisions[1] - outlier_sd**-2) * s
    assert abs(coupling(s, 0.1) - pi * (1 - pi) * g[0] * g[1]) < 1e-12

assert abs(np.ptp(scores[1.0]) - (n_segments**-0.5 - 1 / n_segments)) < 1e-12
assert multiclass_loss(ranks, even, 0.0) >= (ranks.amax(1) - ranks.mean(1)).mean()
