# %% [markdown]
# # Outliers in nonlinear ICA
#
# So far we have asked what outliers do to a critic. What do they do to the *sources* that it
# recovers? Contrastive ICA works because the log ratio is a sum, with one term for each source
# ({doc}`ica-dimensionality`). Outliers turn the density into a mixture, and the logarithm of a
# mixture is not such a sum. So even with unlimited data and a perfect optimiser, the features come
# out wrong. In this chapter you will see
#
# - that outliers bend the features a little in the bulk of the data, and fold them over in the
#   tails;
# - that they couple sources which were independent, so that no exact critic can separate them;
# - where in the data that coupling is strongest.
#
# This chapter is the diagnosis. The remedy is in {doc}`robust-pairs` and {doc}`robust-segments`.
# We follow the supplement to {cite:t}`sasaki2020robust`, called S. The symbols are collected in
# {doc}`../notation`.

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
from ratiolearn.book.movable import Curve, MovableFigure, Panel, Slider, glue_movable
from ratiolearn.book.plots import COLOURS, use_book_style
from ratiolearn.book.theory import Verdict, check_claim, minimise
from ratiolearn.book.theory.cross_derivatives import (
    derivative_vectors,
    local_inverse,
    mixing_matrices,
)
from ratiolearn.book.theory.multiclass import multiclass_loss

use_book_style()
rng = np.random.default_rng(seed)
tensor = partial(torch.tensor, dtype=torch.float64)


def uniform(low, high, *shape):
    return tensor(rng.uniform(low, high, shape))


def distance(a, b):
    return (a - b).abs().max().item()


def order(sizes, errors):
    """The slope of the errors against the sizes on logarithmic axes."""
    return np.polyfit(np.log(list(sizes)), np.log(list(errors)), 1)[0]


# %% [markdown]
# ## Sources with outliers
#
# We observe $x = f(s)$, where the mixing $f$ is invertible. Given the auxiliary variable $u$, clean
# sources are independent with density $p(s \mid u)$. But a share $\varepsilon(u)$ of the samples
# comes from an outlier density $\delta$ instead, so the density that we see is
#
# $$
# \bar p(s \mid u) = (1 - \varepsilon(u))\,p(s \mid u) + \varepsilon(u)\,\delta(s \mid u).
# $$ (ica-contamination)
#
# Our example is **time-contrastive learning**, or TCL {cite:p}`hyvarinen2016unsupervised`. It cuts
# a recording into segments, lets $u$ be the number of the segment, and trains a classifier to guess
# $u$ from $x$. The classifier is an encoder $h(x)$ followed by a linear layer, the **head**, which
# gives one logit for each segment. If the sources are louder in some segments than in others, the
# best way to guess is to measure how loud each source is, and for that the encoder must unmix them.
#
# We take two normal sources and three segments. Each source has its own precision, or inverse
# variance, in each segment. The outliers are wide normal noise, the same in every segment. We never
# need $f$: its Jacobian cancels from every ratio of densities at one $x$, so a classifier that can
# be any function of $x$ can as well be a function of $s$.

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


# %% [markdown]
# ## How outliers bend the features
#
# First recall why TCL works on clean data. Suppose that the sources form an exponential family,
#
# $$
# \log p(s \mid u) = \lambda(u)^\top \tau(s) - \log Z(u),
# $$
#
# with one **statistic** $\tau_j(s_j)$ for each source, and a normalising constant $Z(u)$. For us
# $\tau_j = s_j^2$, and $\lambda_j$ is minus half a precision. Only differences between logits
# matter to a classifier, so take one segment $u_0$ as the reference, and let $u_i$ run over
# the others. A **contrast**, marked by $\Delta$, is a difference from the reference, as in
# $\Delta\lambda_i = \lambda(u_i) - \lambda(u_0)$.
#
# The best classifier's contrasts are those of the log density, up to constants. So they are linear
# in $\tau(s)$. They are also linear in $h(x)$, because the head is linear. With enough segments to
# solve these equations, the features are the statistics up to an affine map, which linear ICA can
# then undo. The function below does that solving. Let us see what it returns when the density has
# outliers in it.


# %%
def contrast(values):
    """Each segment's value minus that of the reference segment, u₀."""
    return values[..., 1:] - values[..., :1]


