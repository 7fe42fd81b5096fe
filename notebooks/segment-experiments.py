# %% [markdown]
# # Segments: robust time-contrastive learning
#
# The {doc}`last chapter <temporal-experiments>` found sources by how each follows from its own
# past. Other sources give no such clue, but grow louder and quieter from one stretch of the
# recording to the next. In {doc}`linear-ica` we unmixed those by training a classifier to name the
# stretch, or **segment**, that a sample comes from. That is time-contrastive learning, or **TCL**.
# Do outliers harm it too, and does the same remedy work?
#
# They do, and it does. We follow two experiments of the supplement {cite:p}`sasaki2020robust` to
# see by how much. It describes them without giving their results, so we have no published numbers
# to compare with. With five sources, a tenth of outliers and our own short training, TCL's recovery
# falls to {glue:text}`segment_five_TCL:.2f`, while its robust form keeps
# {glue:text}`segment_five_RTCL:.3f`. With ten sources, robustness has a small price, which the
# supplement's longer training removes.

# %% tags=["parameters"]
seed = 0  # for the picture and the first fit; a recorded run has its own seed
device = "cpu"
results = "book/results"  # the folder of recorded runs, and their profile
profile = "full"

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import log_softmax

from ratiolearn import SegmentICA
from ratiolearn.book.diagram import draw_method
from ratiolearn.book.exercises import Exercise
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, plot_runs, use_book_style
from ratiolearn.book.results import (
    contest,
    glue_comparisons,
    glue_table,
    live_runs,
    mean_of,
    planned_runs,
    spread,
)
from ratiolearn.datasets import random_mixing, segment_sources
from ratiolearn.metrics import mcc

use_book_style()
METHODS = {"TCL": COLOURS["logistic"], "RTCL": COLOURS["gamma"], "iVAE": COLOURS["baseline"]}
LAWS = {"laplace": "Laplace outliers", "mixture": "mixture outliers"}

# %% [markdown]
# ## The data
#
# The supplement makes 256 segments of 512 samples each. Within a segment, each source is Laplace
# noise with a **scale** of its own, which is its mean size there. The scales are drawn uniformly
# between 0 and $1/\sqrt 2$, so in some segments a source is nearly silent. A share $\varepsilon$ of
# the samples is then replaced by outliers, of one of two kinds.
#
# - **Laplace outliers** have the scale 3 in every segment, so they say nothing about the segment.
# - **Mixture outliers** come from two Gaussians, centred at plus and minus $1 + 3\beta$, where
#   $\beta$ is the source's scale. So they do depend on the segment. But their centres lie more than
#   four scales out in every source at once, which is absurd for their own segment, and so $\gamma$
#   can still discount them.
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
axes[1].set(xlabel="sample", xticks=range(0, 8 * 512 + 1, 1024))
glue_figure("segment_laws", figure)
changed = {"pairs": "a sample and its segment", "objective": "cross entropy, plain or with γ"}
glue_figure("segment_method", draw_method(**changed))

# %% [markdown]
# ```{glue:figure} segment_laws
# :name: fig-segment-laws
# :alt: One source over eight segments of different loudness, with orange outliers of two kinds
#
# One source over eight segments, with 3% of outliers in orange. In a quiet segment, an outlier is
# far beyond anything that the source could produce.
# ```
#
# ## Why outliers hurt
#
# TCL trains by the ordinary cross entropy, in which a sample costs $-\log p(u \mid x)$, where $u$
# is its true segment. For Laplace sources, the best classifier lowers a segment's logit by
# $\lvert s_i \rvert / \beta_i$ for each source, where $\beta_i$ is that source's scale in the
# segment. That is {eq}`segment-posterior`, from {doc}`linear-ica`. So the cost grows in proportion
# to the sample's size, at a rate that is huge where a source is nearly silent.
#
# Let us take the best classifier for the *clean* sources, give it data with 3% of Laplace outliers,
# and see where its cost comes from.

# %%
data = segment_sources(64, 512, 3, contamination=0.03, random_state=seed)
rates = 1 / np.abs(data.clean).reshape(64, 512, 3).mean(axis=1)  # 1 / β, a row for each segment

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
# The remedy is the $\gamma$-cross entropy for many classes, from {doc}`outliers-in-ica`. There each
# sample earns a credit between 0 and 1, so the worst that an outlier can do is to earn nothing. The
# result is called robust TCL, or **RTCL**.
#
# ```{glue:figure} segment_method
# :name: fig-segment-method
# :alt: The four parts of the method, with the pairs and the objective highlighted
#
# In this chapter a sample is paired with its segment. TCL and RTCL differ only in the objective.
# ```
#
# RTCL is the default of `SegmentICA`, which we now train on a two-layer mixture of the same data. A
# sign says nothing about the segment, so its components should match the sources' magnitudes, and
# not the sources themselves. We check both, on the clean samples.

