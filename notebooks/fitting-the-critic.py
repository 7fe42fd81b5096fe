# %% [markdown]
# # Choosing the critic
#
# The theorems of the last two chapters assume a critic that equals the log ratio. A practical
# critic has a few numbers for each source, and can only come close. What must it get right for the
# sources to come back?
#
# It must have the right *shape*. A rough critic of the right shape leads the encoder to the
# sources, even if its tails are wrong. But if the sources depend on their past in a way that the
# critic cannot describe at all, the encoder distorts them to fit. We show this on one source, then
# gather all the book's critics in one place, and try them on steady sources and on speech.

# %% tags=["parameters"]
seed = 0
device = "cpu"  # for the trained encoders
n_pairs = 6_000
n_mixings = 2  # in the comparison of critics
n_data_sets = 40  # in the comparison of objectives

# %% tags=["hide-input"]
import math
import warnings
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch

from ratiolearn import TemporalICA
from ratiolearn.book.diagram import draw_method
from ratiolearn.book.exercises import Exercise
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, use_book_style
from ratiolearn.book.results import Comparison, decide, glue_comparisons
from ratiolearn.book.theory import JointTable
from ratiolearn.book.theory.critic_fits import best_elementwise_logits
from ratiolearn.book.theory.quadrature import even_nodes, normal_weights
from ratiolearn.datasets import autoregressive_sources, load_speech, random_mixing
from ratiolearn.metrics import mcc
from ratiolearn.ratios.critics import component_critic
from ratiolearn.ratios.objectives import logistic
from ratiolearn.training import Recipe

use_book_style()
rng = np.random.default_rng(seed)

# %% tags=["remove-cell"]
glue_figure("critic_method", draw_method(critic="which shape should give the logit r?"))

# %% [markdown]
# ```{glue:figure} critic_method
# :name: fig-critic-method
# :alt: The four parts of the method, with the critic highlighted
#
# The critic is thrown away after training, but the encoder learns only what the critic can use.
# ```
#
# ## Look at the log ratio of one source
#
# With independent sources, the log ratio is a sum with one term for each. So one source is enough
# to design a critic. Take the time series of {doc}`from-scratch`, in which each value $s$ is a
# fraction $\rho$ of the previous value $u$, plus Laplace noise:
#
# $$
# p(s \mid u) \propto \exp\left( -\frac{\sqrt2\, |s - \rho u|}{1 - \rho^2} \right).
# $$ (laplace-transition)
#
# We call it the **Laplace autoregression**. To have exact answers, we put $s$ on a grid and run the
# series until its distribution settles. That gives the table of a value and its predecessor.

# %%
rho = 0.7
nodes = even_nodes(step=0.05, reach=5)


