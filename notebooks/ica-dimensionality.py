# %% [markdown]
# # When the sources can be recovered
#
# Hidden **sources** $s_1, \dots, s_{D_x}$ pass through an unknown invertible map $f$, and we see
# only the mixture $x = f(s)$. Nonlinear independent component analysis (ICA) asks for the sources
# back. We cannot hope to learn their order or their units, so call an encoder **elementwise** if
# each of its outputs is an invertible function of one source. That is as much recovery as anyone
# can ask for.
#
# Our help is an **auxiliary variable** $u$, a vector of $D_u$ numbers that is observed along with
# $x$ and tells us something about the sources. It might be a stimulus, or the previous sample of a
# time series. When does fitting the log ratio $L$ of $x$ and $u$ force the encoder to be
# elementwise? If it does, we say that the sources are **identifiable**. In this chapter you will
# see
#
# - why independence alone settles nothing;
# - that the sources are identifiable if $u$ can change the density of each in two different ways;
# - that trained encoders recover the sources better when $u$ is longer, and why an experiment on
#   that needs a control.
#
# We follow sections 3.2 and 5.1.2 of {cite:t}`sasaki2022representation`, which we call J. The
# symbols are collected in {doc}`../notation`.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # for the trained encoders
n_samples = 50_000
n_steps = 3_000
n_repeats = 4
results = "book/results"  # the folder of recorded runs, and their profile
profile = "full"

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from torch.func import grad, jacrev, vmap
from torch.special import ndtr, ndtri

from ratiolearn import AuxiliaryICA
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, LABELS, TEXT_WIDTH, plot_runs, use_book_style
from ratiolearn.book.results import Comparison, glue_comparisons, recorded_runs, spread
from ratiolearn.book.theory import Verdict, check_claim
from ratiolearn.book.theory.identifiability import free_deformations, local_variability, rank
from ratiolearn.datasets import auxiliary_sources, random_mixing
from ratiolearn.metrics import mcc
from ratiolearn.training import Recipe

use_book_style()
rng = np.random.default_rng(seed)


def uniform(*shape, low=-1.0, high=1.0):
    return torch.from_numpy(rng.uniform(low, high, shape))


# %% [markdown]
# ## Independence is not enough
#
# A linear mixture of independent, non-Gaussian sources can be undone by making the outputs
# independent again. A nonlinear one cannot {cite:p}`hyvarinen1999nonlinear`, and the reason fits in
# one cell. Take two independent uniform sources and stretch each into a standard normal. That
# density depends only on the radius, so we may turn every circle by an angle of its own and the
# density does not change. Then squeeze the plane back to the square.


# %%
def twist(s, angle=lambda normal: 1.5 * normal.norm()):
    normal = ndtri(s)  # from uniform to standard normal
    cos, sin = angle(normal).cos(), angle(normal).sin()
    turned = cos * normal + sin * torch.stack([-normal[1], normal[0]])
    return ndtr(turned)  # and back to uniform


# %% tags=["remove-cell"]
square = uniform(4000, 2, low=0, high=1)
figure, axes = plt.subplots(1, 2, figsize=(6.2, 2.9))
for axis, dots, name in zip(axes, [square, vmap(twist)(square)], "sz", strict=True):
    colours = axis.scatter(*dots.T, c=square[:, 0], s=5, linewidths=0)
    axis.set(xlabel=f"${name}_1$", ylabel=f"${name}_2$", aspect="equal")
axes[0].set_title("the sources")
axes[1].set_title("twisted, still independent")
figure.colorbar(colours, label="first source $s_1$")
glue_figure("twist", figure)

# %% [markdown]
# ```{glue:figure} twist
# :name: fig-twist
# :width: 620px
# :alt: Two uniformly filled squares. The colour is a plain gradient in one, a spiral in the other
#
# Independent outputs need not be the sources. The sources $s$ and their twisted version $z$ have
# the same distribution. Only the colour, which no algorithm sees, shows that $z$ mixes them.
# ```
#
# The twisted points are uniform on the square, and so have independent coordinates, exactly when
# the map preserves area. The check is therefore that the determinant of its Jacobian is one.


# %% tags=["hide-input"]
def area_error(transform):
    slopes = vmap(jacrev(transform))(uniform(200, 2, low=0.02, high=0.98))
    return (slopes.det() - 1).abs().max()


