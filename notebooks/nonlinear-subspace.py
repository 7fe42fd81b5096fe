# %% [markdown]
# # Separating a subspace from nuisance
#
# A recording is mostly things that you did not come for: the room, the lighting, the electrode that
# came loose. Write it as an unknown invertible mixture of $d$ **sources** $s$ and any amount of
# **nuisance** $n$:
#
# $$
# x = f(s, n), \qquad s \in \mathbb{R}^d.
# $$ (subspace-model)
#
# Suppose that a second view $u$ knows about $s$ and not about $n$. We saw in
# {doc}`mutual-information` that an encoder which fits the log ratio $L$ keeps everything that $u$
# knows about. Does it also *drop* everything else?
#
# This asks for less than ICA does. We let the sources depend on each other in any way, and do not
# try to pull them apart. We want only features that are some function of $s$ alone, which we call
# finding the sources' **subspace**. In this chapter you will see
#
# - why the features cannot move when the nuisance does;
# - that the nuisance must be independent of $s$ and $u$ *together*;
# - how rich $u$ must be, and why the number of features matters;
# - a trained encoder that ignores the nuisance;
# - how nuisance differs from noise that corrupts the sources themselves.
#
# We follow section 3.3 of {cite:t}`sasaki2022representation`, which we call J. The symbols are
# collected in {doc}`../notation`.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # for the trained encoders; the exact sums are too small to gain from a GPU
n_pairs = 20_000
n_nuisance = 4
n_steps = 700
n_repeats = 2

# %% tags=["hide-input"]
import math
import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from torch.func import grad, jacrev, vmap

from ratiolearn import ContrastiveSubspace
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, use_book_style
from ratiolearn.book.theory import JointTable, Verdict, check_claim, minimise
from ratiolearn.book.theory.codes import all_codes, encoded
from ratiolearn.book.theory.identifiability import free_deformations
from ratiolearn.book.theory.quadrature import even_nodes, normal_weights, quadratic_features
from ratiolearn.datasets import random_mixing, subspace_sources
from ratiolearn.ratios.objectives import logistic
from ratiolearn.training import Recipe

use_book_style()
rng = np.random.default_rng(seed)


def normal(*shape):
    return torch.from_numpy(rng.standard_normal(shape))


# %% [markdown]
# ## The ratio is blind to nuisance
#
# Changing variables from $(s, n)$ to $x$ multiplies a density by a Jacobian determinant. In a ratio
# that factor cancels. If $n$ is independent of the pair $(s, u)$, the density of $n$ cancels too:
#
# $$
# L(x, u) = \log \frac{p(s, u)\,p(n)}{p(s)\,p(n)\,p(u)} = \log \frac{p(s \mid u)}{p(s)}.
# $$ (blind-ratio)
#
# However thoroughly $f$ stirs the nuisance in, $L$ does not depend on it. So a perfect critic does
# not either. But we keep the features $z = h_x(x)$, not the critic, and they might still carry
# nuisance in some direction that the critic ignores. We need the critic to notice every movement of
# $z$.
#
# Recall that in the critic {eq}`encoded-critic`, only the term $\psi$ sees both views. A movement
# of $z$ is noticed if it changes how $\psi$ varies with $u$. So the thing to look at is the matrix
# of mixed derivatives
#
# $$
# H(z) = \nabla_z \nabla_u\, \psi\big(z, h_u(u)\big),
# $$
#
# with a row for each coordinate of $u$ and a column for each feature.
#
# ```{prf:theorem} The features ignore the nuisance, J Theorem 4
# :label: thm-subspace
#
# Let the densities and maps be smooth, let $n$ range over a connected set, and let the encoder have
# $d$ features. Assume
#
# 1. **independence**: in {eq}`subspace-model`, $n$ is independent of the pair $(s, u)$;
# 2. **an exact fit**: the critic {eq}`encoded-critic` equals $L$;
# 3. **full rank**: at some one value of $u$, the columns of $H(z)$ are linearly independent for
#    every $z$.
#
# Then the features $h_x(f(s, n))$ are a function of $s$ alone.
# ```
#
# **Proof sketch.** Differentiate $r = L$ in $u$, which removes the side term $a$, and then in $n$,
# which removes $b$. By {eq}`blind-ratio` the right side vanishes, and the chain rule leaves
#
# $$
# H(z)\, \frac{\partial z}{\partial n} = 0.
# $$ (no-leak)
#
# A matrix with independent columns sends only zero to zero, so $\partial z / \partial n = 0$. ∎
#
# We call $\partial z / \partial n$ the **leak**. Let us watch it vanish, with one source and one
# nuisance variable, on a grid where every mean is an exact sum. The mixture bends and shears the
# plane into two channels, $x_1$ and $x_2$. The second view is a noisy copy of $s$, with correlation
# $\rho$. For a control, we also make a *tied* world, in which $u$ follows the nuisance a little.

# %%
rho, bend, shear = 0.7, rng.uniform(0.3, 0.6), rng.uniform(0.3, 0.6)
u = even_nodes(step=0.5, reach=8)
latents = torch.cartesian_prod(u, even_nodes(step=0.5, reach=2))  # rows of (s, n)