def stationary_pairs(noise_sd):
    transition = (-math.sqrt(2) * (nodes[:, None] - rho * nodes).abs() / noise_sd).softmax(0)
    settled = torch.linalg.matrix_power(transition, 128)[:, len(nodes) // 2]
    return JointTable(transition * settled)


laplace = stationary_pairs(noise_sd=1 - rho**2)

# %% [markdown]
# The constants are those of the journal paper {cite:p}`sasaki2022representation`, and give the
# source a variance of $1 - \rho^2$. The folded cell checks that the table and the package's
# generator agree on it.

# %% tags=["hide-cell"]
with_root = stationary_pairs(noise_sd=math.sqrt(1 - rho**2))
printed_variance, root_variance = (each.marginal_x @ nodes**2 for each in (laplace, with_root))
generated = autoregressive_sources(200_000, rho=rho, random_state=rng).values.var()
assert all(abs(printed_variance - value) < 0.01 for value in (generated, 1 - rho**2))
assert abs(root_variance - generated) > 0.01  # a square root in the scale gives a variance of 1

# %% [markdown]
# The log ratio $\log p(s \mid u) - \log p(s)$ has the two parts that we met in
# {eq}`scratch-log-ratio`. The one for prediction is shaped like a tent, whose **ridge** runs along
# the line $s = \rho u$. The one for rarity is a **bowl**.
#
# Put the feature $z_i$ of the present in place of $s$, and the feature $z_{u,i}$ of the past in
# place of $u$. Draw the bowl as a parabola, and we have the **ridge critic**:
#
# $$
# \begin{aligned}
# r &= c + \sum_i \big[ -\lvert d_i \rvert + \bar d_i^{\,2} \big], \\
# d_i &= \theta_i z_i + \theta'_i z_{u,i} + \mu_i, \\
# \bar d_i &= \bar\theta_i z_i + \bar\mu_i.
# \end{aligned}
# $$ (ridge-critic)
#
# The distances $d_i$ and $\bar d_i$ are those of {eq}`scratch-critic`, and only the functions of
# them are new. The five Greek coefficients of each feature are learned, and so is the offset $c$.
#
# ## The shape matters
#
# Would any five coefficients do? Both papers mean the ridge critic but
# {ref}`print it with the opposite sign <correction-critic-sign>`, so anyone who programs their
# formula gets it upside down. Call $-r$ the **valley critic**. It has just as many coefficients.
# But they sit inside the absolute value and the square, so no choice of them can turn it back.
#
# ```{prf:proposition} The sign of the critic
# :label: prop-critic-sign
#
# Take the true source as the feature $z$, and its previous value as $z_u$. Then the valley critic
# equals the log ratio of {eq}`laplace-transition` for no value of its coefficients.
# ```
#
# **Proof sketch.** Fix $s$ and vary $u$. The log ratio has a peak at $u = s / \rho$. The valley
# critic is the absolute value of a linear function, plus a constant, and has no peak. ∎
#
# The ridge critic is not exact either, because the true bowl is not a parabola. So the question is
# one of degree. A critic that only guesses, with $r = 0$, has a logistic objective of $2 \log 2$.
# Call the amount by which a critic does better its **gain**. No critic gains more than the log
# ratio does. We fit each shape to the whole table, and ask what share of that largest gain it
# earns.


# %% tolerance=0.02
def gain(table, logits):
    return 2 * math.log(2) - table.loss(logistic, logits).item()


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
assert shares["valley"] < 0.35 < 0.95 < shares["ridge"]

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 3.1), sharex=True, sharey=True)
panels = {
    "log ratio": laplace.log_ratio,
    "ridge critic": fits["ridge"],
    "valley critic": fits["valley"],
}
for axis, (title, values) in zip(axes, panels.items(), strict=True):
    image = axis.pcolormesh(nodes, nodes, values, cmap="RdBu_r", vmin=-4, vmax=4)
    axis.set(title=title, xlim=(-2, 2), ylim=(-2, 2), aspect="equal")
axes[0].set_ylabel("source $s$")
axes[1].set_xlabel("previous value $u$")
figure.colorbar(image, ax=axes, label="logit", extend="both", location="bottom", shrink=0.6)
glue_figure("ridge", figure)

# %% [markdown]
# ```{glue:figure} ridge
# :name: fig-ridge
# :alt: The log ratio and the ridge critic share a diagonal ridge; the valley critic has none
#
# Five coefficients can draw the log ratio, if the shape is right. The best valley critic does what
# it can by laying its valley along the other diagonal.
# ```
#
# A poor fit would be forgivable if it still pointed the encoder the right way. So take two sources,
# rotate them by a known angle, and fit each critic to the rotated pair. We try −45, −20, 0, 20 and
# 45 degrees, in that order. At 0 the features are the sources, and at either end they are even
# blends. An encoder learns by climbing the curve of gain against angle, so that curve had better
# peak in the middle, at 0.