check_claim(
    "independence-is-not-enough",
    place="J section 2.3",
    statement="Independence alone does not identify nonlinearly mixed sources.",
    verdict=Verdict.HOLDS,
    error=area_error(twist),
    tolerance=1e-10,
    control="an angle that varies along each circle",
    control_error=area_error(lambda s: twist(s, angle=lambda normal: normal[0])),
)

# %% [markdown]
# ## Independence under many conditions
#
# The twist was tailored to one density. Had the cloud been shifted or stretched, the same twist
# would have left its coordinates dependent. So let the density of the sources change with $u$,
# while they stay independent at each value of $u$:
#
# $$
# \log p(s \mid u) = \sum_i q_i(s_i, u) - \log Z(u).
# $$ (conditional-sources)
#
# We call $q_i$ the **exponent** of source $i$. It is that source's log density, apart from a
# normaliser, and $Z$ collects the normalisers. An impostor like the twist now has to keep *every*
# one of these densities factorised.
#
# We ask that of the encoder through the form of the critic. Let the features be $z = h_x(x)$, as
# many as the sources, and $z_u = h_u(u)$. Give the critic one term $\psi_i$ for each feature of
# $x$, besides the side terms $a$ and $b$ of {eq}`encoded-critic`:
#
# $$
# r(x, u) = \sum_i \psi_i(z_i, z_u) + a(z) + b(z_u).
# $$ (componentwise-critic)
#
# The true sources can fit this form. The log ratio is $\log p(x \mid u) - \log p(x)$. Changing
# variables from $s$ to $x$ multiplies both densities by the same Jacobian determinant, which
# cancels and leaves
#
# $$
# L = \sum_i q_i(s_i, u) - \log p(s) - \log Z(u).
# $$
#
# Can any other features fit it? That depends on how richly $u$ changes the exponents. Write $q_i'$
# and $q_i''$ for the slope and the curvature of $q_i$ in $s_i$, and collect them in one vector:
#
# $$
# w(s, u) = (q_1', \dots, q_{D_x}', q_1'', \dots, q_{D_x}'').
# $$
#
# Its derivative $\nabla_u w$ is a matrix with $2 D_x$ rows and $D_u$ columns. If the rank is
# $2 D_x$, then by nudging $u$ we can change any one slope or curvature and leave all the others
# alone. That takes $D_u \ge 2 D_x$.
#
# ```{prf:proposition} Recovery from two directions per source, J Proposition 2
# :label: prop-recovery
#
# Let the sources follow {eq}`conditional-sources`, and let the critic {eq}`componentwise-critic`
# equal $L$, with all functions smooth and with $f$ and $h_x$ smoothly invertible. If at some $u$
# the matrix $\nabla_u w(s, u)$ has rank $2 D_x$ for every $s$, then the encoder is elementwise.
# ```
#
# **Proof sketch.** Write the sources as a function of the features, $s = v(z)$. Differentiate
# $r = L$ in $u$, which removes $a$ and $\log p(s)$. Then differentiate in two different features
# $z_j$ and $z_k$. That removes all the rest of the critic, since no term holds both. By the chain
# rule, what remains of $L$ is
#
# $$
# \sum_i \frac{\partial^2 v_i}{\partial z_j \partial z_k}\, \nabla_u q_i'
# + \sum_i \frac{\partial v_i}{\partial z_j} \frac{\partial v_i}{\partial z_k}\, \nabla_u q_i'' = 0.
# $$ (mixing-equation)
#
# This is a combination of the $2 D_x$ rows of $\nabla_u w$. If they are linearly independent, every
# coefficient is zero. The coefficients of the second sum then say that no source depends on two
# features. Since $v$ is invertible, each source has a feature of its own. ∎
#
# ### Trying to cheat
#
# To test this without trusting the algebra, we try to cheat. Deform the sources a little, to
# $s + t\,\xi(s)$, where $t$ is small and $\xi$ is any cubic polynomial that mixes them. The critic
# can follow only if the part of $L$ that varies with $u$ stays a sum with one term for each
# coordinate. Call such a deformation **free**.
#
# To first order in $t$, being free is a linear condition on the coefficients of $\xi$. The function
# `free_deformations` sets it up by automatic differentiation, at random values of $s$ and $u$, and
# counts the independent solutions. A count of zero is local evidence for the proposition, and any
# other count points to a way to cheat.
#
# We try three Gaussian sources. In one model $u$ sets both the mean and the width of each, and in
# the other only the mean. The function `local_variability` computes $\nabla_u w$.