def mix(latent):
    s, n = latent.unbind(-1)
    first = s + bend * n**2
    return torch.stack([first, n + shear * first], dim=-1)


def world(tie):
    """p(x, u) when u follows s + tie·n. Independence holds for tie = 0."""
    s, n = latents.T[:, :, None]
    prior = (-(s**2 + n**2) / 2).softmax(0)
    return JointTable(prior * normal_weights(u, rho * (s + tie * n), math.sqrt(1 - rho**2)))


# %% [markdown]
# The encoder is a quadratic polynomial in $x$, which starts as the first channel, nuisance and all.
# The critic is a quadratic in $z$ and $u$. We fit both together by logistic regression, with their
# coefficients in one vector `theta`. Nothing tells them what $s$ or $n$ is.


# %%
def encoder(theta, x):
    x1, x2 = x.unbind(-1)
    return x1 + torch.stack([x2, x1**2, x1 * x2, x2**2], dim=-1) @ theta[:4]


def fit_encoder(table):
    def loss(theta):
        z = encoder(theta, mix(latents))
        return table.loss(logistic, quadratic_features(z[:, None], u) @ theta[4:])

    return minimise(loss, start=u.new_tensor([0, 0, 0, 0, 1, -0.5, -0.5, 0]), longest_step=0.2)


def leak(features):
    """∂z/∂n at each point of the grid."""
    return vmap(jacrev(lambda latent: features(mix(latent))))(latents)[..., 1]


clean, tied = world(tie=0), world(tie=0.5)
theta, tied_theta = fit_encoder(clean), fit_encoder(tied)
leaks = [leak(partial(encoder, each)).abs().max() for each in (theta, tied_theta)]
print(f"largest leak: {leaks[0]:.3f}, and {leaks[1]:.3f} if u depends on n too")
assert leaks[0] < 1e-9 < 0.1 < leaks[1]

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 3), sharex=True, sharey=True)
plane = torch.stack(torch.meshgrid(*[even_nodes(0.05, 2)] * 2, indexing="ij"), dim=-1)
panels = {"before training": 0 * theta, "after training": theta, "if $u$ knows of $n$": tied_theta}
for axis, (title, values) in zip(axes, panels.items(), strict=True):
    feature = encoder(values, mix(plane))
    axis.contourf(*plane.unbind(-1), feature, np.arange(-4, 4.1, 0.5), extend="both")
    axis.contour(
        *plane.unbind(-1), feature, np.arange(-3.5, 4, 0.5), colors="w", linewidths=0.5
    ).set_linestyle("solid")
    axis.set(title=title, xlabel="source $s$", aspect="equal")
axes[0].set_ylabel("nuisance $n$")
glue_figure("level_sets", figure)

# %% [markdown]
# ```{glue:figure} level_sets
# :name: fig-level-sets
# :alt: Contours of the feature over source and nuisance: curved, then vertical, then slanted
#
# Training straightens the contours of the feature until moving the nuisance changes nothing. In the
# control, on the right, $u$ depends on $n$ as well, and the feature follows whatever $u$ does.
# ```
#
# The next two sections ask what the first and the third assumption really demand.
#
# ## Independent of each is not enough
#
# The theorem asks that $n$ be independent of the *pair* $(s, u)$. That is more than being
# independent of $s$ and independent of $u$, because $n$ can decide *how* the two are related
# without showing in either.
#
# Take $s$ standard normal in the plane and $n$ standard normal on the line. Let $R(n)$ be the
# rotation through the angle $n$. Turn $s$ by it, and let $u$ be a noisy copy of the result:
#
# $$
# z = R(n)\,s, \qquad u = \rho\,z + \sqrt{1 - \rho^2}\;\text{noise}.
# $$
#
# A round cloud looks the same after any turn, so $u$ is standard normal whatever $n$ is. Hence $n$
# is independent of $u$, as well as of $s$. Small angles are the likeliest, so $u$ does depend on
# $s$.
#
# Now take $z$ as the features. The log ratio is the Gaussian one between $z$ and $u$, so they fit
# it exactly, and $H$ is $\rho / (1 - \rho^2)$ times the identity, which has full rank. Yet the
# features turn with the nuisance. The folded cell verifies each of these steps at random points.


# %% tags=["hide-cell"]
def turned(s, angle):
    cos, sin = angle.cos(), angle.sin()
    return torch.stack([cos * s[..., 0] - sin * s[..., 1], sin * s[..., 0] + cos * s[..., 1]], -1)


def log_conditional(u, z):
    variance = 1 - rho**2
    return -(u - rho * z).square().sum(-1) / (2 * variance) - math.log(2 * math.pi * variance)


def gaussian_critic(z, u):
    inner = 2 * rho * (z * u).sum(-1) - rho**2 * (z.square() + u.square()).sum(-1)
    return inner / (2 * (1 - rho**2)) - math.log(1 - rho**2)


def mixed_derivatives(function, z, u):
    """A row for each coordinate of u, and a column for each of z."""
    return jacrev(grad(function, argnums=1))(z, u)


nodes = even_nodes(step=0.25, reach=9)
grid, prior = torch.cartesian_prod(nodes, nodes), torch.kron(*[normal_weights(nodes)] * 2)
some_s, some_n, some_u = normal(20, 2), normal(20), normal(20, 2)