# %% tags=["hide-input"] tolerance=0.01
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
figure, axis = plt.subplots(figsize=(TEXT_WIDTH, 3))
for shape, colour, style in [("ridge", "logistic", "o-"), ("valley", "baseline", "s--")]:
    change = gains[shape] - gains[shape][2]
    axis.plot(angles, change, style, color=COLOURS[colour], label=f"{shape} critic")
axis.set(xlabel="rotation of the sources (degrees)", ylabel="change in gain (nats)")
axis.set_xticks(angles)
axis.legend(loc="lower center")
glue_figure("rotation", figure)
preference = {shape: curve[2] - curve[[0, -1]].mean() for shape, curve in gains.items()}
assert preference["valley"] < 0.01 < 0.025 < preference["ridge"]
glue_numbers(ridge_preference=preference["ridge"], valley_preference=preference["valley"])

# %% [markdown]
# ```{glue:figure} rotation
# :name: fig-critic-rotation
# :alt: The gain of the ridge critic peaks at zero rotation; that of the valley critic does not
#
# Only the ridge critic gives the encoder a reason to unmix. Its gain on the sources exceeds its
# gain on their even blends by {glue:text}`ridge_preference:.3f` nats. For the valley critic that
# difference is {glue:text}`valley_preference:.3f`.
# ```
#
# The reason is the one behind {doc}`linear ICA <linear-ica>`. Laplace noise has a sharp peak, so
# most true pairs lie very close to the ridge. A blend adds two such noises. Their sum is closer to
# a Gaussian, with a blunter peak, and its true pairs stand out less.
#
# (the-critics)=
# ## All the critics
#
# These five critics recover sources from pairs, and {ref}`three for other tasks <other-critics>`
# close the chapter. Each of the five has the form $r = c + \sum_i \psi_i$, with one term for each
# feature, so we give one term and drop the index $i$. The distances $d$ and $\bar d$ are those of
# {eq}`ridge-critic`. With several earlier samples, or several features of $u$ for each term, $z_u$
# is a vector and its coefficients are too.
#
# | Critic | Name in code | What it expects of a source |
# |---|---|---|
# | Ridge | `"absolute"` | Laplace errors of prediction |
# | Log cosh | `"logcosh"` | The same, with a rounded peak |
# | Student | `"student"` | Errors that are sometimes huge |
# | Loudness | `"loudness"` | Larger errors after a loud past |
# | Learned | `"learned"` | Nothing in particular |
#
# ### The ridge critic and the log cosh critic
#
# The ridge critic $\psi = -\lvert d \rvert + \bar d^{\,2}$ is that of permutation contrastive
# learning {cite:p}`hyvarinen2017nonlinear`, and both papers use it. For the log cosh sources of
# {doc}`ica-dimensionality`, the journal paper rounds off its ridge:
#
# $$
# \psi = -\log\cosh d + \bar d^{\,2}.
# $$ (log-cosh-critic)
#
# On a table of one such source, the rounded ridge too earns most of the largest gain, and the
# rounded valley does not.

# %% tags=["hide-input"] tolerance=0.02
values, centres = even_nodes(step=0.2, reach=12), even_nodes(step=0.15, reach=3)
given_centre = (-(values[:, None] - centres).cosh().log()).softmax(0)
smooth_table = JointTable(given_centre * normal_weights(centres, sd=0.75))
_, shares = fit_both_shapes(smooth_table, values, centres, smooth=True)
assert shares["valley"] < 0.6 < 0.9 < shares["ridge"]

# %% [markdown]
# ### The Student critic
#
# Both of those critics grow quickly, so one wild sample can get an enormous logit. The **Student
# critic**, which we built in {doc}`from-scratch`, draws the same ridge and bowl with logarithms:
#
# $$
# \psi = -\omega \log(1 + d^2) + \bar\omega \log(1 + \bar d^{\,2}).
# $$ (student-critic)
#
# It models both densities of the log ratio as Student $t$ distributions, and the learned weights
# $\omega$ and $\bar\omega$ set how fast their tails fall. This critic is never very sure of a
# far-off pair, which also blunts the pull of outliers.
#
# (loudness-critic)=
# ### The loudness critic
#
# All three give the ridge one width everywhere. That suits a steady source, but speech comes in
# bursts. After a quiet sample the next is easy to predict, and after a loud one it is not.

