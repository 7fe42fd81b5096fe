# %% [markdown]
# # Segments: robust time-contrastive learning
#
# The {doc}`chapter on time series <temporal-experiments>` found sources by how each follows from
# its own past. Some sources give no such clue, but they do grow louder and quieter over time, each
# in its own way. Cut such a recording into stretches, which we call **segments**, and train a
# classifier to say which segment a sample comes from. This is **time-contrastive learning**, or
# **TCL** {cite:p}`hyvarinen2016unsupervised`.
#
# {doc}`An earlier chapter <robust-segments>` made TCL robust to outliers, on examples small enough
# to solve exactly. The supplement to {cite:t}`sasaki2020robust`, which we call **S**, tests that
# remedy on trained networks. In repeating its experiments you will see
#
# - why naming the segment unmixes the sources, and why it loses their signs;
# - why a few outliers can dominate the classifier's training;
# - when the robust version pays, and how both compare with an autoencoder.
#
# The symbols are those of the {doc}`notation page <../notation>`.

# %% tags=["parameters"]
seed = 0  # for the pictures and the first fit; a recorded run has its own seed
device = "cpu"
results = "book/results"  # the folder of recorded runs, and their profile
profile = "full"

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import log_softmax

from ratiolearn import SegmentICA
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, plot_runs, use_book_style
from ratiolearn.book.results import (
    contest,
    glue_comparisons,
    glue_means,
    live_runs,
    mean_of,
    recorded_runs,
)
from ratiolearn.datasets import random_mixing, segment_sources
from ratiolearn.metrics import match_components, mcc

use_book_style()
rng = np.random.default_rng(seed)
METHODS = {"TCL": COLOURS["logistic"], "RTCL": COLOURS["gamma"], "iVAE": COLOURS["baseline"]}
LAWS = {"laplace": "Laplace outliers", "mixture": "outliers from a Gaussian mixture"}


def plot_laws(runs):
    """A panel for each law of outliers. The clean runs belong to both."""
    figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 2.9), sharey=True)
    for axis, (law, title) in zip(axes, LAWS.items(), strict=True):
        panel = runs[(runs["outliers"] == law) | (runs["contamination"] == 0)]
        for method, line in panel.groupby("method"):
            plot_runs(axis, line["contamination"], line["mcc"], color=METHODS[method], label=method)
        axis.set(title=title, xlabel=r"share of outliers, $\varepsilon$")
    axes[0].set_ylabel("MCC with $|s|$")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


# %% [markdown]
# ## The data
#
# S makes 256 segments of 512 samples each. Let $u$ be the number of a sample's segment. Within
# segment $u$, source $i$ is Laplace noise with a rate $\lambda_i(u)$ of its own:
#
# $$
# p(s_i \mid u) = \tfrac12 \lambda_i(u)\, e^{-\lambda_i(u) \lvert s_i \rvert}.
# $$ (segment-sources)
#
# The **scale** $1 / \lambda_i(u)$ is the source's mean size in that segment. It is drawn uniformly
# between 0 and $1/\sqrt 2$, so some segments are nearly silent. A share $\varepsilon$ of the
# samples is then replaced by outliers, of one of two kinds.
#
# - **Laplace outliers** have scale 3 in every segment, so they say nothing about the segment.
# - **Mixture outliers** come from a mixture of two Gaussians, centred at plus and minus
#   $1 + 3 / \lambda_i(u)$. They do depend on the segment, but not in the way that the sources do.
#
# Last, a random invertible network mixes the sources into the observations $x$.

# %% tags=["remove-cell"]
figure, axes = plt.subplots(2, 1, figsize=(TEXT_WIDTH, 3.4), sharex=True, sharey=True)
for axis, (law, title) in zip(axes, LAWS.items(), strict=True):
    data = segment_sources(8, 512, 1, contamination=0.03, outliers=law, random_state=seed)
    axis.plot(data.clean, color=COLOURS["truth"], lw=0.3)
    rows = np.flatnonzero(data.is_outlier)
    axis.plot(rows, data.values[rows], ".", ms=3, color=COLOURS["logistic"])
    axis.set(title=title, ylabel="$s$", ylim=(-8, 8))