# %%
D = 3
points, conditions = uniform(24, D), uniform(10, 2 * D)  # values of s, and of u


def mean_and_width(s, u):
    return u[:D] * s - u[D:].exp() * s**2 / 2


def mean_only(s, u):
    return u[:D] * s - s**2 / 2


free = {}
for q in (mean_and_width, mean_only):
    free[q] = free_deformations(q, points, conditions)
    directions = rank(local_variability(q, points[0], conditions[0]))
    print(f"{q.__name__:>14}: rank {directions} of {2 * D}, and {free[q]} free deformations")

# %% tags=["hide-input"]
check_claim(
    "recovery-from-rank",
    place="J Proposition 2",
    statement="If the auxiliary variable can move the slope and the curvature of every source's "
    "log density independently, an encoder that fits the log ratio recovers the sources.",
    verdict=Verdict.HOLDS,
    finding="Checked to first order, on cubic deformations of three sources.",
    error=free[mean_and_width],
    tolerance=0,
    control="Gaussian sources of which only the mean moves",
    control_error=free[mean_only],
)

# %% [markdown]
# When only the means move, $u$ meets the sources only in $\sum_i u_i s_i$. Add any function of
# $s_2$ to $s_1$, and that is still a sum of terms with one source each. So a moving mean is not
# enough to identify Gaussian sources.
#
# ### Which densities have the rank?
#
# Both models are **exponential families**. Each exponent is a weighted sum of $N$ fixed functions
# $\phi_{ik}$ of the source, called its **statistics**, and $u$ sets only the weights
# $\lambda_{ik}$:
#
# $$
# q_i(s_i, u) = \sum_{k=1}^N \lambda_{ik}(u)\,\phi_{ik}(s_i).
# $$ (ica-exponential-family)
#
# A term whose weight never changes has no effect on $\nabla_u w$, so we do not count it. With a
# moving mean, that leaves the one statistic $s_i$. A moving width adds $s_i^2$.
#
# The two rows of $\nabla_u w$ that belong to source $i$ are combinations of the $N$ gradients
# $\nabla \lambda_{ik}$, so each source adds at most $\min(N, 2)$ to the rank. One statistic for
# each source is never enough, however long $u$ is, and two can be. We confirm the count on random
# families.


# %% tags=["hide-input"]
def family_rank(n_statistics):
    weights, frequencies = uniform(n_statistics, D, 12), 1 + uniform(n_statistics, D, low=0)

    def q(s, u):
        return ((weights @ u).tanh() * (frequencies * s).sin()).sum(0) - s**2

    return rank(local_variability(q, points[0], uniform(12)))


ranks = {N: family_rank(N) for N in (1, 2, 3)}

check_claim(
    "exponential-family-rank",
    place="J Appendix C",
    statement=r"In an exponential family, the rank of $\nabla_u w$ is at most $D_x$ with one "
    "statistic for each source, and at most $2 D_x$ with more.",
    verdict=Verdict.HOLDS,
    finding="Both bounds are reached, the second already with two statistics.",
    error=max(abs(ranks[N] - min(N, 2) * D) for N in ranks),
    tolerance=0,
    control="the first bound applied to two statistics",
    control_error=ranks[2] - D,
)