# %% tags=["remove-cell"]
speech = load_speech()[0]
steady = autoregressive_sources(len(speech), 3, random_state=rng).values
kinds = {"steady sources": steady, "speech": speech}

figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 2.9), sharex=True, sharey=True)
widening = {}
for axis, (title, values) in zip(axes, kinds.items(), strict=True):
    source = values[:, 0] / values[:, 0].std()
    past = source[:-1]
    error = source[1:] - np.polyval(np.polyfit(past, source[1:], 1), past)
    error /= error.std()
    axis.plot(past[::8], error[::8], ".", ms=1.5, color=COLOURS["baseline"])
    bins = np.round(2 * past.clip(-3, 3)) / 2
    size = pd.Series(np.abs(error)).groupby(bins).median()
    axis.plot(size.index, np.c_[size, -size], color=COLOURS["truth"])
    axis.set(title=title, xlabel="previous value", xlim=(-4, 4), ylim=(-4, 4))
    widening[title] = np.median(np.abs(error[np.abs(past) > 1])) / size[0]
axes[0].set_ylabel("error of prediction")
glue_figure("bursts", figure)
assert widening["steady sources"] < 1.2 < 2 < widening["speech"]

# %% [markdown]
# ```{glue:figure} bursts
# :name: fig-critic-bursts
# :alt: The errors form an even band for a steady source, and a pinched one for speech
#
# How far true pairs lie from the ridge. The black lines enclose half of them. For speech the ridge
# is thin where the past was quiet, and wide where it was loud.
# ```
#
# A critic that cannot say this still profits from it, by way of the encoder. If the encoder
# squashes the loud parts of a voice, the ridge gets a more even width. If it folds the voice into
# its magnitude, loudness itself becomes something to predict. Either way the objective improves,
# and the features get worse.
#
# Our remedy, which is not in the papers, is to let the critic say it. The **loudness critic** adds
# two terms to the Student critic:
#
# $$
# \begin{aligned}
# \psi = &-\omega \log(1 + \ell^2 + d^2) \\
# &+ \bar\omega \log(1 + \bar d^{\,2}) + \tilde\omega \log(1 + \tilde\ell^{\,2}).
# \end{aligned}
# $$ (loudness-critic-term)
#
# Both $\ell$ and $\tilde\ell$ are learned linear functions of the past feature $z_u$, each with an
# intercept, so they are large after a loud sample. To see what $\ell$ does, split the first
# logarithm:
#
# $$
# \log(1 + \ell^2) + \log\Big(1 + \frac{d^2}{1 + \ell^2}\Big).
# $$
#
# The distance from the ridge is now measured in units of $\sqrt{1 + \ell^2}$. That is the ridge's
# width, and it grows with the loudness of the past. The term in $\tilde\ell$ lets the height of the
# ridge be set apart from its width. With $\ell = \tilde\ell = 0$ we are back at the Student critic.

# %% tags=["remove-cell"]
figure, axis = plt.subplots(figsize=(TEXT_WIDTH, 3.3))
d = np.linspace(-6, 6, 241)
axis.plot(d, -np.abs(d), color=COLOURS["baseline"], label="ridge")
axis.plot(d, -np.log(np.cosh(d)), ":", color=COLOURS["baseline"], label="log cosh")
axis.plot(d, -np.log1p(d**2), color=COLOURS["truth"], label="Student")
axis.plot(d, -np.log1p(d**2 / 10), "--", color=COLOURS["truth"], label="loudness, at $\\ell = 3$")
axis.set(xlabel="distance $d$ from the ridge", ylabel="fall in the logit")
figure.legend(loc="outside upper center", ncols=2)
glue_figure("ridge_sections", figure)

