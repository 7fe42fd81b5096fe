# %% [markdown]
# # What the critic must be able to say
#
# The theorems of {doc}`ica-dimensionality` and {doc}`short-auxiliary` assume a critic that equals
# the log ratio $L$. A practical critic, like the one that we built in {doc}`from-scratch`, has a
# few numbers for each source, and can only come close. What must it get right for the sources to
# come back? In this chapter you will see
#
# - how to design a critic by looking at the log ratio of one source;
# - that a critic of the right shape leads the encoder to the sources, and that one of the wrong
#   shape does not;
# - how to measure recovery;
# - that with an inexact critic and few samples, the choice of objective begins to matter.
#
# The models are those of section 5.1 of {cite:t}`sasaki2022representation`, which we call J. The
# symbols are collected in {doc}`../notation`.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # for the trained encoders
n_pairs = 6_000
n_steps = 2_000
n_repeats = 20

# %% tags=["hide-input"]
import itertools
import math
import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning

from ratiolearn import TemporalICA
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, LABELS, TEXT_WIDTH, use_book_style
from ratiolearn.book.theory import JointTable, Verdict, check_claim, minimise
from ratiolearn.book.theory.critic_fits import best_elementwise_logits
from ratiolearn.book.theory.quadrature import even_nodes, normal_weights
from ratiolearn.datasets import autoregressive_sources, random_mixing
from ratiolearn.metrics import mcc
from ratiolearn.ratios.critics import ElementwiseCritic
from ratiolearn.ratios.encoders import MaxoutEncoder
from ratiolearn.ratios.models import RatioModel
from ratiolearn.ratios.objectives import donsker_varadhan, gamma_cross_entropy, logistic
from ratiolearn.training import Recipe

use_book_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## The log ratio of one source
#
# Take a time series in which each value $s$ is a fraction $\rho$ of the previous value $u$, plus
# noise with a Laplace distribution:
#
# $$
# p(s \mid u) \propto \exp\left( -\frac{\sqrt2\, |s - \rho u|}{1 - \rho^2} \right).
# $$ (laplace-transition)
#
# We call it the **Laplace autoregression**. The constants give its noise a standard deviation of
# $1 - \rho^2$. With several independent sources, the log ratio is a sum with one term for each, so
# one source is enough to design a critic.
#
# To have exact answers, we put $s$ on a grid and run the series until its distribution settles.
# That gives the table of a value and its predecessor.

# %%
rho = 0.7
nodes = even_nodes(step=0.05, reach=5)