# %% [markdown]
# ## Does a longer auxiliary variable help in practice?
#
# {prf:ref}`prop-recovery` suggests that the length of $u$ matters, and J tests that by training. It
# draws $u$ uniformly from the unit cube, and lets it move the centre of each source:
#
# $$
# q_i(s_i, u) = -\log\cosh(s_i - \beta_i \cdot u),
# $$ (log-cosh-sources)
#
# where each entry of the weight vector $\beta_i$ is uniform on $(-1, 1)$. We call these the **log
# cosh sources**. Their density is a Laplace density with its peak rounded off. A random network
# mixes them, and an encoder with the same number of layers, or **depth**, is trained to undo it.
# This is repeated for several lengths $D_u$. J reports that recovery is poor while $u$ is shorter
# than the number of sources, and much better from there on.
#
# One thing needs care. The **signal** $\beta_i \cdot u$ is a sum of $D_u$ terms, and its variance
# averages $D_u / 36$. A longer $u$ is therefore also a *louder* one, and the experiment changes two
# things at once. We run it as J does, and again with each $\beta_i$ rescaled so that every length
# gives the same variance.
#
# ### A small version
#
# We begin with four sources, two layers and a short training by the Donsker-Varadhan objective. As
# in J, $h_u$ is linear, and each $\psi_i$ compares one feature of $x$ with one feature of $u$
# through a log cosh. {doc}`fitting-the-critic` explains that choice. To measure recovery we match
# features to sources one to one, on fresh samples, and average their absolute correlations. This is
# the **MCC** of {doc}`cocktail-party`, and 1 is perfect. The package's `AuxiliaryICA` does the
# training. In its arguments, the *context* is $z_u$, the features of $u$.


# %%
def recovery(n_auxiliary, signal_variance, repeat, n_sources=4):
    """The MCC after training, and that of the raw mixture."""
    mixing = random_mixing(n_sources, 2, random_state=[seed, repeat])
    sources, u = auxiliary_sources(
        n_samples + 5000, n_sources, n_auxiliary, signal_variance=signal_variance,
        random_state=[seed, repeat, n_auxiliary],
    )  # fmt: skip
    x = mixing(sources)
    ica = AuxiliaryICA(
        objective="dv", n_layers=2, context="elementwise", critic="logcosh", n_context_layers=1,
        recipe=Recipe(n_steps, held_out=0), device=device, random_state=repeat, progress=False,
    )  # fmt: skip
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        ica.fit(x[:n_samples], u[:n_samples])  # some of these fits are meant to fail
    return mcc(sources[n_samples:], ica.transform(x[n_samples:])), mcc(sources, x)


# %% tolerance=0.15
lengths = [1, 2, 4, 8, 16]
signals = {"signal grows with u": None, "signal held fixed": lengths[-1] / 36}
scores = {}
print(f"{'length of u':>24}:", *(f"{n:4}" for n in lengths))
for name, signal in signals.items():
    runs = np.array([[recovery(n, signal, k) for k in range(n_repeats)] for n in lengths])
    scores[name], untrained = runs[..., 0], runs[..., 1].mean()
    print(f"{'MCC, ' + name:>24}:", *(f"{mean:.2f}" for mean in scores[name].mean(1)))

# %% tags=["remove-cell"] tolerance=0.15
figure, axis = plt.subplots(figsize=(5.5, 3.3))
for name, shift, style in zip(signals, [0.96, 1.04], ["o-", "s--"], strict=True):
    at = shift * np.array(lengths)
    fill = {"markerfacecolor": "white"} if signals[name] else {}
    axis.plot(at, scores[name], style[0], color=COLOURS["dv"], ms=3, alpha=0.5, **fill)
    axis.plot(at, scores[name].mean(1), style, color=COLOURS["dv"], label=name, **fill)
axis.axhline(untrained, color=COLOURS["baseline"], linewidth=1, label="raw mixture")
axis.axvline(4, color=COLOURS["baseline"], linestyle=":", linewidth=1)
axis.set(xscale="log", xlabel="length $D_u$ of $u$", ylabel="MCC", ylim=(0.3, 1.01))
axis.set_xticks(lengths, lengths)
axis.minorticks_off()
axis.legend(loc="lower right", frameon=True, edgecolor="white", framealpha=1)
glue_figure("recovery", figure)
growing, fixed = (each.mean(1) for each in scores.values())
glue_numbers(growing_short=growing[0], growing_long=growing[-1], untrained=untrained)
glue_numbers(fixed_short=fixed[0], fixed_long=fixed[-1], n_repeats=n_repeats)