axes[1].set(xlabel="sample", xticks=range(0, 8 * 512 + 1, 512))
glue_figure("segment_laws", figure)

# %% [markdown]
# ```{glue:figure} segment_laws
# :name: fig-segment-laws
# :alt: One source over eight segments of different loudness, with orange outliers of two kinds
#
# One source over eight segments, with 3% outliers in orange. In a quiet segment, an outlier is far
# beyond anything that the source could produce.
# ```
#
# ## Why naming the segment unmixes the sources
#
# Ask what the best possible classifier would compute. The mixing is invertible, so $x$ says exactly
# as much about the segment as $s$ does. The segments are equally long, and within one the sources
# are independent. So Bayes' rule and {eq}`segment-sources` give
#
# $$
# \log p(u \mid x) = \sum_i \big[ \log \lambda_i(u) - \lambda_i(u) \lvert s_i \rvert \big] + c(x),
# $$ (segment-posterior)
#
# where $c(x)$ is the same for every segment, and only makes the probabilities sum to one. The best
# logits are therefore *linear in the magnitudes* $\lvert s_i \rvert$.
#
# TCL's classifier is an encoder with one feature for each source, followed by a linear layer and a
# softmax. To match {eq}`segment-posterior`, its features must supply those magnitudes, and so the
# encoder must undo the mixing. It has no use for the signs, because a sign says nothing about the
# segment. In fact the encoder of S ends in an absolute value, and so does ours.
#
# ## Why outliers hurt
#
# TCL trains by the ordinary cross entropy, in which a sample costs $-\log p(u \mid x)$ at its true
# segment. By {eq}`segment-posterior`, that cost grows in proportion to the sample's size, at a rate
# that is huge where a source is nearly silent. Let us give the best classifier for the *clean*
# sources some data with 3% of Laplace outliers, and see where its cost comes from.

# %%
data = segment_sources(64, 512, 3, contamination=0.03, random_state=seed)
rates = 1 / np.abs(data.clean).reshape(64, 512, 3).mean(axis=1)  # a row for each segment

logits = np.log(rates).sum(axis=1) - np.abs(data.values) @ rates.T
costs = -log_softmax(logits, axis=1)[np.arange(len(logits)), data.labels]

print(f"Mean cost of a clean sample: {costs[~data.is_outlier].mean():6.1f} nats")
print(f"Mean cost of an outlier:     {costs[data.is_outlier].mean():6.1f} nats")
assert costs[data.is_outlier].mean() > 5 * costs[~data.is_outlier].mean()

# %% tags=["remove-cell"]
glue_numbers(segment_cost_share=costs[data.is_outlier].sum() / costs.sum())

# %% [markdown]
# These few outliers make up {glue:text}`segment_cost_share:.0%` of the whole cost. Training will
# give up the right answer to reduce it, either by never being sure of a quiet segment or by bending
# the encoder to squash large values.
#
# S replaces the cross entropy by the $\gamma$-cross entropy for many classes,
# {eq}`ica-multiclass-objective`. There each sample earns a reward between 0 and 1, so the worst
# that an outlier can do is to earn nothing. The result is called robust TCL, or **RTCL**. It is the
# default of `SegmentICA`, which we now train on a two-layer mixture of the same data. We grade it
# on the clean samples by the **MCC**, the mean absolute correlation of each feature with its
# target. As the target we try both the sources and their magnitudes.

# %% tolerance=0.05
mixing = random_mixing(3, n_layers=2, random_state=seed)
rtcl = SegmentICA(n_layers=2, device=device, random_state=seed, progress=False)
features = rtcl.fit(mixing(data.values), data.labels).transform(mixing(data.clean))
signed, unsigned = mcc(data.clean, features), mcc(np.abs(data.clean), features)
print(f"MCC with s: {signed:.2f}\nMCC with |s|: {unsigned:.2f}")
assert signed < 0.2 < 0.9 < unsigned