def stationary_pairs(noise_sd):
    transition = (-math.sqrt(2) * (nodes[:, None] - rho * nodes).abs() / noise_sd).softmax(0)
    settled = torch.linalg.matrix_power(transition, 128)[:, len(nodes) // 2]
    return JointTable(transition * settled)


laplace = stationary_pairs(noise_sd=1 - rho**2)

# %% [markdown]
# ## A ridge, not a valley
#
# The log ratio of this source is $\log p(s \mid u) - \log p(s)$. The first term is shaped like a
# tent, whose **ridge** runs along the line $s = \rho u$: a pair is more likely to be true if the
# past predicts the present. The second term is a bowl: a good prediction counts for more when $s$
# is rare, because it is then less likely to be luck.
#
# Put the features $z_i$ of the present in place of $s$, and the features $z_{u,i}$ of the past in
# place of $u$. Model the bowl by a parabola, and we have the **ridge critic**:
#
# $$
# \begin{aligned}
# r = c + \sum_i \Big[ &-\lvert \alpha_i z_i + \alpha'_i z_{u,i} + \mu_i \rvert \\
# &+ (\bar\alpha_i z_i + \bar\mu_i)^2 \Big].
# \end{aligned}
# $$ (ridge-critic)
#
# The five Greek coefficients of each feature are learned, and so is the offset $c$. The package's
# estimators use this critic when given `critic="absolute"`, after the absolute value in it. The
# critic {eq}`scratch-critic` has the same ridge and bowl, drawn with logarithms.
#
# Does the shape matter, or would any five coefficients do? For contrast, turn the critic upside
# down, and call $-r$ the **valley critic**. It has just as many coefficients. But they sit inside
# the absolute value and the square, so no choice of them can turn it back.
#
# ```{prf:proposition} The sign of the critic
# :label: prop-critic-sign
#
# Take the true source as the feature $z$, and its previous value as $z_u$. Then the valley critic
# equals the log ratio of {eq}`laplace-transition` for no value of its coefficients.
# ```
#
# **Proof sketch.** Fix $s$ and vary $u$. The log ratio is concave, with a peak at $u = s / \rho$.
# The valley critic is the absolute value of a linear function, plus a constant. That is convex, and
# has no peak. ∎
#
# The ridge critic is not exact either, because $-\log p(s)$ is not a parabola. So the question is
# one of degree. A critic that only guesses, with $r = 0$, has a logistic objective of $2 \log 2$.
# Call the amount by which a critic does better its **gain**. No critic gains more than $L$ does. We
# fit each shape to the whole table with `best_elementwise_logits`, and ask what share of that
# largest gain it earns. The option that turns the ridge into a valley is called `printed_sign`, for
# a reason that the closing notes give.


# %% tolerance=0.02
def gain(table, critic):
    return 2 * math.log(2) - table.loss(logistic, critic).item()


def fit_both_shapes(table, s, u, smooth=False):
    fits, shares = {}, {}
    for shape in ("ridge", "valley"):
        fits[shape] = best_elementwise_logits(
            partial(table.loss, logistic), s[:, None, None], u[:, None],
            smooth=smooth, printed_sign=shape == "valley",
        )  # fmt: skip
        shares[shape] = gain(table, fits[shape]) / gain(table, table.log_ratio)
        print(f"{shape:>6} critic: {shares[shape]:.2f} of the largest gain")
    return fits, shares


fits, shares = fit_both_shapes(laplace, nodes, nodes)

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 2.7), sharex=True, sharey=True)
panels = {
    "log ratio": laplace.log_ratio,
    "best ridge critic": fits["ridge"],
    "best valley critic": fits["valley"],
}
for axis, (title, values) in zip(axes, panels.items(), strict=True):
    image = axis.pcolormesh(nodes, nodes, values, cmap="RdBu_r", vmin=-4, vmax=4)
    axis.set(title=title, xlabel="previous value $u$", xlim=(-2, 2), ylim=(-2, 2), aspect="equal")
axes[0].set_ylabel("source $s$")
figure.colorbar(image, label="logit", extend="both", shrink=0.9)
glue_figure("ridge", figure)

# %% [markdown]
# ```{glue:figure} ridge
# :name: fig-ridge
# :alt: The log ratio and the ridge critic share a diagonal ridge; the valley critic has none
#
# Five coefficients can draw the log ratio, if the shape is right. The valley critic does what it
# can by laying its valley along the other diagonal.
# ```
#
# The same reasoning gives a critic for other sources. For the log cosh sources
# {eq}`log-cosh-sources`, the ridge is rounded, so we replace the absolute value by $\log\cosh$.
# This is `critic="logcosh"`, with which we trained the encoders of {doc}`ica-dimensionality`. In
# the table below, a normal variable stands for the centre $\beta \cdot u$ of the source.

# %% tolerance=0.02
values, centres = even_nodes(step=0.2, reach=12), even_nodes(step=0.15, reach=3)
given_centre = (-(values[:, None] - centres).cosh().log()).softmax(0)
smooth_table = JointTable(given_centre * normal_weights(centres, sd=0.75))
_, smooth_shares = fit_both_shapes(smooth_table, values, centres, smooth=True)

# %% [markdown]
# ## Does the critic prefer the true sources?
#
# We shall throw the critic away after training, so a poor fit would be forgivable if it still
# pointed the encoder the right way. Let us see where each shape points. Take two sources, rotate
# them by a known angle, and fit the critic to the rotated pair. At 0 degrees the features are the
# sources, and at 45 they are even mixtures. An encoder learns by climbing the curve of gain against
# angle, so that curve had better peak at 0.

# %% tolerance=0.01
series = torch.from_numpy(autoregressive_sources(n_pairs + 1, 2, random_state=rng).values)
shuffle = rng.permutation(n_pairs)