def counterexample_error(twist):
    """How far we are from: u independent of n, an exact fit, and features of unit speed."""
    u_given_n = log_conditional(some_u[:, None, None], turned(grid, twist * some_n[:, None]))
    log_marginal = (u_given_n.exp() @ prior).log()  # a row for each u, a column for each n
    z = turned(some_s, twist * some_n)
    log_ratio = log_conditional(some_u, z) - log_marginal[:, 0]
    velocity = vmap(jacrev(lambda s, n: turned(s, twist * n), argnums=1))(some_s, some_n)
    speed = velocity.norm(dim=1) / some_s.norm(dim=1)
    errors = [log_marginal.std(1), log_ratio - gaussian_critic(z, some_u), speed - 1]
    return torch.cat(errors).abs().max()


assert torch.linalg.matrix_rank(mixed_derivatives(gaussian_critic, some_s[0], some_u[0])) == 2
assert rho * normal_weights(nodes) @ nodes.cos() > 0.4  # E[s₁u₁], so s and u are dependent
assert counterexample_error(twist=1.0) < 1e-10 < 0.5 < counterexample_error(twist=0.0)

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 2.9), sharex=True, sharey=True)
for axis, (name, angle) in zip(
    axes, {"0": 0, "π/2": math.pi / 2, "π": math.pi}.items(), strict=True
):
    s = normal(1500, 2)
    view = rho * turned(s, s.new_tensor(angle)) + math.sqrt(1 - rho**2) * normal(1500, 2)
    axis.plot(s[:, 0], view[:, 0], ".", ms=2, color=COLOURS["baseline"])
    for values, orientation in [(s[:, 0], "vertical"), (view[:, 0], "horizontal")]:
        heights, edges = np.histogram(values, np.linspace(-4, 4, 21), density=True)
        axis.stairs(3 * heights - 4, edges, baseline=None, orientation=orientation, color="k")
    axis.set(title=f"$n$ = {name}", xlabel="$s_1$", xlim=(-4, 4), ylim=(-4, 4), aspect="equal")
axes[0].set_ylabel("$u_1$")
glue_figure("twist", figure)

# %% [markdown]
# ```{glue:figure} twist
# :name: fig-subspace-twist
# :alt: Three clouds with positive, zero and negative correlation, whose marginal histograms agree
#
# The nuisance changes the distribution of neither $s$ nor $u$, as the histograms along the edges
# show, but it sets the relation between them. To predict $u$ from $s$ you need $n$, so a lossless
# encoder cannot ignore it.
# ```
#
# The encoder has done nothing wrong. Had we called $z$ the source, the theorem would apply.
# The lesson is that the method defines the sources for itself, as whatever $u$ depends on.
#
# ## What full rank demands
#
# ### A second view that is rich enough
#
# Full rank is a condition on the fitted critic, which we do not know beforehand. To turn it into
# one on the data, differentiate $r = L$ in $u$ and then in $s$.
#
# ```{prf:proposition} From the critic to the sources
# :label: prop-subspace-chain-rule
#
# Under the assumptions of {prf:ref}`thm-subspace`,
#
# $$
# \nabla_s \nabla_u \log p(s \mid u) = H(z)\, \frac{\partial z}{\partial s} .
# $$ (subspace-chain-rule)
#
# So at the theorem's value of $u$, the left side has rank $d$ wherever $\partial z / \partial s$ is
# invertible.
# ```
#
# **Proof sketch.** By {eq}`blind-ratio`, the mixed derivatives of $L$ are the left side. Those of
# $r$ come from $\psi$ alone, and the chain rule gives the right side. Multiplying by an invertible
# matrix does not change a rank. ∎
#
# Features that fill a region of $\mathbb{R}^d$ have an invertible Jacobian somewhere. So the data
# must let $u$ push the sources in $d$ independent directions. In an exponential family, like those
# of {doc}`ica-dimensionality`, that is a matter of counting.
#
# ```{prf:proposition} Enough statistics
# :label: prop-subspace-statistics
#
# Let the sources have $N$ statistics $\phi_j$, with weights $\lambda_j$ that are set by $u$:
#
# $$
# \log p(s \mid u) = \sum_{j=1}^N \lambda_j(u)\,\phi_j(s) - \log Z(u).
# $$
#
# Then $\nabla_s \nabla_u \log p(s \mid u)$ has rank at most $\min(d, N)$. So full rank needs
# $N \ge d$.
# ```
#
# **Proof sketch.** The matrix is $\sum_j \nabla \lambda_j\, \nabla \phi_j^\top$, a sum of $N$
# matrices of rank one, and it has $d$ columns. ∎
#
# We try random smooth $\lambda_j$ and $\phi_j$ with three sources. The control leaves the family,
# by adding a term in which $s$ and $u$ cannot be separated into two factors.

# %% tags=["hide-input"]
d, n_auxiliary, sizes = 3, 6, [1, 2, 3, 5]


def rank(function, z, u):
    return torch.linalg.matrix_rank(mixed_derivatives(function, z, u), rtol=1e-11).item()