def solve_for_statistics(contrasts, precisions):
    return contrasts @ torch.linalg.pinv(contrast(-precisions.T / 2))


def exact_features(s, eps, precisions):
    """The best classifier's features, after the affine map that would make them s² if clean."""
    constants = eps - precisions.log().sum(1) / 2
    return solve_for_statistics(contrast(log_density(s, eps, precisions) + constants), precisions)


for eps in (0, 0.01, 0.1):
    features = exact_features(tensor([1.5, 0.5]), eps, precisions)
    print(f"ε = {eps:4}: the features of s = (1.5, 0.5) are", features.numpy().round(3))

# %% [markdown]
# Without outliers we get the squares of the sources. With them the features drift, and the theorem
# says by how much. It is written in terms of
#
# $$
# o_i(s) = \frac{\varepsilon(u_i)\,\delta(s \mid u_i)}{p(s \mid u_i)},
# $$
#
# which to first order is the **odds that $s$ is an outlier**, if it was seen in segment $u_i$.
#
# ```{prf:theorem} The bias of the features
# :label: thm-ica-feature-bias
#
# Suppose that the classifier is exact, so that $\log \bar p(x \mid u)$ is $\eta(u)^\top h(x)$ plus
# a function of $x$ and a function of $u$, where $\eta(u)$ holds the weights of the head. Suppose
# also that $\Lambda = \sum_i \Delta\lambda_i \Delta\lambda_i^\top$ is invertible. Then at
# each fixed $s$,
#
# $$
# \begin{aligned}
# G\,h(x) + c = \tau(s) &+ \Lambda^{-1} \sum_i \Delta\lambda_i\,\Delta o_i(s) \\
# &+ O(\varepsilon^2),
# \end{aligned}
# $$
#
# where $G = \Lambda^{-1} \sum_i \Delta\lambda_i \Delta\eta_i^\top$, $c$ is a constant vector and
# $\varepsilon$ is the largest of the $\varepsilon(u_i)$.
# ```
#
# **Proof sketch.** Take $p$ out of the mixture {eq}`ica-contamination` as a factor. What is left is
# $1 + o_i - \varepsilon(u_i)$, whose logarithm is $o_i - \varepsilon(u_i)$ to first order. So the
# contrast of the log density is $\Delta\lambda_i^\top \tau + \Delta o_i$ plus a constant. By
# assumption it is also $\Delta\eta_i^\top h$ plus a constant. Each segment thus gives a linear
# equation for $\tau$, and the formula is their least-squares solution. ∎
#
# The middle term on the right is the **bias term**. It is small only where the odds are small, and
# a small $\varepsilon$ does not ensure that: far enough out, every sample is an outlier. We follow
# the first feature into that tail, along the axis of the first source.


# %%
def bias_term(s, eps):
    odds = eps * (log_outlier(s) - log_clean(s, precisions)).exp()
    return solve_for_statistics(contrast(odds), precisions)


ray = torch.outer(torch.linspace(0, 4, 161, dtype=torch.float64), tensor([1, 0]))
ray_eps = 0.01
along_ray = exact_features(ray, ray_eps, precisions)[:, 0]
fold = ray[along_ray.argmax(), 0]
print(f"With s₂ = 0, the first feature rises until s₁ = {fold:.2f}, and then falls.")
assert 0 < fold < 4

# %% tags=["remove-cell"]
levels = [0, 1e-6, 1e-5, 1e-4, 1e-3, 0.003, 0.01, 0.03, 0.1, 0.3]
exact = torch.stack([exact_features(ray, eps, precisions)[:, 0] for eps in levels])
expansion = torch.stack([(ray**2 + bias_term(ray, eps))[:, 0] for eps in levels])
folds = dict(zip(levels, ray[exact.argmax(1), 0], strict=True))
assert 0 < folds[ray_eps / 10] - folds[ray_eps] < 0.5
curves = [
    Curve("clean statistic s₁²", ray[:, 0], ray[:, 0] ** 2, COLOURS["truth"], ":"),
    Curve("best classifier", ray[:, 0], exact, COLOURS["logistic"]),
    Curve("statistic plus bias term", ray[:, 0], expansion, COLOURS["baseline"], "--"),
]
movable = MovableFigure(
    [Slider("share of outliers", [f"{100 * eps:g}%" for eps in levels], levels.index(ray_eps))],
    [Panel(curves, "source s₁, with s₂ = 0", "first feature", (0, 4), (-1, 14))],
    [
        f"The feature turns back at s₁ = {ray[row.argmax(), 0]:.1f}."
        if row[-1] < row.max()
        else "The feature rises all the way."
        for row in exact
    ],
)
glue_movable("ica_bias", movable)
glue_numbers(ray_eps=ray_eps, fold=fold)