# %% tags=["remove-cell"] tolerance=0.05
match = match_components(np.abs(data.clean), features)
figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 2.3), sharex=True, sharey=True)
for axis, source, feature in zip(axes, match.sources, match.components, strict=True):
    axis.plot(data.clean[::8, source], features[::8, feature], ".", ms=1.5, color=METHODS["RTCL"])
    axis.set_xlabel(f"$s_{source + 1}$")
axes[0].set_ylabel("matched feature")
glue_figure("segment_magnitudes", figure)
glue_numbers(segment_signed=signed, segment_unsigned=unsigned)

# %% [markdown]
# ```{glue:figure} segment_magnitudes
# :name: fig-segment-magnitudes
# :alt: Each feature against its source is a thin V
#
# Each of RTCL's features is a V in one source, as {eq}`segment-posterior` predicts. The MCC is
# {glue:text}`segment_unsigned:.3f` with the magnitudes, and only {glue:text}`segment_signed:.2f`
# with the signed sources.
# ```
#
# From here on we grade every method against the magnitudes.
#
# ## TCL against RTCL
#
# The first experiment of S trains both methods on the same data, for several shares of outliers of
# either kind. Here it is in miniature, with five sources, 64 segments, two layers and Laplace
# outliers. Each number is an MCC.

# %% tags=["hide-input"] tolerance=0.08
live = live_runs("segment-outliers", device).pivot_table("mcc", "method", "contamination")
print(live.round(2).rename(columns="ε = {}".format).rename_axis(index=None, columns=None))
assert live[0.0].min() > 0.97
assert live[0.1]["RTCL"] > max(0.97, live[0.1]["TCL"] + 0.04)

# %% [markdown]
# Both are right on clean data, and only RTCL stays right with outliers. The full experiment is
# harder, with ten sources, 256 segments and three layers. We take it and the next one from
# {doc}`runs that were recorded beforehand <../reference/experiments>`, on five data sets for each
# setting. They have $\gamma = 1$, and a much shorter training than that of S.

# %% tags=["hide-input"]
ten, five = (recorded_runs(name, profile, results) for name in ("segment-outliers", "segment-ivae"))
literal = recorded_runs("literal-segments", profile, results)

# %% tags=["remove-cell"]
for name, runs in {"ten": ten, "five": five}.items():
    glue_figure(f"segment_{name}", plot_laws(runs))
    kinds = runs["outliers"].str.capitalize().where(runs["contamination"] > 0, "None")
    headings = {"contamination": "ε", "outliers": "Outliers"}
    glue_means(f"segment_{name}_table", runs.assign(outliers=kinds), headings)
    for method in runs["method"].unique():
        clean, heavy = (mean_of(runs, method=method, contamination=share) for share in (0, 0.1))
        glue_numbers(**{f"segment_{name}_{method}_clean": clean, f"segment_{name}_{method}": heavy})
for method in "TCL", "RTCL":
    clean, heavy = (mean_of(literal, method=method, contamination=share) for share in (0, 0.1))
    glue_numbers(**{f"segment_long_{method}_clean": clean, f"segment_long_{method}": heavy})