def family(size, entangled=False):
    A, B = normal(size, n_auxiliary) / 3, normal(size, d) / 3
    if entangled:
        return lambda s, u: ((A @ u).tanh() * (B @ s).tanh() + (s * u[:d]).sum().sin()).sum()
    return lambda s, u: ((A @ u).tanh() * (B @ s).tanh()).sum() - s.square().sum()


s, view = normal(d), normal(n_auxiliary)
ranks = np.array([rank(family(size), s, view) for size in sizes])
entangled_ranks = np.array([rank(family(size, entangled=True), s, view) for size in sizes])
print(f"{sizes} statistics give the ranks {ranks.tolist()}")

check_claim(
    "subspace-rank-bound",
    place="J after eq 20",
    statement="In an exponential family, the second view can push the sources in no more "
    "directions than there are statistics, or sources.",
    verdict=Verdict.HOLDS,
    finding="Random statistics reach the bound, so one for each source is already enough.",
    error=np.abs(ranks - np.minimum(d, sizes)).max(),
    tolerance=0,
    control="a term that is no product of a function of $s$ and one of $u$",
    control_error=(entangled_ranks - np.minimum(d, sizes)).max(),
)

# %% [markdown]
# The same count applies to the other encoder. The critic hears of $u$ only through the $d_u$
# outputs of $h_u$, so the rank of $H$ is at most $d_u$, however intricate $\psi$ is. Give $h_u$ at
# least as many outputs as $h_x$.


# %% tags=["hide-input"]
def network_rank(d_u, bypass=0.0):
    h_u, from_z, from_u, raw = (
        normal(d_u, n_auxiliary),
        normal(8, d),
        normal(8, d_u),
        normal(8, len(view)),
    )

    def psi(z, u):
        return ((from_z @ z + from_u @ (h_u @ u / 3).tanh() + bypass * raw @ u) / 4).tanh().sum()

    return rank(psi, s, view)


check_claim(
    "subspace-context-dimension",
    place="J Theorem 4, C3",
    statement="The critic can notice every movement of the features only if $h_u$ has at least as "
    "many outputs as $h_x$.",
    verdict=Verdict.HOLDS,
    error=max(abs(network_rank(d_u) - min(d, d_u)) for d_u in sizes),
    tolerance=0,
    control=r"$\psi$ sees the raw $u$",
    control_error=network_rank(1, bypass=1.0) - 1,
)

# %% [markdown]
# ### No feature to spare
#
# The theorem gives the encoder exactly as many features as there are sources, and in practice
# nobody knows that number. With one more, {eq}`no-leak` still holds. But the critic now needs only
# $d$ directions, and the nuisance can live in the one that is left.
#
# Go back to our first example, and call its perfect feature $z^\star$. Use the raw second channel
# $x_2$ to make two features, $z = (z^\star + x_2,\, x_2)$. Both move with $n$. Yet the critic has
# only to subtract one from the other, and so the two entries of $H$ should be equal and opposite.


# %%
def with_spare(x):
    return torch.stack([encoder(theta, x) + x[..., 1], x[..., 1]], dim=-1)


def fit_critic(table):
    """H and the loss of the best critic that is quadratic in the two features and u."""
    z1, z2, w = torch.broadcast_tensors(*with_spare(mix(latents)).T[:, :, None], u)
    terms = torch.stack([z1 * w, z2 * w, z1**2, z1 * z2, z2**2, w**2, torch.ones_like(w)], dim=-1)
    weights = minimise(lambda weights: table.loss(logistic, terms @ weights), u.new_zeros(7))
    return weights[:2], table.loss(logistic, terms @ weights)


(H, loss), (tied_H, _) = fit_critic(clean), fit_critic(tied)
print("H =", H.numpy().round(3))
assert abs(loss - clean.loss(logistic, clean.log_ratio)) < 1e-12  # the fit is perfect
assert leak(with_spare).abs().amax(0).min() > 0.9  # and neither feature is clean

# %% tags=["hide-input"]
check_claim(
    "subspace-spare-feature",
    place="J eq 80",
    statement="In an exact fit, the nuisance can move the features only in directions that the "
    r"critic ignores: $H\,\partial z / \partial n = 0$.",
    verdict=Verdict.HOLDS,
    finding="With more features than sources there are such directions. Every feature may then "
    "depend on the nuisance, at no cost in the objective.",
    error=(leak(with_spare) @ H).abs().max(),
    tolerance=1e-9,
    control="$u$ depends on the nuisance too",
    control_error=(leak(with_spare) @ tied_H).abs().max(),
)

# %% [markdown]
# ## A trained encoder
#
# Does the theorem survive samples and networks? On real data, such as the
# {doc}`images <image-experiments>` of a later chapter, nobody knows $s$ and $n$, so we make our
# own. Two sources, which depend on each other even given $u$, are mixed with Laplace nuisance by a
# two-layer network. As in {doc}`mutual-information`, `ContrastiveSubspace` trains two encoders and
# a bilinear critic, this time under the $\gamma$-cross entropy. We try every number of features
# $d_x$ from one to four, and look first at the right number, two.

# %%
data = subspace_sources(n_pairs + 8_000, 2, n_nuisance, random_state=rng)
mixing = random_mixing(2 + n_nuisance, n_layers=2, random_state=rng)
X, U = mixing(data.values[:n_pairs]), data.auxiliary[:n_pairs]
fresh, fresh_u = data.values[n_pairs:], data.auxiliary[n_pairs:]