# %% [markdown]
# ```{glue:figure} ica_bias
# :name: fig-ica-bias
# :alt: A feature follows a parabola and then falls, while its first-order expansion plunges
#
# The theorem is accurate in the bulk of the data and no guide to the tail, where the feature folds
# over. With {glue:text}`ray_eps:.0%` of outliers it turns back at $s_1$ = {glue:text}`fold:.1f`.
# Making outliers ten times rarer moves the fold out only a little.
# ```
#
# ```{glue} ica_bias_sliders
# ```
#
# Why does it fold? Our outliers look alike in all segments, so a very loud sample says nothing
# about its segment, and the best classifier's features return to a constant. A loud source and a
# quiet one then get the same feature, which no later processing can undo.
#
# To check the theorem we train a classifier with a free logit for each segment at a few random
# points $s$, and read its features through a random head. On logarithmic axes, a gap of order
# $\varepsilon^2$ is a line of slope two. The error is how far the measured slope is from two.

# %% tags=["hide-input"]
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


def recovered(eps, gamma=0.0, G=G):
    """G h(x) + c."""
    constants = contrast(eps - precisions.log().sum(1) / 2)
    return fitted_features(eps, gamma) @ G.T + solve_for_statistics(constants, precisions)


# A free classifier learns the features of the figure, whatever γ is.
for gamma in (0.0, 1.0):
    assert distance(recovered(ray_eps, gamma), exact_features(points, ray_eps, precisions)) < 1e-9

scales = np.logspace(-5, -3, 5)
with_term, without_term = [], []
for scale in scales:
    features = recovered(scale * shares)
    with_term.append(distance(features, points**2 + bias_term(points, scale * shares)))
    without_term.append(distance(features, points**2))

check_claim(
    "ica-feature-bias",
    place="S Theorem 1",
    statement="Up to an affine map, the features are the sources' statistics plus a term in the "
    r"odds of an outlier, with a remainder of order $\varepsilon^2$.",
    verdict=Verdict.HOLDS,
    finding="This holds at each fixed value of the sources. It describes the features only where "
    "those odds are small.",
    error=abs(order(scales, with_term) - 2),
    tolerance=0.05,
    control="the order without the outlier term",
    control_error=abs(order(scales, without_term) - 2),
)

# %% [markdown]
# The folded cell also trains that classifier with the $\gamma$-cross entropy, and gets *the same*
# bent features. As in {doc}`gamma-limits`, a model that can fit anything fits the outliers too.
#
# ## How outliers couple the sources
#
# Is the trouble peculiar to exponential families? It is not. Take any sources, and the critic
# {eq}`componentwise-critic`, which is a sum with one term $\psi_j$ for each feature $z_j$. Such a
# sum has no **cross derivatives**: differentiating it in two different features gives zero. The
# clean log density has none in the sources either, because they are independent. Matching the two
# is what forces each feature to be a function of one source {cite:p}`hyvarinen2019nonlinear`.
#
# Let $s = v(z)$ lead from invertible features back to the sources. Write $v_l^j$ for the derivative
# of source $l$ in feature $j$, and $v_l^{jk}$ for its second derivative in features $j$ and $k$.
# The sources are **separated** when each depends on one feature alone, so that for every $l$ and
# all $j \ne k$,
#
# $$
# v_l^j\,v_l^k = 0 \quad\text{and}\quad v_l^{jk} = 0.
# $$ (ica-separated)
#
# ```{prf:theorem} The obstacle to separation
# :label: thm-ica-obstacle
#
# Let the contrast $\varphi(s) = \log \bar p(s \mid u) - \log \bar p(s \mid u_0)$ be smooth, with
# first and second derivatives $\varphi^l$ and $\varphi^{lm}$ in the sources $l$ and $m$. Suppose
# that the critic is exact, so that $\varphi(v(z))$ is a sum with one term for each feature. Then
# for all $j \ne k$,
#
# $$
# \sum_l \big( v_l^j v_l^k\,\varphi^{ll} + v_l^{jk}\,\varphi^l \big)
# = -\sum_{l \ne m} v_l^j v_m^k\,\varphi^{lm}.
# $$ (ica-obstacle)
# ```
#
# **Proof sketch.** No term of the sum contains both $z_j$ and $z_k$, so its cross derivative is
# zero. Expand the same derivative of $\varphi(v(z))$ by the chain rule, and move the terms that
# involve two different sources to the right. ∎
#
# On clean data the right side is zero. The left side is then zero for every $u$, and if $\varphi$
# varies enough with $u$, that forces {eq}`ica-separated`. With outliers the argument runs
# backwards. If the sources were separated, the left side would be zero, and the right side would be
# a single cross derivative $\varphi^{lm}$ times a factor that is not zero. So wherever outliers
# create a cross derivative, **no exact critic of this form separates the sources**.
#
# We try this on three sources. The encoder is `exact_features`, whose critic is linear in the
# features and so is a sum. `mixing_matrices` uses autograd to give the coefficients on the two
# sides of {eq}`ica-obstacle`. Those on the left are the numbers in {eq}`ica-separated`, so they
# should all be zero.