# %% [markdown]
# ```{glue:figure} ridge_sections
# :name: fig-ridge-sections
# :alt: Four cuts across a ridge: a tent, a rounded tent, a bell and a wider bell
#
# A cut across the ridge of each critic, with $\omega = 1$. The loudness critic is the Student
# critic after a quiet past, and widens after a loud one.
# ```
#
# The freedom has a price. On steady sources with outliers, the same term can learn the loudness of
# the outliers. So `TemporalICA` takes the loudness critic only when it finds bursts in the data,
# and the Student critic otherwise. `AuxiliaryICA` takes the loudness critic, since it lets $u$ set
# both the centre and the width of a source.
#
# ### The learned critic
#
# If you know nothing of the sources, let each term be a small network. Ours has eight units, each a
# rounded absolute value of its own linear function $d_k$ of $z$ and $z_u$:
#
# $$
# \psi = \sum_{k=1}^{8} \omega_k \sqrt{1 + d_k^2}.
# $$ (learned-critic)
#
# The folded cell checks these five formulas against the package's code, at random coefficients.


# %% tags=["hide-input"]
def by_formula(name, critic, z, z_u):
    own = critic.feature_lines[:, 0] * z + critic.feature_lines[:, 1]
    past = critic.context_lines[:, 0] * z_u + critic.context_lines[:, 1]
    if name == "learned":
        return (critic.weights * (1 + (own + past) ** 2).sqrt()).sum(0)
    d, d_bar = own[0] + past[0], own[1]
    if name in ("absolute", "logcosh"):
        return d_bar**2 - (d.abs() if name == "absolute" else d.cosh().log())
    omega, omega_bar, omega_tilde = critic.weights
    student = omega_bar * (d_bar**2).log1p() - omega * (d**2).log1p()
    ell, ell_tilde = past[1:]
    if name == "student":
        return student
    wide = omega_bar * (d_bar**2).log1p() - omega * (ell**2 + d**2).log1p()
    return wide + omega_tilde * (ell_tilde**2).log1p()


CRITICS = {"absolute": "ridge", "logcosh": "log cosh", "student": "Student"}
CRITICS |= {"loudness": "loudness", "learned": "learned"}
z, z_u = torch.from_numpy(rng.standard_normal((2, 1, 50)))
for name in CRITICS:
    critic = component_critic(name, 50, 1, rng).double().requires_grad_(False)
    for values in critic.parameters():
        values += torch.from_numpy(rng.uniform(-0.5, 0.5, values.shape))
    if name == "student":
        critic.context_lines[1:] = 0  # where training leaves them
    expected = critic.offset + by_formula(name, critic, z, z_u).sum()
    torch.testing.assert_close(critic(z, z_u, 0)[0], expected)

# %% [markdown]
# ## Which critic recovers the sources?
#
# We mix three steady sources, and then three voices, by a network of two layers. Each critic gets
# the same mixings, the same encoder and the same short training under the logistic objective. There
# are no outliers, so only the critic's shape is on trial.


# %% tolerance=0.015
def recovery_with(critic, sources, repeat):
    x = random_mixing(3, 2, random_state=[seed, repeat])(sources)
    ica = TemporalICA(
        objective="logistic", critic=critic, n_layers=2, max_steps=4000,
        device=device, random_state=repeat, progress=False,
    )  # fmt: skip
    return mcc(sources, ica.fit_transform(x))


recoveries = {
    (kind, critic): np.array([recovery_with(critic, sources, k) for k in range(n_mixings)])
    for kind, sources in kinds.items()
    for critic in CRITICS
}
means = pd.Series({key: values.mean() for key, values in recoveries.items()}).unstack(0)
print(means.loc[list(CRITICS)].rename(CRITICS).round(3))
assert means["steady sources"].min() > 0.98
assert means["speech"].idxmax() == "loudness"
assert means["speech"]["loudness"] > means["speech"]["absolute"] + 0.025