def rotated_gain(degrees, shape):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    z = series @ series.new_tensor([[cos, -sin], [sin, cos]])
    partners = torch.stack([z[:-1], z[:-1][shuffle]])  # the true past, and a shuffled one
    logits = best_elementwise_logits(
        lambda r: logistic(*r), z[1:], partners, printed_sign=shape == "valley"
    )
    return 2 * math.log(2) - logistic(*logits).item()


angles = [-45, -20, 0, 20, 45]
gains = {shape: np.array([rotated_gain(angle, shape) for angle in angles]) for shape in fits}
for shape, curve in gains.items():
    print(f"{shape:>6} critic's gain at each angle:", *(f"{value:.3f}" for value in curve))

# %% tags=["remove-cell"] tolerance=0.01
figure, axis = plt.subplots(figsize=(5.5, 3))
for shape, colour, style in [("ridge", "logistic", "o-"), ("valley", "baseline", "s--")]:
    change = gains[shape] - gains[shape][2]
    axis.plot(angles, change, style, color=COLOURS[colour], label=f"{shape} critic")
axis.set(xlabel="rotation of the sources (degrees)", ylabel="change in gain (nats)")
axis.set_xticks(angles)
axis.legend(loc="lower center")
glue_figure("rotation", figure)
preference = {shape: curve[2] - curve[[0, -1]].mean() for shape, curve in gains.items()}
glue_numbers(ridge_preference=preference["ridge"], valley_preference=preference["valley"])

# %% [markdown]
# ```{glue:figure} rotation
# :name: fig-critic-rotation
# :width: 550px
# :alt: The gain of the ridge critic peaks at zero rotation; that of the valley critic does not
#
# Only the ridge critic gives the encoder a reason to unmix. Its gain on the sources exceeds its
# gain on their even mixtures by {glue:text}`ridge_preference:.3f` nats. For the valley critic that
# difference is {glue:text}`valley_preference:.3f`.
# ```
#
# Why does the ridge prefer the sources? Laplace noise has a sharp peak, so most true pairs lie very
# close to the ridge. A rotated feature adds two such noises. Their sum has the same variance but is
# closer to a Gaussian, with a blunter peak, and its true pairs stand out less. Our two sources have
# the same $\rho$, so with Gaussian noise the curve would be flat ({doc}`short-auxiliary`).
#
# Sampling error alone could give the curve a slight peak, so the check asks for a clear one.

# %% tags=["hide-input"] tolerance=0.01
check_claim(
    "critic-prefers-sources",
    place="J eq 42, for unmixing",
    statement="A critic made of an absolute value and a square for each feature leads the encoder "
    "to the sources.",
    verdict=Verdict.HOLDS,
    finding="It does if the absolute value forms a ridge. We require its gain to be at least 0.025 "
    "nats higher on the sources than on their even mixtures. The error is zero if it is, and "
    "otherwise the amount that is missing.",
    error=np.max([0, 0.025 - preference["ridge"]]),
    tolerance=0,
    control="the valley critic",
    control_error=0.025 - preference["valley"],
)

# %% [markdown]
# ## Measuring recovery
#
# In a simulation we know the sources, and can ask how close the features have come. Their order,
# sign and scale are arbitrary, so the measure must ignore all three. A correlation ignores the
# scale, and its absolute value ignores the sign. For the order, pair the features with the sources
# one to one, in the way that makes the mean of the absolute correlations largest. That largest mean
# is the **MCC**, which we have been using since {doc}`cocktail-party`.
#
# With three sources we can try every pairing. The package's `mcc` finds the best one without
# listing them all.


# %%
def best_pairing(sources, features, measure=np.corrcoef):
    table = np.abs(measure(sources.T, features.T)[:3, 3:])
    return max(table[range(3), order].mean() for order in itertools.permutations(range(3)))


sources = autoregressive_sources(5000, 3, random_state=rng).values
cases = {
    "the sources": sources,
    "reordered, flipped and scaled": -10 * sources[:, ::-1],
    "a mixture": sources[:, ::-1] + 0.5 * sources @ rng.standard_normal((3, 3)),
}
for name, features in cases.items():
    by_hand = best_pairing(sources, features)
    print(f"{name:>29}: {by_hand:.2f} by hand, {mcc(sources, features):.2f} by mcc")