# %%
three_sources = torch.cat([torch.ones(1, 3), 1.5 + 2.5 * torch.eye(3)]).double()
point = uniform(0.5, 1, 3)


def matrices(eps):
    encoder = partial(exact_features, eps=eps, precisions=three_sources)
    return mixing_matrices(local_inverse(encoder, point), encoder(point))


(left, right), (clean_left, clean_right) = matrices(0.2), matrices(0.0)
print(f"largest coefficient on the left, on clean data: {clean_left.abs().max():.3f}")
print(f"largest coefficient on the left, with outliers: {left.abs().max():.3f}")
assert clean_left.abs().max() < 1e-12 < 1e-4 < left.abs().max()

# %% [markdown]
# ### Where is the coupling strongest?
#
# The damage is done by the cross derivatives of $\log \bar p(s \mid u)$, which we call the
# **coupling** of two sources. Like the bias, it comes from the odds of an outlier.
#
# ```{prf:proposition} The coupling
# :label: prop-ica-coupling
#
# For two different sources $l$ and $m$, at each fixed $s$ and $u$,
#
# $$
# \frac{\partial^2 \log \bar p}{\partial s_l\,\partial s_m}
# = \varepsilon\,\frac{\partial^2 (\delta / p)}{\partial s_l\,\partial s_m} + O(\varepsilon^2).
# $$
# ```
#
# **Proof sketch.** As before, $\log \bar p = \log p + \varepsilon\,(\delta / p - 1)$ to first
# order. The clean sources are independent, so the first term has no cross derivative. ∎
#
# We compare the two sides at one point of the second segment, as the outliers become rarer.


# %%
def coupling(s, eps):
    return hessian(lambda s: log_density(s, eps, precisions)[1], s)[0, 1]


def first_order(s, eps):
    return eps * hessian(lambda s: (log_outlier(s) - log_clean(s, precisions))[1].exp(), s)[0, 1]


s = tensor([0.8, 0.8])
for eps in (0.1, 0.01, 0.001):
    print(f"ε = {eps:5}: coupling {coupling(s, eps):.4f}, to first order {first_order(s, eps):.4f}")


# %% tags=["hide-input"]
def equation_29(s, eps):
    def delta(s):
        return log_outlier(s).exp()[0]

    slope, curvature, q = jacobian(delta, s), hessian(delta, s), -precisions[1] * s
    braces = curvature[0, 1] - q[0] * slope[1] - q[1] * slope[0] + q[0] * q[1] * delta(s)
    return eps * braces / log_clean(s, precisions)[1].exp()


couplings = [coupling(point[:2], eps) for eps in scales]
remainders = [distance(coupling(point[:2], eps), equation_29(point[:2], eps)) for eps in scales]

assert abs(first_order(s, 0.1) - equation_29(s, 0.1)) < 1e-12

check_claim(
    "ica-coupling",
    place="S eq 29",
    statement="Outliers give the log density a cross derivative between two sources, which is that "
    r"of the odds of an outlier up to a remainder of order $\varepsilon^2$.",
    verdict=Verdict.HOLDS,
    error=abs(order(scales, remainders) - 2),
    tolerance=0.05,
    control="the order without that term",
    control_error=abs(order(scales, couplings) - 2),
)