recipe = Recipe(n_steps, n_negatives=4, learning_rate=0.03, held_out=0)
settings = {"n_layers": 2, "critic": "bilinear", "recipe": recipe, "progress": False}


def train(d_x):
    return ContrastiveSubspace(d_x, **settings, device=device, random_state=rng).fit(X, U)


with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of spare features
    fits = {d_x: [train(d_x) for _ in range(n_repeats)] for d_x in (1, 2, 3, 4)}

# %% [markdown]
# The features are promised only up to an invertible map, so it would be wrong to correlate them
# with the sources one by one. We ask two other questions, on fresh samples.
#
# - *What moves the features?* Nudge each hidden variable in turn, source or nuisance, and take the
#   squared distance that the features move. Each variable's part of the total, averaged over the
#   samples, is its **share of the movement**. By the theorem, the nuisance should have none.
# - *What do the features know?* Predict each hidden variable from them by a nonlinear regression.
#   Its $R^2$ is the part of that variable's variance which the prediction explains.
#
# We first rescale the features to unit variance in every direction, so that nothing can hide in a
# thin one. For comparison, we ask the same of principal component analysis (PCA), which keeps the
# two directions in which $x$ varies most.


# %% tags=["hide-input"]
def examine(model):
    """For each hidden variable, its share of the movement and its R² from the features."""
    whitening = PCA(whiten=True).fit(model.transform(X))

    def read(hidden):
        return whitening.transform(model.transform(mixing(hidden)))

    nudges = 1e-4 * np.eye(fresh.shape[1])
    moves = np.square([read(fresh + step) - read(fresh - step) for step in nudges]).sum(-1)
    shares = (moves / moves.sum(0)).mean(1)
    known, unknown = np.split(fresh, 2)
    predicted = KNeighborsRegressor(20).fit(read(known), known).predict(read(unknown))
    return shares, r2_score(unknown, predicted, multioutput="raw_values")


results = {d: np.array([examine(model) for model in models]) for d, models in fits.items()}
principal = np.array(examine(PCA(2).fit(X)))

# %% tags=["hide-input"] tolerance=0.1
moved, explained = results[2].swapaxes(0, 1)
print(f"nuisance's share of the movement: {moved[:, 2:].sum(1).max():.3f}")
print(f"R²: worst source {explained[:, :2].min():.3f}, best nuisance {explained[:, 2:].max():.3f}")
assert moved[:, 2:].sum(1).max() < 0.2
assert explained[:, :2].min() > 0.9
assert explained[:, 2:].max() < 0.05

# %% tags=["remove-cell"]
hidden_names = ["$s_1$", "$s_2$"] + [f"$n_{{{k + 1}}}$" for k in range(n_nuisance)]
shown = fits[2][0].transform(mixing(fresh[:2500]))
figure = plt.figure(figsize=(TEXT_WIDTH, 5.2))
top, bottom = figure.subfigures(2, 1)
axes = top.subplots(1, 3, sharex=True, sharey=True)
for k, axis in enumerate(axes):
    dots = axis.scatter(*shown.T, c=fresh[:2500, k], s=5, vmin=-1.5, vmax=1.5, linewidths=0)
    axis.set(title=f"coloured by {hidden_names[k]}", xlabel="feature 1", aspect="equal")
    axis.set(xlim=(-3.2, 3.2), ylim=(-3.2, 3.2))
axes[0].set_ylabel("feature 2")
top.colorbar(dots, ax=axes, shrink=0.7, extend="both")
places = np.arange(len(hidden_names))
titles = ["share of the movement", "$R^2$ from the features"]
for k, axis in enumerate(bottom.subplots(1, 2)):
    axis.bar(places - 0.2, results[2][:, k].mean(0), 0.4, color=COLOURS["gamma"], label="trained")
    axis.plot(places - 0.2, results[2][:, k].T, "k.", markersize=3)
    axis.bar(places + 0.2, principal[k], 0.4, color=COLOURS["baseline"], label="PCA")
    axis.set(xticks=places, xticklabels=hidden_names, xlabel="hidden variable", ylabel=titles[k])
axis.legend()
glue_figure("trained", figure)

# %% tags=["remove-cell"] tolerance=0.1
glue_numbers(
    worst_source=explained[:, :2].min(),
    nuisance_share=moved[:, 2:].sum(1).max(),
    n_repeats=n_repeats,
)

# %% [markdown]
# ```{glue:figure} trained
# :name: fig-trained-subspace
# :alt: The plane of features is smoothly coloured by each source and speckled by the nuisance
#
# The trained features follow the sources and ignore the nuisance. Above, each source varies
# smoothly over the plane of the features, in a direction of its own, while a nuisance variable is
# speckle. Below, the two measurements, with a dot for each of {glue:text}`n_repeats:d` fits. PCA,
# which does not use $u$, takes in a blend of everything.
# ```
#
# The regression recovers at least {glue:text}`worst_source:.1%` of each source's variance, and the
# nuisance accounts for at most {glue:text}`nuisance_share:.1%` of the movement. That
# is not the theorem's zero, because a network trained on samples fits $L$ only roughly. A nuisance
# $R^2$ slightly below zero is the regression's own noise.
#
# ### The wrong number of features
#
# Now the other fits. Alongside the two measurements we take the one thing that a user can see
# without knowing the truth. This is the **ranking accuracy**, which the method `score` returns: how
# often a fresh true pair gets a higher logit than a shuffled one.