# %% [markdown]
# Notice that a mixture is far from zero, because we chose its best pairing. So always compare an
# MCC with that of the raw mixture, and compute it on samples that were not used for training.
#
# The MCC also asks for more than the theorems promise, since they allow any invertible function of
# each source (Exercise 1). It suits the ridge critic, whose ridge is a straight line and so pushes
# the features to be linear in the sources.
#
# ## Which objective needs fewer samples?
#
# With unlimited data and an exact critic, all the objectives of {doc}`density-ratios` agree. We now
# have neither. J trains the ridge critic on mixtures of Laplace autoregressions, and reports that
# Donsker-Varadhan recovers the sources better than logistic regression when samples are few. Its
# suggested reason is that Donsker-Varadhan is maximum likelihood, by {eq}`dv-identity`, which may
# make better use of a model that cannot be exact. We try a small version, with five sources under
# two layers of mixing.
#
# A fair contest needs some care. With few samples an encoder overfits, so we add an $\ell_2$
# penalty, a multiple of the sum of its squared weights. But the two objectives have different
# scales, so the same penalty is not the same burden for both. Each therefore gets the same data,
# starting point and number of steps, and its own choice among three penalties.
#
# That choice must not use the true sources. We make it by the estimator's `score` method, which
# says how often a fresh true pair gets a higher logit than a shuffled one.


# %% tolerance=0.025
def contest(n_samples, objective, repeat):
    """The test MCC of five sources under two layers of mixing, at the best of three penalties."""
    sources = autoregressive_sources(12_000, 5, random_state=[seed, repeat]).values
    x = random_mixing(5, 2, random_state=[seed, repeat, 1])(sources)
    training, validation, test = x[:n_samples], x[5000:7000], x[7000:]
    models = [
        TemporalICA(
            objective=objective, n_layers=2, critic="absolute", device=device, progress=False,
            recipe=Recipe(n_steps, l2=l2, held_out=0), random_state=repeat,
        ).fit(training)
        for l2 in (1e-4, 1e-3, 1e-2)
    ]  # fmt: skip
    chosen = max(models, key=lambda model: model.score(validation))
    return mcc(sources[7000:], chosen.transform(test))


sizes, recovery = [300, 600, 4000], {}
with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
    for name in ("logistic", "dv"):
        recovery[name] = np.array([[contest(T, name, k) for k in range(n_repeats)] for T in sizes])
        print(
            f"{LABELS[name]:>16}, mean MCC at each size:",
            *(f"{mean:.3f}" for mean in recovery[name].mean(1)),
        )
        assert recovery[name][-1].mean() > max(0.85, recovery[name][0].mean() + 0.05)
lead = recovery["dv"] - recovery["logistic"]

# %% tags=["remove-cell"] tolerance=0.025
figure, axis = plt.subplots(figsize=(5.5, 3.4))
for k, size in enumerate(sizes):
    paired = [1 - runs[k] for runs in recovery.values()]
    axis.plot([size / 1.12, size * 1.12], paired, color=COLOURS["baseline"], linewidth=0.5)
for (name, runs), shift in zip(recovery.items(), [1 / 1.12, 1.12], strict=True):
    at = np.repeat(shift * np.array(sizes), n_repeats)
    axis.loglog(at, 1 - runs.ravel(), "o", ms=3.5, color=COLOURS[name], label=LABELS[name])
axis.set(xlabel="training samples $T$", ylabel="1 − MCC (lower is better)")
axis.set_xticks(sizes, sizes)
axis.set_xticks([], minor=True)
axis.legend()
glue_figure("contest", figure)
few_lead, many_lead = np.median(lead[:2]), np.median(lead[2])
glue_numbers(few_lead=few_lead, many_lead=many_lead, n_repeats=n_repeats)
glue_numbers(few=sizes[0], middle=sizes[1], many=sizes[2], few_spread=lead[:2].std(ddof=1))