# %% tolerance=0.05
mixing = random_mixing(3, n_layers=2, random_state=seed)
rtcl = SegmentICA(n_layers=2, device=device, random_state=seed, progress=False)
components = rtcl.fit(mixing(data.values), data.labels).transform(mixing(data.clean))
signed, unsigned = mcc(data.clean, components), mcc(np.abs(data.clean), components)
print(f"Mean correlation with s: {signed:.2f}, and with |s|: {unsigned:.2f}")
assert signed < 0.2 < 0.9 < unsigned

# %% [markdown]
# So in this chapter **recovery** is the mean correlation with the magnitudes. Here is the recovery
# of both methods in a miniature of the supplement's experiment, with five sources, 64 segments, two
# layers and Laplace outliers.

# %% tags=["hide-input"] tolerance=0.05
live = live_runs("segment-outliers", device).pivot_table("mcc", "method", "contamination")
print(live.round(2).rename(columns="ε = {}".format).rename_axis(index=None, columns=None))
assert live[0.0].min() > 0.97
assert live[0.1]["RTCL"] > max(0.97, live[0.1]["TCL"] + 0.04)

# %% [markdown]
# Both are right on clean data, and only RTCL stays right with outliers.
#
# The full experiments come from
# {doc}`runs that were recorded beforehand <../reference/experiments>`. As in the last chapter there
# are two recipes, and RTCL has $\gamma = 1$ in both. **Our recipe** takes 30,000 steps, and we have
# run it on five data sets in every setting. **The supplement's recipe** takes 512,000 steps, or
# three times as many for ten sources with a tenth of outliers, and we have run it on three. For
# each experiment we give our recipe first, and then the supplement's.


# %% tags=["hide-input", "remove-output"]
their_ten, their_five, ten, five = (
    planned_runs(name, profile, results)
    for name in ("literal-segment-outliers", "literal-segments", "segment-outliers", "segment-ivae")
)

# %% tags=["remove-cell"]
SETTINGS, LEAST_SEEDS = ["contamination", "outliers"], 3


def plot_laws(runs):
    """A panel for each law. The clean runs belong to both."""
    figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 3), sharex=True, sharey=True)
    for axis, (law, title) in zip(axes, LAWS.items(), strict=True):
        panel = runs[(runs["outliers"] == law) | (runs["contamination"] == 0)]
        for method, line in panel.dropna(subset="mcc").groupby("method"):
            plot_runs(axis, line["contamination"], line["mcc"], color=METHODS[method], label=method)
        axis.set(title=title, xticks=[0, 0.03, 0.1])
    figure.supxlabel(r"share of outliers, $\varepsilon$", fontsize="medium")
    axes[0].set_ylabel("recovery")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def complete(runs):
    """The runs of each method in the settings where it has enough data sets."""
    counts = runs.groupby([*SETTINGS, "method"])["mcc"].transform("count")
    return runs[counts >= LEAST_SEEDS].dropna(subset="mcc")


def glue_spreads(name, runs):
    """Each method's mean and standard deviation in each setting."""
    methods, rows = [method for method in METHODS if method in set(runs["method"])], []
    for (share, law), group in runs.dropna(subset="mcc").groupby(SETTINGS):
        cells = [spread(group.loc[group["method"] == method, "mcc"]) for method in methods]
        rows.append([f"{share:.0%} {LAWS[law].split()[0]}" if share else "None", *cells])
    glue_table(name, ["Outliers", *methods], rows)


def duel(claim, runs, rival, origin):
    """RTCL against a rival, in the settings with outliers that are complete for both."""
    runs = runs[(runs["contamination"] > 0) & runs["method"].isin(["RTCL", rival])]
    both = complete(runs).groupby(SETTINGS).filter(lambda group: group["method"].nunique() == 2)
    comparison = contest(claim, both, "RTCL", rival, SETTINGS, origin)
    return comparison._replace(n_planned=runs.groupby(SETTINGS).ngroups)


papers_claims, variants = [], []
for size, table, theirs, ours in ("ten", 1, their_ten, ten), ("five", 2, their_five, five):
    numbers = {}
    for method in ours["method"].unique():
        numbers[f"{method}_clean"] = mean_of(ours, method=method, contamination=0)
        numbers[method] = mean_of(ours, method=method, contamination=0.1)
        numbers[f"their_{method}_clean"] = mean_of(theirs, method=method, contamination=0)
        numbers[f"their_{method}"] = mean_of(theirs, method=method, contamination=0.1)
        if method != "RTCL":
            claim = f"With {size} sources and outliers, RTCL beats {method}"
            if method in set(theirs["method"]):
                stated = f"{claim} (supplement Table {table})"
                papers_claims.append(duel(stated, theirs, method, "inferred"))
            variants.append(duel(f"{claim} under our short recipe", ours, method, "ours"))
    glue_figure(f"segment_{size}", plot_laws(ours))
    glue_spreads(f"segment_{size}_table", ours)
    glue_spreads(f"segment_their_{size}", theirs)
    glue_numbers(**{f"segment_{size}_{key}": value for key, value in numbers.items()})