# %% tags=["remove-cell"]
diagonal = torch.linspace(0.6, 2.8, 89, dtype=torch.float64)[:, None].expand(-1, 2)
per_eps = torch.stack([first_order(s, 1.0) for s in diagonal])
figure, axis = plt.subplots()
for eps in (1e-1, 1e-3, 1e-5):
    exact = torch.stack([coupling(s, eps) for s in diagonal])
    axis.plot(diagonal[:, 0], exact, color=COLOURS["truth"])
    axis.plot(diagonal[:, 0], eps * per_eps, "--", color=COLOURS["baseline"], linewidth=1.2)
    peak = (diagonal[exact.argmax(), 0], exact.max())
    label = f"ε = $10^{{{math.log10(eps):.0f}}}$"
    axis.annotate(label, peak, xytext=(8, 5), textcoords="offset points", ha="center")
    print(f"ε = {eps:g}: a peak of {peak[1]:.2f} at {peak[0]:.3f}")
axis.set(xlabel="$s_1 = s_2$", ylabel="coupling of the two sources", ylim=(-0.2, 9.5))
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
# ## Summary
#
# - Where the odds of an outlier are small, they bend the features in proportion.
# - If the outliers have the wider tails, those odds end up large however rare the outliers are, and
#   the features can fold.
# - Outliers that strike all sources at once make them dependent. A critic that fits such data
#   exactly cannot also separate the sources.
# - So we need an objective that lets a critic *decline* to fit the outliers.
#
# <span id="claim-ica-leading-minimiser"></span><span id="claim-ica-split"></span>
# <span id="claim-ica-remainder-rate"></span><span id="claim-ica-series-shuffled"></span>
# <span id="claim-ica-series-true"></span><span id="claim-ica-influence-one-sided"></span>
# <span id="claim-ica-influence-joint"></span><span id="claim-ica-multiclass-split"></span>
# <span id="claim-ica-multiclass-minimiser"></span><span id="claim-ica-multiclass-rate"></span>
# <span id="claim-ica-multiclass-floor"></span>
# The $\gamma$-cross entropy is such an objective. The results for true and shuffled pairs are in
# {doc}`robust-pairs`, and those for many classes are in {doc}`robust-segments`.
#
# ## Exercises
#
# **Exercise 1.** Suppose that each source is replaced by an outlier on its own, independently of
# the others. Does the obstacle of {prf:ref}`thm-ica-obstacle` remain?
#
# ```{dropdown} Solution
# No. The density is then a product of mixtures, one for each source, so its logarithm is still a
# sum and has no cross derivatives. Each source merely has heavier tails. It is a glitch that
# strikes several sources *together* that couples them.
# ```
#
# **Exercise 2.** Let $\pi = \varepsilon \delta / \bar p$ be the probability that $s$ is an outlier,
# and let $\ell$ be the gradient of $\log(\delta / p)$ in $s$. Find the coupling exactly, and
# explain the shape of {numref}`fig-ica-coupling`.
#
# ```{dropdown} Solution
# The gradient of $\log \bar p$ is $\nabla \log p + \pi \ell$, and
# $\nabla \pi = \pi (1 - \pi)\,\ell$. So the coupling of the first two sources is
# $\pi (1 - \pi)\,\ell_1 \ell_2 + \pi\,\partial_1 \partial_2 \log \delta$. Our outliers have
# independent coordinates, so only the first term is left. It vanishes where $\pi$ is near zero or
# one, and is $\ell_1 \ell_2 / 4$ at the frontier. For normal densities $\ell$ is linear in $s$, so
# the peak grows as the frontier moves out.
# ```

# %% tags=["remove-cell"]
for s in uniform(-2, 2, 5, 2):
    pi = 0.1 * (log_outlier(s) - log_density(s, 0.1, precisions))[1].exp()
    slopes = (precisions[1] - outlier_sd**-2) * s
    assert abs(coupling(s, 0.1) - pi * (1 - pi) * slopes[0] * slopes[1]) < 1e-12