# %% [markdown]
# ```{glue:figure} contest
# :name: fig-sample-efficiency
# :width: 550px
# :alt: The error of both objectives falls with sample size; Donsker-Varadhan's is mostly lower
#
# Donsker-Varadhan is usually ahead, though more data helps far more than the choice of objective.
# Each line joins two fits to one of {glue:text}`n_repeats:d` data sets.
# ```
#
# With {glue:text}`few:,d` or {glue:text}`middle:,d` samples the median lead of Donsker-Varadhan in
# MCC is {glue:text}`few_lead:.3f`. It varies between data sets with a standard deviation of
# {glue:text}`few_spread:.3f`, so a single run can go either way. With {glue:text}`many:,d` samples
# both objectives solve the problem, and the lead is {glue:text}`many_lead:.3f`.

# %% tags=["hide-input"] tolerance=0.003
check_claim(
    "dv-sample-efficiency",
    place="J sections 4.2 and 5.1.1",
    statement="With few samples, Donsker-Varadhan tends to recover sources better than logistic "
    "regression.",
    verdict=Verdict.HOLDS,
    finding="It has a modest lead, for five sources and two layers. We require a median lead of at "
    "least 0.01 in MCC. The error is zero if it has one, and otherwise the amount that is missing.",
    error=max(0.01 - np.median(lead[:2]), 0),
    tolerance=0,
    control="many samples",
    control_error=0.01 - np.median(lead[2]),
)

# %% [markdown]
# This is a finding about one approximate critic and one way of training, not a law. With a critic
# that can be exact, {doc}`gamma-robustness` has a model in which logistic regression is the more
# precise. {doc}`temporal-experiments` repeats the contest at the sizes of J.
#
# ## Summary
#
# - Design a critic from the log ratio of one source. For a time series that is a ridge, where the
#   past predicts the present, plus a bowl that rewards rare values.
# - The critic need not be exact, but it must have that shape. Only then does it earn more on the
#   sources than on their mixtures, which is what trains the encoder.
# - Measure recovery by the MCC on fresh samples, beside that of the raw mixture.
# - On small clean samples Donsker-Varadhan has a modest lead over logistic regression, when each
#   has a penalty tuned for it.
#
# ## Exercises
#
# **Exercise 1.** An encoder returns $s^3$ for a standard normal source $s$. Is that a success in
# the sense of {prf:ref}`prop-recovery`? What is its MCC?
#
# ```{dropdown} Solution
# It is an invertible function of one source, so nothing is mixed. But its correlation with $s$ is
# $\E s^4 / \sqrt{\E s^6} = 3 / \sqrt{15}$. An MCC below one can mean a bent feature as well as a
# mixed one. The MCC of the ranks tells the two apart.
# ```
#
# **Exercise 2.** We compared the two shapes by the logistic objective. Show that for the Laplace
# autoregression, with unlimited data, the Donsker-Varadhan objective of the ridge critic is
# infinite unless $\bar\alpha = 0$. Why does training work all the same?
#
# ```{dropdown} Solution
# The objective holds $\E_- e^r$. For large $s$ the critic grows like $\bar\alpha^2 s^2$, while
# $\log p(s)$ falls only linearly, so the integral diverges. A sample has a largest $s$, and its
# objective is finite. But the fitted $\bar\alpha$ then answers to the most extreme points, whereas
# a shuffled pair's logistic loss grows only linearly in $r$.
# ```
#
# The folded cell confirms both solutions.

# %% tags=["hide-cell"]
normal = rng.standard_normal((1_000_000, 1))
assert abs(mcc(normal, normal**3) - 3 / math.sqrt(15)) < 0.01


def log_partition(reach):
    """log E e^r at u = 0, for a Laplace s cut off at the reach."""
    s = even_nodes(0.1, reach)
    return ((-2 * s.abs()).log_softmax(0) - s.abs() + (0.3 * s) ** 2).logsumexp(0)


assert log_partition(10) < 0 < 100 < log_partition(100) < log_partition(200) / 4

# %% [markdown]
# **Exercise 3 (code).** Write the ridge critic of one source yourself, as a function of its five
# coefficients and the offset. Fit it to the table `laplace`, by minimising
# `laplace.loss(logistic, r)` with Adam. Then read an estimate of $\rho$ from the coefficients.