# %% tags=["remove-cell"]
figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 2.6), sharex=True, sharey=True)
for axis, kind in zip(axes, kinds, strict=True):
    for height, critic in enumerate(CRITICS):
        values = recoveries[kind, critic]
        axis.plot(values, [height] * n_mixings, "o", color=COLOURS["logistic"], alpha=0.5)
    axis.set(title=kind, xlabel="recovery", ylim=(len(CRITICS) - 0.5, -0.5))
axes[0].set_yticks(range(len(CRITICS)), CRITICS.values())
glue_figure("critics_compared", figure)

# %% [markdown]
# ```{glue:figure} critics_compared
# :name: fig-critics-compared
# :alt: All five critics recover steady sources, and the loudness critic recovers speech best
#
# On steady sources every critic will do. On speech the loudness critic does best. A dot is one
# mixing, and all the mixings of speech hold the same three voices.
# ```
#
# So the critic need not be exact, and a more flexible one is not always better. The Student critic
# has the wrong tails for the steady sources, and that costs nothing. What costs is a missing kind
# of dependence, such as a ridge whose width follows the loudness.
#
# ## With a rough critic, does the objective matter?
#
# With unlimited data and an exact critic, all the objectives of {doc}`density-ratios` agree. With
# neither, they may not. The journal paper reports that Donsker-Varadhan recovers sources better
# than logistic regression when samples are few. It suggests a reason: Donsker-Varadhan is a form of
# maximum likelihood, which may make better use of a critic that cannot be exact.
#
# {doc}`A later chapter <temporal-experiments>` judges that claim at the paper's size and by its
# recipe. Here is a small version, with the ridge critic, five sources, two layers and only 300
# samples. Such fits vary a great deal, so we use many data sets. To show what luck alone can do,
# logistic regression also plays against itself, with other random draws.
#
# ```{dropdown} How the contest is kept fair
# With so few samples an encoder overfits, so we penalise its squared weights. The two objectives
# have different scales, so each picks its own penalty. It picks without the true sources, by the
# method `score`, which says how often a fresh true pair gets a higher logit than a shuffled one.
#
# Two penalties can have nearly the same score and yet differ in recovery, so a single choice would
# let chance move the whole contest. We choose anew for each data set instead, and take the penalty
# that scored best on three of the other data sets.
#
# We measure Donsker-Varadhan against the mean of the two logistic fits. The contest is decided only
# if the mean difference is larger than 0.01, than two standard errors, and than the difference
# between those two fits.
# ```


# %% tags=["hide-input"]
def small_problem(number):
    sources = autoregressive_sources(3300, 5, random_state=[seed, number]).values
    x = random_mixing(5, 2, random_state=[seed, number, 1])(sources)
    return x[:300], x[300:], sources[300:]


def small_fit(x, objective, penalty, draws):
    ica = TemporalICA(
        objective=objective, n_layers=2, critic="absolute", device=device, progress=False,
        recipe=Recipe(1500, l2=penalty, held_out=0), random_state=draws,
    )  # fmt: skip
    with warnings.catch_warnings(action="ignore"):  # of so few samples
        return ica.fit(x)


def tuned_fits(objective):
    fits = [[small_fit(x, objective, each, 0) for each in (1e-4, 1e-3, 1e-2)] for x in samples]
    scores = [[fit.score(x) for fit in row] for row, x in zip(fits, fresh_samples, strict=True)]
    on_three_others = sum(np.roll(scores, shift, axis=0) for shift in (1, 2, 3))
    return [row[best] for row, best in zip(fits, on_three_others.argmax(axis=1), strict=True)]