# %% tags=["hide-input"] tolerance=0.02
scores = {d: [model.score(mixing(fresh), fresh_u) for model in fits[d]] for d in fits}
print("ranking accuracy with 1 to 4 features:", *(f"{np.mean(scores[d]):.3f}" for d in fits))
assert np.max(scores[1]) < np.min(scores[2]) - 0.03
assert abs(np.mean(scores[4]) - np.mean(scores[2])) < 0.01

# %% tags=["hide-input"] tolerance=0.15
recovered = {d: result[:, 1, :2].mean(1) for d, result in results.items()}
leaked = {d: result[:, 0, 2:].sum(1) for d, result in results.items()}
print("mean R² of the sources:", *(f"{recovered[d].mean():.2f}" for d in fits))
print("nuisance's share of the movement:", *(f"{leaked[d].mean():.2f}" for d in fits))
assert leaked[4].mean() > 0.1 + leaked[2].mean()

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 2.8), sharex=True)
panels = {
    "ranking accuracy": scores,
    "mean $R^2$ of the sources": recovered,
    "nuisance in the movement": leaked,
}
for axis, (title, values) in zip(axes, panels.items(), strict=True):
    axis.axvline(2, color=COLOURS["truth"], linestyle=":", linewidth=1)
    points = np.array(list(values.values()))
    axis.plot(list(values), points.mean(1), color=COLOURS["gamma"], linewidth=1)
    axis.plot(list(values), points, "o", color=COLOURS["gamma"], markersize=4)
    axis.set(title=title, xlabel="features $d_x$", xticks=list(values))
for axis in axes[1:]:
    axis.set_ylim(0, 1.05)
glue_figure("dimension", figure)

# %% [markdown]
# ```{glue:figure} dimension
# :name: fig-subspace-dimension
# :alt: The accuracy levels off at two features, while the nuisance's share rises beyond two
#
# Too few features show in the ranking accuracy, and too many do not. One feature cannot fit the
# log ratio. Beyond the number of sources (dotted), the fit is good but the rank is not full, so the
# accuracy stays level while the nuisance moves in. Each dot is a fit.
# ```
#
# Nothing rewards a spare feature for carrying nuisance, but nothing cleans it either, and the
# objective gives no sign. Choose the *smallest* $d_x$ at which the ranking accuracy levels off.
#
# ## Noise is not nuisance
#
# Nuisance is mixed in *beside* the sources. Since $f$ is invertible, $x$ still holds $s$ exactly,
# and a good encoder can take it out. Noise that is added *to* the sources is different, since no
# function can remove it. {cite:t}`gresele2019incomplete` study two views of which one is clean and
# the other noisy:
#
# $$
# x = f(s), \qquad u = \tilde f(\tilde s), \qquad \tilde s_i = g_i(s_i, n_i).
# $$ (noisy-second-view)
#
# Both $f$ and $\tilde f$ are invertible mixtures. Each function $g_i$ corrupts one source with a
# noise $n_i$ of its own, for example by adding the two. All the $s_i$ and $n_i$ are independent.
# Think of one room that is recorded twice, with the second recording made from crackly copies of
# the voices.
#
# That independence buys more than a subspace. Knowing $u$ is the same as knowing the corrupted
# sources $\tilde s$, and each of them says something about its own source and nothing about the
# others. So
#
# $$
# \log p(s \mid u) = \sum_i \log p(s_i \mid \tilde s_i).
# $$
#
# This is the model {eq}`driven-sources` of nonlinear ICA, with $\tilde s_i$ as the driver of source
# $i$. By {prf:ref}`thm-pairwise-recovery`, the encoder of the clean view recovers the sources one
# by one, provided that the couplings meet its conditions. Added Gaussian noise does not meet them,
# and added log cosh noise does.
#
# The step that needs care is the sum, so let us see it on a table. Each of two sources takes three
# values, and its noise is added modulo three. We measure how much the sources depend on each other
# once $\tilde s$ is known, first with independent noises and then with noises that tend to agree.


# %%
def dependence_given_u(noise):
    """The largest mutual information of the two sources, given the corrupted pair."""
    prior = torch.outer(*normal(2, 3).softmax(1))
    # For the corrupted pair (j, k), the sources (s₁, s₂) imply the noises (j − s₁, k − s₂).
    index = torch.arange(3)
    posteriors = [prior * noise[j - index][:, k - index] for j in range(3) for k in range(3)]
    return max(JointTable(each / each.sum()).mutual_information for each in posteriors)


independent = torch.outer(*normal(2, 3).softmax(1))
separate, agreeing = (dependence_given_u(p) for p in (independent, 0.1 + torch.eye(3)))
print(f"independent noises: {separate:.3f} nats; noises that agree: {agreeing:.3f} nats")
assert abs(separate) < 1e-12 < 0.01 < agreeing