# %% tags=["hide-cell", "solution"] tolerance=0.02
theta = nodes.new_tensor([1, -0.2, 0, 0.3, 0, 0]).requires_grad_()


def ridge_critic(s, u):
    alpha, alpha_past, mu, alpha_bar, mu_bar, offset = theta
    return offset - (alpha * s + alpha_past * u + mu).abs() + (alpha_bar * s + mu_bar) ** 2


optimiser = torch.optim.Adam([theta], lr=0.05)
for _ in range(200):
    optimiser.zero_grad()
    laplace.loss(logistic, ridge_critic(nodes[:, None], nodes)).backward()
    optimiser.step()

slope = (-theta[1] / theta[0]).item()  # the ridge is the line on which the absolute value is zero
print(f"the ridge has slope {slope:.2f}, and ρ is {rho}")
assert abs(slope - rho) < 0.05

# %% [markdown]
# ## Notes on the papers
#
# ### The sign of the critic
#
# <span id="claim-smooth-critic-sign"></span>
# The papers print the valley critic. It is J eq 42, and it appears again in section G.2 of the
# supplement to {cite:t}`sasaki2020robust`, which we call S. The log cosh critic of J section 5.1.2
# has the same sign. That is why the package's option for a valley is named `printed_sign`.

# %% tags=["hide-input"] tolerance=0.02
check_claim(
    "critic-sign",
    place="J eq 42 and section 5.1.2, and S section G.2",
    statement="A sum of absolute values minus squares models the log ratio of the sources, and so "
    "does its smooth version with log cosh terms.",
    verdict=Verdict.CORRECTED,
    finding="Negate the sum, or keep it and swap the labels of the two classes, which may be what "
    "the authors did. The error is the share of the largest gain over guessing that the negated "
    "sum misses, in the worse of the two versions.",
    error=1 - np.min([shares["ridge"], smooth_shares["ridge"]]),
    tolerance=0.1,
    control="the printed sign, with the labels not swapped",
    control_error=1 - np.max([shares["valley"], smooth_shares["valley"]]),
)

# %% [markdown]
# The sign may be no more than a convention. The papers' encoders do recover the sources, and a
# program can do so with the valley critic. It has only to swap the labels, so that a high logit
# means *shuffled*. J section 4.1 does call the shuffled pairs class 1, although its equations go on
# to give true pairs the high logit.
#
# The logistic and $\gamma$ objectives treat the classes alike, so for them swapping the labels is
# the same as negating the critic. Donsker-Varadhan becomes a different objective, a bound on
# $\KL(p(x)p(u) \,\|\, p(x, u))$ and no longer on the mutual information. But what matters is the
# minimiser, and for all three that is now $-L$, up to a constant. And $-L$ is a valley.

# %% tags=["hide-input"]
table = JointTable.random(4, 3, rng)
start = torch.from_numpy(rng.standard_normal((4, 3)))
objectives = {
    "logistic": logistic,
    "gamma": partial(gamma_cross_entropy, gamma=1.0),
    "dv": donsker_varadhan,
}


def swapped(objective, r):
    return objective(r, r, positive_weights=table.product, negative_weights=table.joint)


def distance_from_minus_log_ratio(loss):
    """How far the minimiser is from −L plus a constant."""
    return (minimise(loss, start / 10) + table.log_ratio).std().item()


with_swap, without_swap = (
    [distance_from_minus_log_ratio(partial(loss, objective)) for objective in objectives.values()]
    for loss in (swapped, table.loss)
)

check_claim(
    "label-swap",
    place="J eq 42, with eq 5, 22 and 23",
    statement="One critic serves the logistic, γ and Donsker-Varadhan objectives.",
    verdict=Verdict.HOLDS,
    finding="With the labels swapped, all three are minimised at minus the log ratio, up to a "
    "constant, and so all three suit the printed sign.",
    error=np.max(with_swap),
    tolerance=1e-9,
    control="the labels not swapped",
    control_error=np.min(without_swap),
)