samples, fresh_samples, truths = zip(*map(small_problem, range(n_data_sets)), strict=True)
players = {objective: tuned_fits(objective) for objective in ("logistic", "dv")}
players["again"] = [
    small_fit(x, "logistic", first.recipe_.l2, 1)
    for x, first in zip(samples, players["logistic"], strict=True)
]
contest = pd.DataFrame(
    {name: mcc(truths[k], fits[k].transform(fresh_samples[k])) for name, fits in players.items()}
    for k in range(n_data_sets)
)
lead = contest["dv"] - (contest["logistic"] + contest["again"]) / 2
luck = contest["again"] - contest["logistic"]

# %% tags=["remove-cell"] tolerance=0.02
figure, axis = plt.subplots(figsize=(TEXT_WIDTH, 2.3))
for height, (values, colour) in enumerate([(luck, "logistic"), (lead, "dv")]):
    jitter = height + rng.uniform(-0.2, 0.2, n_data_sets)
    axis.plot(values, jitter, ".", color=COLOURS[colour], alpha=0.6)
    axis.errorbar(values.mean(), height, xerr=2 * values.sem(), fmt="o", color="k", capsize=4)
axis.axvline(0, color=COLOURS["baseline"], linewidth=1)
axis.set_yticks([0, 1], ["logistic\nagain", "Donsker-\nVaradhan"])
axis.set(xlabel="lead in recovery over logistic regression", ylim=(-0.5, 1.5))
glue_figure("contest", figure)
glue_numbers(n_data_sets=n_data_sets, contest_level=contest["logistic"].mean())
glue_numbers(contest_lead=lead.mean())
glue_comparisons(
    "objective_claims",
    [
        Comparison(
            "With 300 samples of five sources, Donsker-Varadhan recovers them better than logistic "
            "regression",
            f"Its lead is {lead.mean():.3f}, with a standard error of {lead.sem():.3f}. Two "
            f"logistic fits differ by {abs(luck.mean()):.3f}, with one of {luck.sem():.3f}",
            [decide(lead) if abs(lead.mean()) > abs(luck.mean()) else None],
            origin="ours",
        )
    ],
)

# %% [markdown]
# ```{glue:figure} contest
# :name: fig-sample-efficiency
# :alt: The leads of both players are scattered widely on both sides of zero
#
# A single run can go either way. Each dot is one of {glue:text}`n_data_sets:d` data sets, and the
# bars reach two standard errors from the mean.
# ```
#
# Logistic regression has a mean recovery of {glue:text}`contest_level:.2f`, and Donsker-Varadhan
# changes it by {glue:text}`contest_lead:+.2f`. So the objective can matter, but with this few
# samples neither comes near the sources. Our sizes and training are not the paper's, so the row
# below does not judge it.
#
# ```{glue:md} objective_claims
# :format: myst
# ```
#
# (other-critics)=
# ## For reference: the critics for segments and for two views
#
# Later chapters use three more critics. You can skip them until they are needed.
#
# The **segment critic** is the last layer of time-contrastive learning. It gives each segment $u$ a
# logit that is linear in the magnitudes of the features, as {eq}`segment-posterior` asks:
#
# $$
# r(x, u) = b_u + \sum_i \big[ \theta_{iu} - e^{\theta_{iu}} \lvert z_i \rvert \big].
# $$ (segment-critic)
#
# It learns each rate through its logarithm $\theta_{iu}$, because a nearly silent segment needs a
# huge rate, which small steps reach only on that scale. The supplement {cite:p}`sasaki2020robust`
# learns the weights directly, which describes the same classifiers.
#
# The last two critics are for `ContrastiveSubspace`, which keeps information and does not try to
# separate sources. The **bilinear critic** (`"bilinear"`) lets every feature of one view meet every
# feature of the other, through a matrix $W$:
#
# $$
# r(x, u) = z^\top W z_u + a(z) + b(z_u) + c.
# $$ (bilinear-critic)
#
# Each side term is a quadratic plus a small network, or only linear under the journal paper's
# recipe. The **network critic** (`"mlp"`) adds a hidden layer that sees both views, so that it can
# follow any continuous relation between them. Any rotation of the features suits these two critics
# equally well, which is why they find a subspace and not its sources ({doc}`nonlinear-subspace`).
#
# ## Summary
#
# - Design a critic from the log ratio of one source. For a time series that is a ridge, where the
#   past predicts the present, plus a bowl that rewards rare values.
# - The critic need not be exact, but it must earn more on the sources than on their blends. That
#   difference is what trains the encoder.
# - If the critic lacks a kind of dependence that the sources have, the encoder distorts them. For
#   sources that come in bursts, use the loudness critic, whose ridge widens after a loud past.
# - With a rough critic and few samples, the objective can matter too. In our small contest,
#   Donsker-Varadhan changed the recovery by {glue:text}`contest_lead:+.2f` from that of logistic
#   regression.
#
# So far every hidden variable was a source that we wanted.
# {doc}`The next chapter <nonlinear-subspace>` adds some that we want to be rid of.
#
# ## Exercises
#
# **Exercise 1.** An encoder returns $s^3$ for a standard normal source $s$. That is a success in
# the sense of {prf:ref}`prop-recovery`, since nothing is mixed. What is its recovery, that is, the
# correlation of $s^3$ with $s$? Give it to two decimal places.