# %% [markdown]
# ```{glue:figure} recovery
# :name: fig-recovery-by-dimension
# :width: 550px
# :alt: Recovery rises with the length of u, less steeply when its signal is held fixed
#
# A longer $u$ helps, and partly because it is louder. There are {glue:text}`n_repeats:d` runs at
# each length, and the lines join their means. The dotted line marks as many auxiliary numbers as
# sources.
# ```
#
# With J's weights, recovery climbs from {glue:text}`growing_short:.2f` to
# {glue:text}`growing_long:.2f`. With the signal held fixed it climbs from
# {glue:text}`fixed_short:.2f` to {glue:text}`fixed_long:.2f`, so the length matters in its own
# right. With a single auxiliary number, training gains little or nothing over the raw mixture,
# whose MCC is {glue:text}`untrained:.2f`.

# %% tags=["hide-input"] tolerance=0.15
assert fixed[:2].mean() > growing[:2].mean() + 0.02  # part of the effect is loudness

check_claim(
    "recovery-improves-with-dimension",
    place="J Figure 3",
    statement="Trained encoders recover the sources better when $u$ has more dimensions.",
    verdict=Verdict.HOLDS,
    finding="It holds at a fixed signal too, though less steeply. The error is 1 − MCC at the "
    "longest $u$.",
    error=1 - min(growing[-1], fixed[-1]),
    tolerance=0.14,
    control="$D_u = 1$, with the signal held fixed",
    control_error=1 - fixed[0],
)

# %% [markdown]
# ### At the paper's size
#
# J's Figure 3 plots the MCC against $D_u$ for five and for ten sources, with 100,000 samples, two
# objectives and several depths of mixing. That takes too long for a chapter, so we read it from the
# {doc}`recorded runs <../reference/experiments>` of `ratiolearn reproduce dimensionality`.
#
# The data are made as J's are, but we train with the defaults of `AuxiliaryICA`, which differ from
# J's method in several ways.
#
# - Each $\psi_i$ is the loudness critic of {doc}`cocktail-party`. It sees three features of $u$,
#   from an encoder $h_u$ of two layers.
# - Training starts from the result of linear ICA, and is far shorter than J's.
# - For the $\gamma$-cross entropy we hold $\gamma$ at 1, where J raises it from 0.1 to 3.
#
# We run five seeds for J's ten. We have J's text but not its curves, so the depths and lengths are
# our choice. The control holds each source's signal at the variance that $D_u = 10$ gives on
# average.

# %% tags=["hide-input"]
runs = recorded_runs("dimensionality", profile, results)
runs["is_long"] = runs["n_auxiliary"] >= runs["n_sources"]

# %% tags=["remove-cell"]
sizes, depths = (sorted(set(runs[name])) for name in ("n_sources", "n_layers"))
figure, axes = plt.subplots(
    len(sizes), len(depths), figsize=(TEXT_WIDTH, 4.8), sharex="row", sharey=True, squeeze=False
)
for (size, depth), panel in runs.groupby(["n_sources", "n_layers"]):
    axis = axes[sizes.index(size), depths.index(depth)]
    for (objective, is_fixed), line in panel.groupby(["objective", "fixed_signal"]):
        label = "signal held fixed" if is_fixed else LABELS[objective]
        style = {"color": COLOURS[objective], "ls": "--" if is_fixed else "-", "label": label}
        plot_runs(axis, line["n_auxiliary"], line["mcc"], **style)
    axis.axvline(size, color=COLOURS["baseline"], linestyle=":", linewidth=1)
    axis.set(title=f"$D_x$ = {size}, depth {depth}", xscale="log", xlabel="$D_u$")
    axis.set_xticks(ticks := sorted(set(panel["n_auxiliary"])), ticks)
    axis.minorticks_off()
for axis in axes[:, 0]:
    axis.set_ylabel("MCC")
axes[0, 0].legend(loc="lower left", fontsize=8)
glue_figure("dimension_recorded", figure)


def longer_is_better(claim, chosen, **remarks):
    """A case is one curve, on which the lengths from D_x up must lead the shorter by 0.05."""
    curves = chosen.groupby(["objective", "n_sources", "n_layers"])
    gains = [c[c["is_long"]]["mcc"].mean() - c[~c["is_long"]]["mcc"].mean() for _, c in curves]
    short, long = (spread(chosen[chosen["is_long"] == side]["mcc"], 2) for side in (False, True))
    result = f"{short} below $D_x$, and {long} from $D_x$ up"
    cases = [gain > 0.05 for gain in gains if not np.isnan(gain)]
    return Comparison(claim, result, cases, **remarks)