# %% [markdown]
# For the recovery itself we go back to continuous sources, and count the free deformations as in
# {doc}`ica-dimensionality`. These are the small ways of mixing the sources that the critic would
# not notice.

# %% tags=["hide-input"]
unmix_view = torch.linalg.qr(normal(2, 2)).Q


def ways_to_mix(log_noise):
    def exponents(s, u):
        corrupted = (unmix_view @ u).sinh()
        return -(s**4) + log_noise(corrupted - s)

    return free_deformations(exponents, normal(16, 2).tanh(), normal(10, 2).tanh())


check_claim(
    "noisy-second-view",
    place="J eq 21",
    statement="If one view mixes independent sources, and the other mixes copies of them that are "
    "corrupted by independent noises, each source can be recovered.",
    verdict=Verdict.HOLDS,
    finding="As in all nonlinear ICA, the sources must vary richly enough with the second view. "
    "Checked to first order, on two sources with added log cosh noise.",
    error=ways_to_mix(lambda noise: -noise.cosh().log()),
    tolerance=0,
    control="added Gaussian noise",
    control_error=ways_to_mix(lambda noise: -(noise**2) / 2),
)

# %% [markdown]
# So the two models strike different bargains. With independent sources and independent noises, you
# can get each source. {prf:ref}`thm-subspace` lets the sources depend on each other, and the
# nuisance variables too, and gives you only the subspace.
#
# ## Summary
#
# - The log ratio does not depend on nuisance that is independent of $(s, u)$, however it is mixed
#   in. Independence of $s$ and of $u$ one at a time is not enough.
# - The features inherit that blindness in every direction that the critic uses. Full rank says that
#   it uses them all.
# - For that, $u$ must move the sources in $d$ directions, $h_u$ needs at least $d$ outputs, and
#   $h_x$ must have no more than $d$.
# - What you get is the subspace, in unknown curved coordinates. To pull the sources apart takes the
#   stronger assumptions of {doc}`ICA <ica-dimensionality>`, which a second view with independent
#   noise on each source can supply.
#
# ## Exercises
#
# **Exercise 1.** Suppose that the features $z$ give an exact fit of full rank. Show that so does
# any smooth function of $z$ with a smooth inverse. What does that mean for the axes of
# {numref}`fig-trained-subspace`?
#
# ```{dropdown} Solution
# Let $\psi$ and $a$ undo the function first, and the critic is unchanged. $H$ is multiplied by the
# Jacobian of the inverse, which keeps its rank. The axes therefore mean nothing, and in principle
# neither do distances. The picture is nearly linear only because a bilinear $\psi$ cannot undo a
# curved function.
# ```
#
# **Exercise 2.** Let $u$ be a single angle, and $s = (\cos u, \sin u)$ plus Gaussian noise in the
# plane. Show that with two features the rank cannot be full. Is the subspace lost?
#
# ```{dropdown} Solution
# $H$ has one row, so its rank is at most one. But {eq}`no-leak` holds at *every* $u$, so we may
# stack the rows from several. With $z = s$ they are proportional to $(-\sin u, \cos u)$, and two
# angles give rank two. Full rank of the stack is all that the proof needs, so full rank at one $u$
# is sufficient and not necessary.
# ```
#
# **Exercise 3.** Find three bits $s$, $n$ and $u$ of which any two are independent, although $n$ is
# not independent of the pair $(s, u)$. What must a lossless encoder of $(s, n)$ keep?
#
# ```{dropdown} Solution
# Let $s$ and $n$ be fair coins, and $u$ a noisy copy of their exclusive or. Any two of the three
# are independent. The only lossless code of one bit is the exclusive or itself, which flips with
# $n$.
# ```
#
# The folded cell confirms the last two solutions.


# %% tags=["hide-cell"]
def circle(s, angle):
    return -(s - torch.cat([angle.cos(), angle.sin()])).square().sum() / 2


rows = [mixed_derivatives(circle, some_s[0], u.new_tensor([angle])) for angle in (0.0, 1.0)]
assert [torch.linalg.matrix_rank(matrix) for matrix in (*rows, torch.cat(rows))] == [1, 1, 2]

bits = JointTable(u.new_tensor([[9, 1], [1, 9], [1, 9], [9, 1]]) / 40)  # (s, n) = 00, 01, 10, 11
kept = {code: encoded(bits, code, (0, 1)).mutual_information for code in all_codes(4)}
assert abs(kept[0, 0, 1, 1]) + abs(kept[0, 1, 0, 1]) < 1e-12
lossless = [code for code, nats in kept.items() if nats > bits.mutual_information - 1e-12]
assert [code for code in lossless if max(code) == 1] == [(0, 1, 1, 0)]

# %% [markdown]
# **Exercise 4 (code).** When the mixture is linear and everything is Gaussian, the subspace needs
# no training. The mixed derivatives of $L$ in $x$ and $u$ are then constant: they are minus the
# block of the inverse covariance matrix of $(x, u)$ that joins $u$ to $x$. Mix two sources linearly
# with three louder nuisance variables, and let $u$ hold noisy copies of the sources and two numbers
# of pure noise. From the singular value decomposition of that block, find both $d$ and an encoder
# that ignores the nuisance.