# %% [markdown]
# ```{glue:figure} segment_ten
# :name: fig-segment-ten
# :alt: Recovery against the share of outliers for TCL and RTCL, for two kinds of outlier
#
# With ten sources, TCL is slightly better on clean data, and RTCL takes over as outliers grow
# common. A dot is one run, and a line joins the means.
# ```
#
# ````{dropdown} The mean MCCs in this figure
# ```{glue:md} segment_ten_table
# :format: myst
# ```
# ````
#
# At $\varepsilon = 0.1$ RTCL is ahead for both kinds of outlier, as the theory predicts. Its mean
# MCC over the two is {glue:text}`segment_ten_RTCL:.2f`, against TCL's
# {glue:text}`segment_ten_TCL:.2f`. So TCL declines, but gently.
#
# Robustness has a price, though. On clean data TCL has {glue:text}`segment_ten_TCL_clean:.3f` and
# RTCL {glue:text}`segment_ten_RTCL_clean:.3f`, and at $\varepsilon = 0.01$ TCL is still level or
# ahead. A likely reason is that RTCL learns more slowly, since it also discounts the clean samples
# that it cannot yet classify. In a short training, that costs more than so few outliers do.
#
# ## Against an autoencoder
#
# A classifier is not the only way to use the segments. The **identifiable variational
# autoencoder**, or **iVAE** {cite:p}`khemakhem2020variational`, models the data itself. Its encoder
# turns a sample into a few latent variables, and its decoder must rebuild the sample from them. The
# latent variables are assumed to be independent, with variances that depend on the segment, and
# that is what makes them the sources. They have signs, so we centre them and grade their
# magnitudes.
#
# The second experiment of S sets iVAE beside the classifiers on an easier problem: five sources and
# a mixing of two layers, which networks of three layers must undo.
#
# ```{glue:figure} segment_five
# :name: fig-segment-five
# :alt: Recovery against the share of outliers for TCL, RTCL and iVAE, for two kinds of outlier
#
# With five sources RTCL is all but exact throughout. iVAE works on clean data, and suffers most as
# outliers grow common.
# ```
#
# ````{dropdown} The mean MCCs in this figure
# ```{glue:md} segment_five_table
# :format: myst
# ```
# ````
#
# On this easier problem RTCL leads TCL as soon as there are any outliers. At
# $\varepsilon = 0.1$ it has {glue:text}`segment_five_RTCL:.3f`, and TCL has
# {glue:text}`segment_five_TCL:.2f`. iVAE has fallen from {glue:text}`segment_five_iVAE_clean:.2f`
# on clean data to {glue:text}`segment_five_iVAE:.2f`.
#
# The likely cause lies in iVAE's task. It must *rebuild* every sample, and it pays the square of
# its error. So the loudest samples count the most, and those are the outliers. A classifier need
# not describe an outlier, and only has to be unsure of it. Bear in mind that our iVAE trained for a
# thirtieth as many steps as that of S. More might raise its MCC on clean data, but would not change
# what its objective rewards.
#
# ## With the long training of S
#
# Is RTCL's lead only an effect of our short training? To see, we repeated the easier problem with
# the recipe of S, which takes 512,000 steps, on three data sets. With a tenth of Laplace outliers,
# TCL then has {glue:text}`segment_long_TCL:.3f` and RTCL {glue:text}`segment_long_RTCL:.3f`. On
# clean data they have {glue:text}`segment_long_TCL_clean:.3f` and
# {glue:text}`segment_long_RTCL_clean:.3f`. So the longer training does not rescue TCL.

# %% tags=["remove-cell"]
laws = ["outliers", "contamination"]
spoiled_ten, spoiled_five, spoiled_literal = (
    runs.query("contamination > 0") for runs in (ten, five, literal)
)
with_our_recipe = [
    *(
        (f"With ten sources and {title}, RTCL beats TCL", of_law, "TCL")
        for law, title in LAWS.items()
        for of_law in [spoiled_ten[spoiled_ten["outliers"] == law]]
    ),
    ("With five sources and either kind of outlier, RTCL beats TCL", spoiled_five, "TCL"),
    ("With five sources and either kind of outlier, RTCL beats iVAE", spoiled_five, "iVAE"),
]
first = "With five sources and a tenth of Laplace outliers, RTCL beats TCL (S section G.1)"
glue_comparisons(
    "segment_claims",
    [
        contest(first, spoiled_literal, "RTCL", "TCL", laws, origin="inferred"),
        *(
            contest(f"{claim} under our short recipe", runs, "RTCL", rival, laws, origin="ours")
            for claim, runs, rival in with_our_recipe
        ),
    ],
)
seconds = {method: mean_of(five, "cpu_seconds", method=method) for method in ("iVAE", "RTCL")}
glue_numbers(segment_ivae_cost=seconds["iVAE"] / seconds["RTCL"])