as_printed, held = runs[~runs["fixed_signal"]], runs[runs["fixed_signal"]]
by_dv = as_printed.query("objective == 'dv' and n_layers > 1")
scatter = by_dv.groupby(["n_sources", "n_layers", "n_auxiliary"])["mcc"].std().dropna()
ends = np.array([curve.iloc[[0, -1]] for _, curve in scatter.groupby(level=[0, 1])]).reshape(-1, 2)
steadier = "–" if not len(ends) else "from {:.3f} to {:.3f}".format(*ends.mean(axis=0))
glue_comparisons(
    "dimension_claims",
    [
        longer_is_better(
            "J Figure 3: a nonlinear mixture is unmixed much better once $u$ has as many "
            "dimensions as there are sources",
            as_printed.query("n_layers > 1"),
        ),
        longer_is_better(
            "A long $u$ also helps when the strength of its signal is held fixed",
            held.query("n_layers > 1"),
            origin="ours",
        ),
        longer_is_better(
            "J Figure 3: a short $u$ gives poor recovery at every depth, which may include a "
            "linear mixture",
            as_printed.query("n_layers == 1"),
            origin="inferred",
            obstacle="J's text does not say whether it ran one layer, and our fits start from "
            "linear ICA, which needs no $u$.",
        ),
        Comparison(
            "J Figure 3: with a longer $u$, Donsker-Varadhan varies less from run to run",
            f"Its standard deviation over seeds goes {steadier}, from the shortest $u$ to the "
            "longest. It can be larger in between.",
            [long < short for short, long in ends],
        ),
    ],
)

# %% [markdown]
# ```{glue:figure} dimension_recorded
# :name: fig-dimension-recorded
# :alt: Recovery against the length of u, for two numbers of sources and three depths
#
# A nonlinear mixture needs a long $u$, and a linear one (depth 1) does not. Each dot is a run, and
# the dotted line marks $D_u = D_x$. Solid lines use J's weights, and dashed ones hold the signal
# fixed.
# ```
#
# With two or more layers the trend is J's, under both objectives, and it survives the control. It
# is a slope and not a step: nothing sudden happens at $D_u = D_x$.
#
# With one layer, one auxiliary number is enough. A linear mixture of non-Gaussian sources is
# identifiable with no $u$ at all, and our start from linear ICA exploits that. The dashed lines dip
# a little at $D_u = 1$, perhaps because the control then gives every source a weight of the same
# size, so that $u$ tells them apart only faintly.
#
# The table sets these runs beside what J says of its figure. A result is a mean MCC, ± its standard
# deviation over runs. A verdict counts the curves on which the claim held. For the first three
# rows, that means that the lengths from $D_x$ up lead the shorter ones by more than 0.05.
#
# ```{glue:md} dimension_claims
# :format: myst
# ```
#
# One thing in both figures is a puzzle. Most of the climb is over by $D_u = D_x$, which is half of
# what {prf:ref}`prop-recovery` asks. Indeed the proposition never applies to these sources, as
# Exercise 2 shows. Its condition is sufficient and not necessary.
#
# <span id="claim-staying-diagonal"></span><span id="claim-full-rank-factors"></span>
# <span id="claim-pairwise-recovery-as-stated"></span><span id="claim-one-statistic-fails"></span>
# <span id="claim-pairwise-recovery-repaired"></span><span id="thm-pairwise-recovery"></span>
# <span id="claim-gaussian-autoregression"></span><span id="lem-staying-diagonal"></span>
# <span id="claim-dimension-is-not-necessary"></span><span id="lem-full-rank-factors"></span>
# <span id="fig-pairwise-counterexample"></span><span id="prop-one-auxiliary"></span>
# The results on an auxiliary variable as long as the sources, and on a single auxiliary number, are
# in {doc}`short-auxiliary`.
#
# ## Summary
#
# - Independence does not identify nonlinearly mixed sources, because many maps preserve one
#   density.
# - Independence at every value of an auxiliary variable can. It is enough that $u$ can move the
#   slope and the curvature of each source's log density independently, and that the critic has one
#   term for each feature.
# - Gaussian sources whose means alone move are not identifiable, however long $u$ is.
# - In practice, give $u$ at least as many dimensions as there are sources. That is J's advice, and
#   it holds even when a longer $u$ is no louder.
#
# ## Exercises
#
# **Exercise 1.** Three Gaussian sources with a moving mean had some free cubic deformations. List
# them, and predict the count for four sources and quadratic deformations.
#
# ```{dropdown} Solution
# The change in the log density that varies with $u$ is $\sum_i u_i\, \xi_i(s)$, so each $\xi_i$
# must be a sum of functions of one source. Leaving out the elementwise ones, we may add to any of
# $D_x$ sources any power, up to the degree, of any of the $D_x - 1$ others. That is
# $3 \cdot 2 \cdot 3 = 18$ for the cubics, and $4 \cdot 3 \cdot 2 = 24$ here.
# ```
#
# **Exercise 2.** Show that for the log cosh sources {eq}`log-cosh-sources`, the rank of
# $\nabla_u w$ is at most $D_x$, however long $u$ is.
#
# ```{dropdown} Solution
# Both $q_i'$ and $q_i''$ depend on $u$ only through the number $\beta_i \cdot u$, so both their
# gradients are multiples of $\beta_i$. Each source adds at most one to the rank.
# ```
#
# The folded cell confirms both solutions.