# %% tags=["hide-cell", "solution"]
hidden = normal(20_000, 5) * u.new_tensor([1, 1, 3, 3, 3])  # two sources, then the nuisance
mixer = torch.linalg.qr(normal(5, 5)).Q
second_view = 0.5 * normal(20_000, 4)
second_view[:, :2] += hidden[:, :2]

precision = torch.cat([hidden @ mixer.T, second_view], dim=1).T.cov().inverse()
_, strengths, directions = torch.linalg.svd(-precision[5:, :5])
n_found = int((strengths > strengths[0] / 10).sum())
movement = (directions[:n_found] @ mixer).square().sum(0)  # for each hidden variable
print("singular values:", strengths.numpy().round(2))
assert n_found == 2
assert movement[2:].sum() < 0.001 * movement.sum()

# %% [markdown]
# ## Notes on the papers
#
# Our model {eq}`subspace-model` is J eq 17, and {eq}`no-leak` is its eq 80. The noisy second view
# {eq}`noisy-second-view` is its eq 21. J writes $v$ for the features, and calls our three
# assumptions C1, C2 and C4. Its C3, that $h_u$ has at least as many outputs as $h_x$, follows from
# C4. It also assumes that $s$ depends on $u$, and that the features take every value in
# $\mathbb{R}^d$.
#
# **The wording of independence.** As printed, C1 asks only that $n$ be independent of $s$, and
# independent of $u$. Our rotating nuisance meets that, and all the other assumptions. But J's proof
# uses the joint condition, at its eq 78, and the summary in its Table 3 states it. So only the
# wording of C1 needs mending. The error below is the leak in our first example.

# %% tags=["hide-input"]
turning = vmap(jacrev(turned, argnums=1))(some_s, some_n)

check_claim(
    "subspace-recovery",
    place="J Theorem 4",
    statement="If the nuisance is independent of the sources and of the second view, features that "
    "fit the log ratio with full rank are a function of the sources alone.",
    verdict=Verdict.CORRECTED,
    finding="The nuisance must be independent of the two jointly, as it is in J's Table 3 and its "
    "proof. Independence of each one alone is not enough.",
    error=leaks[0],
    tolerance=1e-9,
    control="a nuisance that rotates the sources, and is independent of $s$ and of $u$ alone",
    control_error=turning.abs().max(),
)

# %% [markdown]
# **The side of the Jacobian.** J eq 19 is our {eq}`subspace-chain-rule` with the Jacobian
# $\partial z / \partial s$ on the other side. Its derivation differentiates in $z$, which calls for
# the inverse of that Jacobian. One dimension is enough to tell the two forms apart, since doubling
# $z$ must halve $H$. We compare them by automatic differentiation, with features that are a random
# curved map of Gaussian sources.

# %% tags=["hide-input"]
stretch = torch.eye(2) + 0.2 * normal(2, 2).tanh()


def features(s):
    return (stretch @ s).sinh()


def psi(z, u):
    return gaussian_critic(torch.linalg.solve(stretch, z.asinh()), u)


s, view = normal(2), normal(2)
# By Bayes' rule, log p(s | u) and log p(u | s) have the same mixed derivatives.
of_data = mixed_derivatives(lambda s, u: log_conditional(u, s), s, view)
H, jacobian = mixed_derivatives(psi, features(s), view), jacrev(features)(s)

check_claim(
    "subspace-chain-rule",
    place="J eq 19",
    statement="The Jacobian of the features links the mixed derivatives of the data to those of "
    "the critic: multiplying the first by it gives the second.",
    verdict=Verdict.CORRECTED,
    finding="The Jacobian belongs on the other side. The mixed derivatives of the data are those "
    "of the critic times the Jacobian. J uses only their ranks, so its conclusion stands.",
    error=(of_data - H @ jacobian).norm() / of_data.norm(),
    tolerance=1e-12,
    control="eq 19 as printed",
    control_error=(jacobian @ of_data - H).norm() / H.norm(),
)

# %% [markdown]
# **Where the rank passes to the data.** It does so only where the Jacobian is invertible. Take
# $p(s \mid u) \propto \exp \sum_i (u_i s_i^3 - s_i^4)$. The features $z_i = s_i^3$ fit exactly with
# $\psi = z \cdot u$, so $H$ is the identity. Yet the data's matrix is diagonal with entries
# $3 s_i^2$, and loses rank on the axes. This costs J's argument nothing. By Sard's theorem, a
# smooth map onto $\mathbb{R}^d$ has an invertible Jacobian somewhere, and one such point is all
# that {prf:ref}`prop-subspace-statistics` needs.


# %% tags=["hide-input"]
def cubic(s, u):
    return (u * s**3 - s**4).sum()


check_claim(
    "subspace-rank-transfer",
    place="J after eq 19",
    statement="If the mixed derivatives of a critic that fits have full rank, so have those of the "
    "sources' log density.",
    verdict=Verdict.HOLDS,
    finding="They have it wherever the Jacobian of the features is invertible, which is all that "
    "J's argument uses.",
    error=2 - rank(cubic, s, view),
    tolerance=0,
    control="a point where that Jacobian is singular",
    control_error=2 - rank(cubic, s * s.new_tensor([0, 1]), view),
)