# %% tags=["hide-cell", "solution"]
# The correlation is E s⁴ / √(E s⁶). So a recovery below one can mean a bent feature as well as a
# mixed one. The recovery of the ranks tells the two apart.
bent = 3 / math.sqrt(15)
normal = rng.standard_normal((1_000_000, 1))
assert abs(mcc(normal, normal**3) - bent) < 0.01
exercise_1 = Exercise(bent, hint="The fourth and sixth moments are 3 and 15.", tolerance=0.011)

# %% tags=["exercise"]
my_answer = None
exercise_1.check(my_answer)

# %% [markdown]
# **Exercise 2 (code).** Write a function `(d, ell)` of two numbers that says by how much the
# loudness critic's logit at the distance `d` lies below its value on the ridge, for $\omega = 1$
# and with everything else unchanged. The result should be zero or more.


# %% tags=["hide-cell", "solution"]
def fall(d, ell):
    return math.log(1 + ell**2 + d**2) - math.log(1 + ell**2)


assert math.isclose(fall(math.sqrt(10), 3), fall(1, 0))  # at ℓ = 3 the ridge is √10 times as wide
exercise_2 = Exercise(
    fall, hint="Only the first logarithm holds d.", tolerance=1e-5, inputs=[(1, 0), (2, 3), (-4, 1)]
)

# %% tags=["exercise"]
my_answer = None
exercise_2.check(my_answer)

# %% [markdown]
# **Exercise 3.** Show that for the Laplace autoregression, with unlimited data, the
# Donsker-Varadhan objective of the ridge critic is infinite unless $\bar\theta = 0$. You may use
# that $\log p(s)$ falls only linearly for large $\lvert s \rvert$, as the noise's log density does.
# Why does training work all the same?
#
# ```{dropdown} Solution
# The objective holds the mean of $e^r$ over shuffled pairs. For large $s$ the critic grows like
# $\bar\theta^2 s^2$, while $\log p(s)$ falls only linearly, so the integral diverges. A sample has
# a largest $s$, and its objective is finite. But the fitted $\bar\theta$ then answers to the most
# extreme points. The Student critic has no such parabola. The folded cell confirms the divergence.
# ```


# %% tags=["hide-cell"]
def log_partition(reach):
    """log E e^r at u = 0, for a Laplace s cut off at the reach."""
    s = even_nodes(0.1, reach)
    return ((-2 * s.abs()).log_softmax(0) - s.abs() + (0.3 * s) ** 2).logsumexp(0)


assert log_partition(10) < 0 < 100 < log_partition(100) < log_partition(200) / 4