# %% tags=["hide-cell"]
assert free_deformations(lambda s, u: u * s - s**2 / 2, uniform(20, 4), uniform(8, 4), 2) == 24

beta = uniform(D, 12)
assert rank(local_variability(lambda s, u: -(s - beta @ u).cosh().log(), points[0], beta[0])) == D

# %% [markdown]
# **Exercise 3 (code).** The twist of {numref}`fig-twist` should fail as soon as the density moves.
# Work in the plane of the two standard normal variables, and give them a mean $u$. The twist
# preserves area, so the log density of the twisted point $z$ is that of the point that it came
# from. Two coordinates are independent exactly when their log density has no cross derivative
# $\partial^2 / \partial z_1 \partial z_2$. Compute that derivative by autograd, at $u = 0$ and at
# $u = (1, 0)$.


# %% tags=["hide-cell", "solution"]
def log_density(z, u):
    angle = -1.5 * z.norm()  # turning back, on the same circle
    s = angle.cos() * z + angle.sin() * torch.stack([-z[1], z[0]])
    return -(s - u).square().sum() / 2


def largest_cross_derivative(u):
    hessians = vmap(jacrev(grad(log_density)), in_dims=(0, None))(uniform(50, 2), u)
    return hessians[:, 0, 1].abs().max()


still, moved = (largest_cross_derivative(points.new_tensor(u)) for u in ([0, 0], [1, 0]))
print(f"largest cross derivative: {still:.2f} at u = 0, and {moved:.2f} once the mean moves")
assert still < 1e-10 < 0.5 < moved

# %% [markdown]
# ## Notes on the papers
#
# Our critic {eq}`componentwise-critic` is J eq 11, the exponential family is its eq 12, and the log
# cosh sources are its eq 43. The rank condition of {prf:ref}`prop-recovery` is its assumption B4.
#
# **What each term of the critic must see.** In our copy, J eq 15 restates the critic with only the
# $i$th feature of $u$ in $\psi_i$. That makes it identical to the eq 16 that it is contrasted with,
# so the extra subscript is surely a slip. It would matter. By the argument of Exercise 2, a term
# that sees $u$ through one number adds only one to the rank, so such a critic cannot match a
# density of rank $2 D_x$.

# %% tags=["hide-input"]
feature_slopes, read_outs = 1 + uniform(4, D, low=0), uniform(4, D, 12)
one_read_out_each = uniform(4, D, 1) * read_outs[0]


def missing_rank(read_outs):
    def psi(z, h_u):
        return (feature_slopes * z + read_outs @ h_u).sin().sum(0)

    return 2 * D - rank(local_variability(psi, points[0], uniform(12)))


check_claim(
    "critic-sees-all-contexts",
    place="J eq 15",
    statement="In the critic for Proposition 2, each term sees one feature of $x$ and one of $u$.",
    verdict=Verdict.SLIP,
    finding="Each term must see all the features of $u$, as in eq 11. The error is how far the "
    "rank falls short of $2 D_x$.",
    error=missing_rank(read_outs),
    tolerance=0,
    control="one feature of $u$ for each term, as printed",
    control_error=missing_rank(one_read_out_each),
)