# %% [markdown]
# **Exercise 3 (code).** {prf:ref}`thm-ica-feature-bias` assumes an exact classifier. Can two
# features still make one when there are many segments? Draw random precisions for `n_segments`
# segments, tabulate the contrasts of the log density at many points $s$, and centre each column. A
# linear head on two features can give only a matrix of rank two. Find the rank with and without
# outliers.

# %% tags=["hide-cell", "solution"]
many_precisions, many_points = uniform(1, 8, n_segments, 2), uniform(-2, 2, 50, 2)
ranks = {}
for eps in (0.0, 0.1):
    contrasts = contrast(log_density(many_points, eps, many_precisions))
    ranks[eps] = torch.linalg.matrix_rank(contrasts - contrasts.mean(0), rtol=1e-6).item()
    print(f"ε = {eps}: rank {ranks[eps]}")
# Outliers add a different nonlinear function to each contrast. With more than two contrasts, two
# features cannot fit them all, and that gives the rigidity which γ needs.
assert ranks[0.0] == min(2, n_segments - 1)
assert ranks[0.1] >= min(4, n_segments - 1)

# %% [markdown]
# ## Notes on the papers
#
# The two theorems are Theorems 1 and 3 of S, and the proposition is its Proposition 1, which eq 29
# writes out by the product rule. S writes $p^\star$ for our $p$, $p$ for our $\bar p$, $q$ for
# $\tau$ and $w$ for $\eta$. The paper's main text was not available to us, so we state its results
# as their proofs imply them, and they may be worded otherwise there. Our copy of S is extracted
# text, to which the three slips below may be due.
#
# The last display of S section A has the transpose of the sum in our matrix $G$. The theorem needs
# only that some matrix exists, so nothing hangs on this. Clean data are enough to tell the two
# apart.

# %% tags=["hide-input"]
printed_G = least_squares @ head_gaps.T @ lambda_gaps

check_claim(
    "ica-feature-matrix",
    place="S section A, last display",
    statement="The matrix that takes the features to the sources' statistics is built from the "
    "head's contrasts times the transposed contrasts of the natural parameters.",
    verdict=Verdict.SLIP,
    finding="It is built from the transpose of that product.",
    error=distance(recovered(0.0), points**2),
    tolerance=1e-11,
    control="the sum as printed",
    control_error=distance(recovered(0.0, G=printed_G), points**2),
)

# %% [markdown]
# S writes each side of {eq}`ica-obstacle` as a matrix of coefficients times a vector of derivatives
# of $\varphi$. Our copy of its eq 27 has the left side's matrix on both sides, although the proof
# ends with the right one. We run two controls: that reading, and the clean encoder, which separates
# the sources and therefore cannot fit the contaminated density.

# %% tags=["hide-input"]
own, cross = derivative_vectors(lambda s: contrast(log_density(s, 0.2, three_sources))[0], point)
misses = [distance(left @ own, left @ cross), distance(clean_left @ own, clean_right @ cross)]

check_claim(
    "ica-obstacle",
    place="S Theorem 3, eq 27",
    statement="Under contamination, an exact critic that is a sum over features balances the log "
    "density's derivatives within sources against those across sources, with one matrix on both "
    "sides.",
    verdict=Verdict.SLIP,
    finding="The derivatives across sources have a matrix of their own, as in the proof.",
    error=distance(left @ own, right @ cross),
    tolerance=1e-12,
    control="the nearer of eq 27 as printed and an encoder that does not fit",
    control_error=np.min(misses),
)

# %% [markdown]
# Likewise, our copy of S eq 24 asks that $v_l^j$ and $v_l^k$ vanish separately, which would make
# $v$ constant. The proof uses their product, as in {eq}`ica-separated`. The clean encoder has the
# inverse $v(z) = \sqrt{z}$, which should pass.

# %% tags=["hide-input"]
root_left, _ = mixing_matrices(torch.sqrt, point**2)
assert distance(root_left, clean_left) < 1e-12 < distance(root_left, left)

check_claim(
    "ica-separation-conditions",
    place="S eq 24",
    statement="When the sources are separated, each one's first derivatives in any two different "
    "features are both zero, and so is its cross derivative.",
    verdict=Verdict.SLIP,
    finding="It is the product of the two first derivatives that is zero.",
    error=distance(clean_left, 0),
    tolerance=1e-12,
    control="each first derivative on its own, as printed",
    control_error=distance(jacobian(torch.sqrt, point**2), 0),
)