# %% [markdown]
# ## Summary
#
# - The best way to name a sample's segment is linear in the magnitudes of the sources. So
#   time-contrastive learning recovers those magnitudes, and not the signs.
# - Under the cross entropy, an outlier in a quiet segment costs far more than a clean sample.
# - RTCL resists both kinds of outlier. But with ten sources and our short training, it is clearly
#   ahead only when a tenth of the samples are outliers. On clean data TCL is a little better.
# - The autoencoder is hurt most, probably because it has to rebuild the outliers as well.
#
# ## Exercises
#
# **Exercise 1.** How many segments does TCL need, at the least, for $D_x$ sources?
#
# ```{dropdown} Solution
# Softmax sees only the differences between the segments' logits. By {eq}`segment-posterior`, each
# difference is one linear combination of the $D_x$ magnitudes. To recover all of them takes $D_x$
# independent differences, and so $D_x + 1$ segments.
# ```
#
# **Exercise 2.** The classifier is linear in its features, so any invertible linear mixture of the
# magnitudes would classify equally well. Why do the features come out as single magnitudes?
#
# ```{dropdown} Solution
# The objective does not prefer them, but the architecture does. The encoder ends in an absolute
# value, so to output a single magnitude it need only invert the mixing. To output a sum of
# magnitudes it would need a further layer, which takes the absolute values before adding them. With
# layers to spare, the features can indeed mix.
# ```
#
# **Exercise 3 (code).** Check {eq}`segment-posterior` on two segments. Draw two unmixed Laplace
# sources, with rates $(1, 4)$ in the first segment and $(3, 2)$ in the second. Predict the weights
# that logistic regression will find when it is given the magnitudes, and then fit it. How accurate
# is it when it is given the signed sources instead?

# %% tags=["hide-cell", "solution"] tolerance=0.01
from sklearn.linear_model import LogisticRegression

two_rates = np.array([[1.0, 4.0], [3.0, 2.0]])
segment = np.repeat([0, 1], 20_000)
s = rng.laplace(scale=1 / two_rates[segment])

# The logit is log p(second | s) − log p(first | s), so each weight is a difference of two rates.
predicted = two_rates[0] - two_rates[1]
on_magnitudes = LogisticRegression().fit(np.abs(s), segment)
on_sources = LogisticRegression().fit(s, segment)

print("Predicted weights:", predicted, " Fitted:", on_magnitudes.coef_[0].round(2))
print(f"Accuracy from the magnitudes {on_magnitudes.score(np.abs(s), segment):.2f}")
print(f"Accuracy from the sources    {on_sources.score(s, segment):.2f}")
assert np.allclose(on_magnitudes.coef_[0], predicted, atol=0.15)
assert on_sources.score(s, segment) < 0.52  # a linear function of signed sources can only guess

# %% [markdown]
# ## Notes on the papers
#
# **The verdicts.** Section G.1 of S describes both experiments, but their results are in Tables 1
# and 2 of the main paper, which we do not have. So there are no published numbers to put beside
# ours, and the first claim below is marked as *inferred*. We deduce it from the theory of S and
# from its choice of comparisons, and the authors may have claimed less. It alone was run with the
# recipe of S, so the others are marked as our variants.
#
# A verdict counts the settings, each a kind and a share of outliers, in which RTCL beat its rival.
# To *beat* it, RTCL's mean lead on the same data sets must be above 0.01 and above two standard
# errors. The middle column gives the mean MCC ± its standard deviation over all those settings.
#
# ```{glue:md} segment_claims
# :format: myst
# ```
#
# **Sources or magnitudes.** S says that it correlates the features with the sources. Features that
# end in an absolute value cannot correlate with them ({numref}`fig-segment-magnitudes`), so we take
# it to mean their magnitudes.
#
# **Our training.** S trains for 512,000 steps, and for three times as many at $\varepsilon = 0.1$
# with ten sources. {doc}`Our recipe <../reference/training>` takes 30,000, and learns the weights
# of the linear layer as logarithms. The value $\gamma = 1$, the five data sets and the shares of
# outliers below 0.1 are our choice.
#
# **Our iVAE.** A comparison is fair only if the rival is given care too. Ours gets the same robust
# whitening as RTCL, and a learning rate that decays. We chose that rate and the decoder's noise
# among six combinations, by the true sources of data sets that are not reported here. It takes
# 16,384 steps, which cost {glue:text}`segment_ivae_cost:.1f` times as much processor time as RTCL.