# %% [markdown]
# Training bears this out. We mix four sources evenly, and train a linear encoder with the valley
# critic and swapped labels.

# %% tags=["hide-input"] tolerance=0.02
hidden = autoregressive_sources(20_000, 4, random_state=[seed, 1]).values
rotation = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]) / 2
rotated = torch.from_numpy(hidden @ rotation / hidden.std()).float()


def train_valley_critic(objective, swap):
    draws = np.random.default_rng(seed)
    model = RatioModel(MaxoutEncoder(4, 4, 1, 4, draws), ElementwiseCritic(4, printed_sign=True))
    model.encoder.start_from(np.eye(4))
    model.calibrate(rotated[1:], rotated[:-1, None])
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01)
    for rows in draws.integers(1, len(rotated), (1000, 256)):
        true, shuffled = model.logits(rotated[rows], rotated[rows - 1, None], n_negatives=1)
        optimiser.zero_grad()
        (objective(shuffled, true) if swap else objective(true, shuffled)).backward()
        optimiser.step()
    return mcc(hidden, model.encoder(rotated).detach())


for name, objective in objectives.items():
    reached = train_valley_critic(objective, swap=True)
    print(f"{LABELS[name]:>16}, labels swapped: MCC {reached:.2f}")
    assert reached > 0.92

# %% [markdown]
# Without the swap, nothing leads the encoder to the sources. Where it ends up is then a matter of
# chance, so your own figures may differ from these. The even mixture from which it starts has an
# MCC of one half.

# %% tags=["hide-input", "nbval-ignore-output"]
unswapped = {name: train_valley_critic(each, swap=False) for name, each in objectives.items()}
for name, reached in unswapped.items():
    print(f"{LABELS[name]:>16}, not swapped: MCC {reached:.2f}")
assert np.mean(list(unswapped.values())) < 0.85

# %% [markdown]
# ### The formula for the MCC
#
# J section 5.1.1 calls the MCC the mean absolute correlation. Its formula subtracts the means, but
# does not divide by the standard deviations. That is a covariance, which an encoder can raise just
# by scaling its outputs. The name makes plain what was meant.


# %% tags=["hide-input"]
def distance_from_mcc(measure):
    gaps = [best_pairing(sources, z, measure) - mcc(sources, z) for z in cases.values()]
    return np.abs(gaps).max()


check_claim(
    "mean-absolute-correlation",
    place="J section 5.1.1, the score",
    statement="The formula by which recovery is measured is a mean absolute correlation.",
    verdict=Verdict.SLIP,
    finding="As printed it is a covariance. The correlation that J names divides each term by both "
    "standard deviations.",
    error=distance_from_mcc(np.corrcoef),
    tolerance=1e-12,
    control="the formula as printed",
    control_error=distance_from_mcc(np.cov),
)

# %% [markdown]
# ### The scale of the sources
#
# Our {eq}`laplace-transition` is J eq 40. Once the series has settled, its variance is $\rho^2$
# times itself plus that of the noise, $(1 - \rho^2)^2$, and so equals $1 - \rho^2$. The formula
# looks designed for unit variance, which would take $\sqrt{1 - \rho^2}$ in the denominator. But J
# does not claim unit variance, and either process is valid. The choice does set how large the
# outliers of J's experiments are beside the sources, so the package follows the print. We compare
# its generator with our table.

# %% tags=["hide-input"]
with_root = stationary_pairs(noise_sd=math.sqrt(1 - rho**2))
printed_variance, root_variance = (each.marginal_x @ nodes**2 for each in (laplace, with_root))
generated = autoregressive_sources(200_000, rho=rho, random_state=rng).values.var()

check_claim(
    "laplace-source-scale",
    place="J eq 40",
    statement=r"Each clean source is a fraction $\rho$ of its previous value, plus Laplace noise "
    r"of standard deviation $1 - \rho^2$.",
    verdict=Verdict.HOLDS,
    finding=r"Its variance is $1 - \rho^2$. Unit variance would take a square root in the scale.",
    error=max(abs(printed_variance - value) for value in (generated, 1 - rho**2)),
    tolerance=0.01,
    control="the scale with a square root",
    control_error=abs(root_variance - generated),
)