pairs = their_ten.query("contamination > 0").pivot(index=[*SETTINGS, "seed"], columns="method")
leads = (pairs["mcc", "RTCL"] - pairs["mcc", "TCL"]).dropna()
glue_numbers(segment_n_ahead=(leads > 0).sum(), segment_n_pairs=len(leads))
glue_comparisons("segment_claims", papers_claims)
glue_comparisons("segment_variants", variants)

# %% [markdown]
# ## Ten sources (supplement Table 1)
#
# The first experiment has ten sources, mixed by three layers.
#
# ```{glue:figure} segment_ten
# :name: fig-segment-ten
# :alt: Recovery against the share of outliers for TCL and RTCL, with two kinds of outlier
#
# Ten sources, by our recipe. TCL is slightly better on clean data, and RTCL takes over as
# outliers grow common. A dot is one run, and a line joins the means.
# ```
#
# ````{dropdown} The mean recoveries in this figure, ± their standard deviations
# ```{glue:md} segment_ten_table
# :format: myst
# ```
# ````
#
# With a tenth of outliers RTCL is ahead, and over the two kinds it has
# {glue:text}`segment_ten_RTCL:.2f` against TCL's {glue:text}`segment_ten_TCL:.2f`. So TCL declines,
# though it does not collapse.
#
# Robustness has a small price here. On clean data TCL has {glue:text}`segment_ten_TCL_clean:.3f`
# and RTCL {glue:text}`segment_ten_RTCL_clean:.3f`, and at $\varepsilon = 0.01$ TCL is still level
# or ahead. A likely reason is that RTCL learns more slowly, since it also discounts the clean
# samples that it cannot yet classify. In a short training, that costs more than so few outliers do.
#
# If so, the price should vanish in a long training. By the supplement's recipe, the mean recoveries
# ± their standard deviations are these.
#
# ```{glue:md} segment_their_ten
# :format: myst
# ```
#
# It does vanish. On clean data RTCL now has {glue:text}`segment_ten_their_RTCL_clean:.3f` and TCL
# {glue:text}`segment_ten_their_TCL_clean:.3f`. RTCL hardly notices up to 3% of outliers, which
# already spoil some of TCL's fits. With a tenth of outliers it has
# {glue:text}`segment_ten_their_RTCL:.2f` against {glue:text}`segment_ten_their_TCL:.2f`. So for ten
# sources the supplement's recipe gives a better RTCL than ours does, in seventeen times as many
# steps or more.
#
# ## Five sources, and an autoencoder (supplement Table 2)
#
# A classifier is not the only way to use the segments. The **identifiable variational
# autoencoder**, or **iVAE** {cite:p}`khemakhem2020variational`, models the data itself. Its encoder
# turns a sample into a few hidden variables, and its decoder must rebuild the sample from them. The
# hidden variables are assumed to be independent, with variances that depend on the segment, and
# that is what makes them the sources. They have signs, so we centre them and grade their
# magnitudes.
#
# The second experiment sets iVAE beside the classifiers on an easier problem: five sources and a
# mixing of two layers, which networks of three layers must undo. They have a layer to spare, and
# so could blend the magnitudes. We add no linear ICA, and a high recovery means that they did not,
# although no theorem promises that.
#
# ```{glue:figure} segment_five
# :name: fig-segment-five
# :alt: Recovery against the share of outliers for TCL, RTCL and iVAE, with two kinds of outlier
#
# Five sources, by our recipe. RTCL is all but exact throughout, and iVAE suffers most as outliers
# grow common.
# ```
#
# ````{dropdown} The mean recoveries in this figure, ± their standard deviations
# ```{glue:md} segment_five_table
# :format: myst
# ```
# ````
#
# Here RTCL leads TCL as soon as there are any outliers. iVAE falls from
# {glue:text}`segment_five_iVAE_clean:.2f` on clean data to {glue:text}`segment_five_iVAE:.2f` at
# $\varepsilon = 0.1$. The likely cause lies in its task. It must *rebuild* every sample, and it
# pays the square of its error. So the loudest samples count the most, and those are the outliers. A
# classifier need not rebuild an outlier, and RTCL can even afford to be sure and wrong about one.
#
# The supplement's own contest is between RTCL and iVAE alone. It gives both the same network, with
# ReLU units in place of maxout, and the same long training. Here are its mean recoveries, ± their
# standard deviations.
#
# ```{glue:md} segment_their_five
# :format: myst
# ```
#
# The long training does not rescue iVAE. But RTCL is less steady here than under our recipe: with
# outliers, some of its runs end far below the others.
#
# ## The verdicts
#
# Section G.1 of the supplement describes both experiments, but their results are in the main text
# of the 2020 paper, which we do not have. So we can test only what its abstract says, that the
# robust methods do better than the others when there are outliers. We *infer* two claims from
# that, and judge them on the runs by the supplement's recipe, by
# {ref}`the rule for verdicts <verdict-rule>`. As in the last chapter, a lead is clear if it is
# above 0.01 and above two standard errors.
#
# ```{glue:md} segment_claims
# :format: myst
# ```
#
# With ten sources, RTCL is ahead on {glue:text}`segment_n_ahead` of the
# {glue:text}`segment_n_pairs` data sets that have outliers, though all come from the same three
# seeds. Most settings are open even so, because the lead is small with 1% of outliers, and with
# more of them TCL varies too much for three data sets.
#
# ```{dropdown} What we chose, and where we depart from the supplement
# - The value $\gamma = 1$, the shares of outliers below 0.1 and the noise of iVAE's decoder are
#   our choices.
# - The supplement says that it correlates the components with the sources. Components that end in
#   an absolute value cannot correlate with those, as we saw, so we take it to mean their
#   magnitudes.
# - It says that RTCL and iVAE shared one network, with ReLU units, so by its recipe both have
#   those. iVAE's last layer is twice as wide, since it also says how sure it is of each value. The
#   supplement does not give the starting weights, and we draw them as torch's linear layer does.
#
# Our own recipe trains far more briefly, and learns the weights of the classifier's last layer as
# logarithms. Under it we gave iVAE a decaying learning rate, and chose that rate and the decoder's
# noise among six combinations, by the true sources of data sets that are not reported here. It has
# the same robust whitening as RTCL, and takes 16,384 steps. Under this recipe iVAE alone has ReLU
# units, and the classifiers keep the maxout units of the first experiment.
# ```
#
# The results by our own recipe test no claim of the supplement, and stand apart as our variants.
#
# ````{dropdown} The same contests under our recipe
# ```{glue:md} segment_variants
# :format: myst
# ```
# ````
#
# ## Summary
#
# - Under the cross entropy, an outlier in a quiet segment costs far more than a clean sample. Under
#   the $\gamma$-cross entropy it can only fail to earn its credit.
# - With five sources, a tenth of outliers and our short recipe, RTCL has a recovery of
#   {glue:text}`segment_five_RTCL:.3f` and TCL of {glue:text}`segment_five_TCL:.2f`.
# - With ten sources and our short recipe, RTCL is clearly ahead only when a tenth of the samples
#   are outliers, with {glue:text}`segment_ten_RTCL:.2f` against {glue:text}`segment_ten_TCL:.2f`.
#   On clean data it is a little behind, with {glue:text}`segment_ten_RTCL_clean:.3f` against
#   {glue:text}`segment_ten_TCL_clean:.3f`. By the supplement's long recipe it pays no such price,
#   and has {glue:text}`segment_ten_their_RTCL_clean:.3f`.
# - Many outliers hurt the autoencoder most, under either recipe, probably because it has to rebuild
#   them as well.
#
# ## Exercises
#
# **Exercise 1.** One Laplace source has the scale 0.05 in a quiet segment and 0.5 in a loud one,
# and the two segments are equally long. An outlier of size 3 falls in the quiet segment. What does
# it cost the best classifier for the clean source, under the ordinary cross entropy? Give the
# answer in nats, to one decimal place. The Laplace density of scale $\beta$ is
# $e^{-\lvert s \rvert / \beta} / 2\beta$.

# %% tags=["hide-cell", "solution"]
# The loud segment's logit is higher by 3 / 0.05 − 3 / 0.5 − log(0.5 / 0.05). The classifier is then
# all but sure of the wrong segment, and the cost is that gap.
gap = 3 / 0.05 - 3 / 0.5 - np.log(0.5 / 0.05)
scales = np.array([0.05, 0.5])
assert abs(-log_softmax(-3 / scales - np.log(2 * scales))[0] - gap) < 1e-6
exercise_1 = Exercise(gap, hint="Compare the two log densities, with their 1 / 2β.", tolerance=0.1)

# %% tags=["exercise"]
my_answer = None
exercise_1.check(my_answer)

# %% [markdown]
# **Exercise 2.** Laplace outliers say nothing about the segment. So why can TCL's classifier not
# simply answer "any segment" when it meets one?
#
# ```{dropdown} Solution
# Its logits are linear in its features. If the features are the magnitudes, a large sample makes it
# ever more sure of the loudest segment. To be unsure instead, the encoder must map large samples
# back to moderate features. It has then stopped returning the magnitudes, which is the harm that we
# measured. RTCL has no such need, since being sure and wrong costs it only one sample's credit.
# ```
