# %% [markdown]
# # Time series: few samples and many outliers
#
# The theory of the earlier chapters says that every objective leads to the sources on clean data,
# and that the $\gamma$-cross entropy stays near them when outliers arrive. But those are statements
# about the best possible critic, given unlimited data. They do not say what a network *finds* with
# a finite sample and a finite training. Only an experiment can tell us that.
#
# This chapter repeats the experiments on time series of the book's two papers,
# {cite:t}`sasaki2022representation`, which we call **J**, and the supplement to
# {cite:t}`sasaki2020robust`, which we call **S**. You will learn
#
# - which objective needs the fewest samples;
# - which one survives the most outliers;
# - how much those answers depend on the critic, and on the way that $\gamma$ is set.
#
# The symbols are those of the {doc}`notation page <../notation>`.

# %% tags=["parameters"]
seed = 0  # for the first picture and the small fits; a recorded run has its own seed
device = "cpu"
results = "book/results"  # the folder of recorded runs, and their profile
profile = "full"

# %% tags=["hide-input"]
import warnings
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from ratiolearn import TemporalICA
from ratiolearn.book.experiments import problems
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, plot_runs, use_book_style
from ratiolearn.book.results import (
    Comparison,
    contest,
    glue_comparisons,
    glue_means,
    glue_table,
    mean_of,
    recorded_runs,
    spread,
)
from ratiolearn.datasets import (
    autoregressive_sources,
    random_mixing,
    replaced_autoregressive_sources,
)
from ratiolearn.metrics import mcc

use_book_style()
STYLES = {
    "PCL": {"color": COLOURS["logistic"]},
    "DV-PCL": {"color": COLOURS["dv"]},
    "RPCL": {"color": COLOURS["gamma"]},
    "RPCL ramp": {"color": COLOURS["gamma"], "ls": "--"},
}


def plot_methods(panels, x, xlabel, **axis_settings):
    """A panel for each (title, runs), with a line for each method."""
    figure, axes = plt.subplots(
        1, len(panels), figsize=(TEXT_WIDTH, 2.9), sharey=True, squeeze=False
    )
    for axis, (title, runs) in zip(axes[0], panels, strict=True):
        for method, line in runs.groupby("method"):
            plot_runs(axis, line[x], line["mcc"], label=method, **STYLES[method])
        axis.set(title=title, xlabel=xlabel, **axis_settings)
    axes[0, 0].set_ylabel("MCC")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure


def by_depth(runs):
    return [(f"depth {depth}", panel) for depth, panel in runs.groupby("n_layers")]


# %% [markdown]
# ## The experiment
#
# On real data nobody knows the sources, so the papers make their own. There are ten, and they are
# independent. Each keeps a part of its last value and adds noise with heavy tails:
#
# $$
# s_i(t) = 0.7\,s_i(t-1) + \text{Laplace noise}.
# $$
#
# A random invertible network mixes them, as at the {doc}`cocktail party <cocktail-party>`. Its
# number of layers is the **depth**, which runs from one, a linear mixture, to five. An encoder of
# the same depth then learns to tell true pairs $\big(x(t), x(t-1)\big)$ from shuffled ones. We
# grade it on fresh data without outliers by the **MCC**, the mean absolute correlation between each
# source and the output that matches it.
#
# The two papers add outliers in different ways. In both, $\varepsilon$ is the chance that a time
# step is struck, and all ten sources are struck together.
#
# - J spoils a **transition**. Each source jumps to $-0.7\,s_i(t-1)$ plus Gaussian noise, and the
#   process carries on from there. That spoils one pair.
# - S **replaces a sample** by loud noise, and the process underneath does not notice. That spoils
#   two pairs, the one that ends at the sample and the one that starts there.

# %% tags=["remove-cell"]
laws = {
    "J: outlying transitions": autoregressive_sources,
    "S: replaced samples": replaced_autoregressive_sources,
}
figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 3.2))
for axis, (title, law) in zip(axes, laws.items(), strict=True):
    s, is_outlier = law(3000, 1, contamination=0.1, random_state=seed)
    is_spoiled = is_outlier[1:] | (is_outlier[:-1] & title.startswith("S"))
    for rows, colour in (~is_spoiled, COLOURS["truth"]), (is_spoiled, COLOURS["logistic"]):
        axis.plot(s[:-1][rows], s[1:][rows], ".", ms=2, color=colour, alpha=0.4)
        slope, intercept = np.polyfit(s[:-1, 0][rows], s[1:, 0][rows], 1)
        axis.axline((0, intercept), slope=slope, color=colour, lw=1.5, zorder=3)
    axis.set(title=title, xlabel="$s(t-1)$", ylabel="$s(t)$")
glue_figure("temporal_pairs", figure)

# %% [markdown]
# ```{glue:figure} temporal_pairs
# :name: fig-temporal-pairs
# :alt: Clean pairs lie along a rising ridge; J's outliers have a falling trend, and S's none
#
# True pairs of one source at $\varepsilon = 0.1$, with the spoiled ones in orange and a straight
# line fitted to each kind. Clean pairs lie along a rising ridge. J's outliers have a falling trend
# of their own, which contradicts it. The outliers of S have no trend at all.
# ```
#
# ### The four methods
#
# Learning from true and shuffled pairs of a time series is called *permutation contrastive
# learning*, and the methods are named after it. They share the encoder, the critic and the
# optimiser, and differ only in the objective.
#
# | Method | Its objective |
# |---|---|
# | **PCL** | Logistic regression, as in the original method {cite:p}`hyvarinen2017nonlinear`. |
# | **DV-PCL** | The Donsker-Varadhan bound on mutual information, {eq}`bound-objectives`. |
# | **RPCL** | "Robust PCL": the $\gamma$-cross entropy {eq}`gamma-objective`, with $\gamma = 1$. |
# | **RPCL ramp** | The same, but $\gamma$ rises in 16 equal stages from 0 to 5 during training. |
#
# We call that rising schedule the **ramp**. It is J's choice, while a fixed $\gamma$ is this
# package's default. Here is the experiment in miniature, with five sources, two layers and J's
# outliers. We leave the ramp for later.

# %%
rng = np.random.default_rng(seed)
mixer = random_mixing(5, n_layers=2, random_state=rng)
truth = autoregressive_sources(10_000, 5, random_state=rng).values  # clean, for grading


def recovery(objective, sources):
    ica = TemporalICA(objective=objective, n_layers=2, device=device, random_state=seed)
    ica.set_params(progress=False).fit(mixer(sources))
    return mcc(truth, ica.transform(mixer(truth)))


live = pd.DataFrame()
for share in (0.0, 0.3):
    sources = autoregressive_sources(20_000, 5, contamination=share, random_state=rng).values
    for method, objective in {"PCL": "logistic", "DV-PCL": "dv", "RPCL": "gamma"}.items():
        live.loc[method, f"ε = {share}"] = recovery(objective, sources)

# %% tags=["hide-input"] tolerance=0.1
print(live.round(2))
assert live["ε = 0.0"].min() > 0.97
assert live.loc["RPCL", "ε = 0.3"] > max(0.97, live.loc["PCL", "ε = 0.3"] + 0.1)

# %% [markdown]
# Each number is an MCC. On clean data all three methods recover the sources. With outliers, PCL
# loses them and RPCL does not. Nor does DV-PCL, which is a surprise that we will have to explain.
# That is one small data set, though, and we want to know what holds in general.
#
# ### From one run to many
#
# The rest of the chapter draws on {doc}`runs that were recorded beforehand
# <../reference/experiments>`, at the papers' sizes. Each setting is repeated on five data sets with
# different mixers, or on three beyond three layers.
#
# Everything about training other than the objective, such as its length and its optimiser, makes up
# a **recipe**. J's recipe makes 1,600 passes through the data, with the Adam optimiser at a fixed
# rate and one shuffled pair for each true one. That is 625,000 steps on 100,000 samples, so we can
# afford it only for some settings, on two or three data sets. The rest use
# {doc}`our own recipe <../reference/training>`, which takes 30,000 steps at three layers. It also
# changes the critic. For one output, let $e$ be a pair's distance
# from the ridge. The papers' **ridge critic** {eq}`ridge-critic` lowers the logit by
# $\lvert e \rvert$. Our **Student critic** lowers it by a multiple of $\log(1 + e^2)$, as the log
# density of Student's $t$ does. We will come back to see what each of these changes does.

# %% tags=["hide-input"]
clean, spoiled, replaced, literal = (
    recorded_runs(name, profile, results)
    for name in ("sample-size", "contamination", "replaced-samples", "literal-recipe")
)
their_clean, their_spoiled, their_replaced = (
    recorded_runs(f"literal-{name}", profile, results)
    for name in ("sample-size", "contamination", "replaced")
)
control, spoiled = spoiled.query("critic == 'absolute'"), spoiled.query("critic != 'absolute'")

# %% tags=["remove-cell"]
glue_figure("temporal_sizes", plot_methods(by_depth(clean), "n_samples", "samples", xscale="log"))
glue_means("temporal_sizes_table", clean, {"n_layers": "Depth", "n_samples": "Samples"})
glue_numbers(
    temporal_few_dv=mean_of(clean, method="DV-PCL", n_layers=2, n_samples=2000),
    temporal_few_pcl=mean_of(clean, method="PCL", n_layers=2, n_samples=2000),
    temporal_few_rpcl=mean_of(clean, method="RPCL", n_layers=2, n_samples=2000),
    temporal_deepest_dv=mean_of(clean, method="DV-PCL", n_layers=5, n_samples=100_000),
)

# %% [markdown]
# ## How many samples does it take?
#
# J first leaves the outliers out, and plots the MCC against the number of samples at each depth
# (its Figure 1). It finds that all the methods do about equally well with many samples, and that
# DV-PCL tends to do best with few. Here is the same plot, first with our recipe.
#
# ```{glue:figure} temporal_sizes
# :name: fig-temporal-sizes
# :alt: Recovery against the number of samples, for each depth and method
#
# The deeper the mixing, the more samples it takes, and DV-PCL tends to need the fewest. A dot is
# one run, and a line joins the means.
# ```
#
# ````{dropdown} The mean MCCs in this figure
# ```{glue:md} temporal_sizes_table
# :format: myst
# ```
# ````
#
# A linear mixture is easy for every method. At two layers we see just what J describes: with 2,000
# samples DV-PCL reaches {glue:text}`temporal_few_dv:.2f`, while PCL has
# {glue:text}`temporal_few_pcl:.2f` and RPCL {glue:text}`temporal_few_rpcl:.2f`. At three layers
# nothing works with so few samples, and the same gap opens at the next size up. At four and five
# layers we skipped that size, and the gap shows at 32,000 samples.
#
# Why should Donsker-Varadhan need less data? J suggests that it is because this objective estimates
# the ratio by way of the Kullback-Leibler divergence, which tends to be accurate. Another possible
# reason is that the logistic and $\gamma$ objectives stop rewarding a pair once it is classified
# correctly. A network that has memorised a few thousand true pairs then has little left to learn
# from, while Donsker-Varadhan goes on rewarding every true pair in proportion to its logit.
#
# With plenty of data the methods are alike at one and two layers, but only roughly so beyond. At
# three layers RPCL is best even though there are no outliers, and PCL and the ramp fall short on
# some data sets. At five layers no method recovers the sources well in so brief a training. DV-PCL
# comes closest, with {glue:text}`temporal_deepest_dv:.2f`.

# %% tags=["remove-cell"]
figure = plot_methods(by_depth(their_clean), "n_samples", "thousands", xscale="log")
sizes = sorted(their_clean["n_samples"].unique())
for axis in figure.axes:
    axis.set_xticks(sizes, [f"{size / 1000:g}" for size in sizes])
    axis.minorticks_off()
figure.supxlabel("number of samples", fontsize="medium")
glue_figure("temporal_their_sizes", figure)
glue_means("temporal_their_sizes_table", their_clean, {"n_layers": "Depth", "n_samples": "Samples"})

# %% [markdown]
# Does the same happen with J's own recipe and critic? We ran those up to 32,000 samples, and
# at up to three layers also with J's 100,000.
#
# ```{glue:figure} temporal_their_sizes
# :name: fig-temporal-their-sizes
# :alt: Recovery against the number of samples under J's recipe, for each depth and method
#
# Under J's recipe the methods are closer together. DV-PCL tends to lead a little where all of them
# do badly, and PCL leads where the data nearly suffices.
# ```
#
# ````{dropdown} The mean MCCs in this figure
# ```{glue:md} temporal_their_sizes_table
# :format: myst
# ```
# ````
#
# The tendency that J describes shows at three layers and beyond, where DV-PCL is mostly ahead while
# the samples are too few for any method. But the lead is small, and at one and two layers it is
# reversed: there PCL does best with 2,000 samples. So how much the objective matters depends on the
# recipe.

# %% tags=["remove-cell"]
SHARE = r"outliers, $\varepsilon$"
glue_figure("temporal_outliers", plot_methods(by_depth(spoiled), "contamination", SHARE))
glue_means("temporal_outliers_table", spoiled, {"n_layers": "Depth", "contamination": "ε"})
critics = [("our Student critic", spoiled.query("n_layers == 2")), ("J's ridge critic", control)]
glue_figure("temporal_critics", plot_methods(critics, "contamination", SHARE))
glue_means("temporal_critics_table", control, {"contamination": "ε"})
glue_numbers(
    temporal_many_pcl=mean_of(spoiled, method="PCL", n_layers=3, contamination=0.3),
    temporal_many_rpcl=mean_of(spoiled, method="RPCL", n_layers=3, contamination=0.3),
    temporal_many_ramp=mean_of(spoiled, method="RPCL ramp", n_layers=3, contamination=0.3),
    temporal_student_dv=mean_of(spoiled, method="DV-PCL", n_layers=2, contamination=0.3),
    temporal_ridge_dv=mean_of(control, method="DV-PCL", contamination=0.3),
    temporal_ridge_pcl=mean_of(control, method="PCL", contamination=0.3),
)

# %% [markdown]
# ## How many outliers can it bear?
#
# Next J fixes the data at 100,000 samples, and plots the MCC against the share $\varepsilon$ of
# spoiled transitions (its Figure 2). It finds that every method copes with a linear mixture. On
# deeper ones PCL and DV-PCL decline quickly, while RPCL with the ramp stays high. Here are our
# runs.
#
# ```{glue:figure} temporal_outliers
# :name: fig-temporal-outliers
# :alt: Recovery against the share of outliers, for each depth and method
#
# With $\gamma$ fixed, RPCL barely notices 30% of outliers at up to three layers. With the ramp,
# squeezed into our short training, it lasts only a little longer than PCL, and trails DV-PCL.
# ```
#
# ````{dropdown} The mean MCCs in this figure
# ```{glue:md} temporal_outliers_table
# :format: myst
# ```
# ````
#
# The main lesson is J's. At three layers and $\varepsilon = 0.3$, PCL has fallen to
# {glue:text}`temporal_many_pcl:.2f`, and RPCL still has {glue:text}`temporal_many_rpcl:.2f`. The
# protection has a limit, however. At four and five layers 10% of outliers cost RPCL little, but at
# 30% every method fails, and RPCL falls below DV-PCL.
#
# Two things in the figure are not as J found them. The ramp does badly, and DV-PCL does well. When
# a repeat disagrees with the original, the first suspects are the things that we changed, so we
# take these in turn.
#
# ### Why does the ramp fail?
#
# The ramp differs from our fixed $\gamma$ in two ways: it starts at zero, and it ends higher, at 5.
# To find out which matters, we try both schedules with both final values. There are three new data
# sets, with two layers and 30% of outliers, and we print the mean ± the standard deviation.

# %% tags=["hide-input", "nbval-ignore-output"]
schedules = {(kind, gamma): [] for kind in ("fixed at", "ramp to") for gamma in (1, 5)}
for k in range(seed, seed + 3):
    data = problems.temporal(k, n_layers=2, contamination=0.3)
    for gamma in (1, 5):
        ica = TemporalICA(gamma=gamma, n_layers=2, device=device, random_state=k, progress=False)
        schedules["fixed at", gamma].append(data.recovery(ica.fit(data.X)))
        ica.recipe = replace(ica.recipe_, gamma_ramp=tuple(np.linspace(0, gamma, 16).tolist()))
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            schedules["ramp to", gamma].append(data.recovery(ica.fit(data.X)))
for (kind, gamma), values in schedules.items():
    print(f"γ {kind:8} {gamma}: MCC {spread(values, 2)}")
for gamma in (1, 5):
    assert np.mean(schedules["fixed at", gamma]) > 0.9 > 0.7 > np.mean(schedules["ramp to", gamma])

# %% [markdown]
# Both fixed values work and both ramps fail, so the harm comes from starting at zero. (A ramp is so
# unstable here that the rounding of another computer can change its result.)
#
# At $\gamma = 0$ the objective is logistic regression, so the ramp begins as PCL and is misled as
# PCL is. By the time $\gamma$ is large, the fit already describes the outliers. A robust objective
# discounts the pairs that the current fit finds implausible, and those now include the clean pairs
# that could correct it ({doc}`gamma-limits`). So it defends a bad fit as firmly as a good one.
#
# Up to three layers, each stage of the ramp lasts twenty times as long under J's recipe, or more.
# That may give the fit time to escape, and we test it below.
#
# ### Why is DV-PCL so robust?
#
# Donsker-Varadhan gives full weight to every true pair, however absurd, so in theory an outlier can
# move it without limit ({doc}`gamma-robustness`). But the Student critic's logit changes only as
# the logarithm of a pair's distance from the ridge, so no outlier can get an extreme logit. Perhaps
# the critic is doing the work. To see, we put J's ridge critic back, at two layers, and change
# nothing else.
#
# ```{glue:figure} temporal_critics
# :name: fig-temporal-critics
# :alt: The four methods at two layers, with our critic and with the paper's
#
# With the ridge critic, DV-PCL declines steadily as outliers grow common. RPCL with a fixed
# $\gamma$ is robust with either critic.
# ```
#
# ````{dropdown} The mean MCCs with the ridge critic
# ```{glue:md} temporal_critics_table
# :format: myst
# ```
# ````
#
# At $\varepsilon = 0.3$, changing the critic takes DV-PCL from {glue:text}`temporal_student_dv:.2f`
# to {glue:text}`temporal_ridge_dv:.2f`. So much of its robustness did belong to the critic. It
# still declines more slowly than PCL, which ends at {glue:text}`temporal_ridge_pcl:.2f`. With this
# critic the ramp keeps up with DV-PCL to $\varepsilon = 0.2$, and falls behind only at 0.3.
#
# ### With J's own recipe
#
# Finally we undo all our changes at once, and train as J does, at up to three layers.

# %% tags=["remove-cell"]
figure = plot_methods(by_depth(their_spoiled), "contamination", SHARE)
glue_figure("temporal_their_outliers", figure)
headings = {"n_layers": "Depth", "contamination": "ε"}
glue_means("temporal_their_outliers_table", their_spoiled, headings)

# %% [markdown]
# ```{glue:figure} temporal_their_outliers
# :name: fig-temporal-their-outliers
# :alt: Recovery against the share of outliers under J's recipe, at one to three layers
#
# Under J's recipe the ramp stays high as outliers grow common, and PCL collapses. DV-PCL nearly
# keeps up with the ramp at two layers, and falls far behind at three.
# ```
#
# ````{dropdown} The mean MCCs in this figure
# ```{glue:md} temporal_their_outliers_table
# :format: myst
# ```
# ````
#
# This is much closer to J's Figure 2. Two details still differ: DV-PCL lasts longer than J says,
# and 30% of outliers disturb PCL even on a linear mixture. At three layers we have five data sets,
# and a fixed $\gamma$ as well, so we can set the two recipes side by side.

# %% tags=["remove-cell"]
ours, theirs = spoiled.query("n_layers == 3"), literal.query("critic == 'auto'")
figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 2.8), sharex=True, sharey=True)
for axis, share, title in zip(axes, (0, 0.3), ("no outliers", "30% of outliers"), strict=True):
    for row, (method, style) in enumerate(STYLES.items()):
        for runs, shift, face in (theirs, -0.15, style["color"]), (ours, 0.15, "none"):
            values = runs.loc[(runs["method"] == method) & (runs["contamination"] == share), "mcc"]
            axis.plot(values, [row + shift] * len(values), "o", color=style["color"], mfc=face)
    axis.set_yticks(range(len(STYLES)), list(STYLES))
    axis.set(title=title, xlabel="MCC", ylim=(len(STYLES) - 0.5, -0.5))
    axis.grid(axis="y", color="#EEEEEE")
for label, face in ("J's recipe", "black"), ("our recipe", "none"):
    axes[0].plot([], [], "o", color="black", mfc=face, label=label)
axes[0].legend(loc="center left")
glue_figure("temporal_recipes", figure)

rows = [
    (method, f"{share:g}", *(spread(runs.query(where)["mcc"]) for runs in (ours, theirs)))
    for share in (0, 0.3)
    for method in STYLES
    for where in [f"method == {method!r} and contamination == {share}"]
]
glue_table("temporal_literal", ("Method", "ε", "Our recipe", "J's recipe"), rows)
glue_numbers(
    temporal_literal_pcl=mean_of(theirs, method="PCL", contamination=0.3),
    temporal_literal_dv=mean_of(theirs, method="DV-PCL", contamination=0.3),
    temporal_literal_rpcl=mean_of(theirs, method="RPCL", contamination=0.3),
    temporal_literal_ramp=mean_of(theirs, method="RPCL ramp", contamination=0.3),
    temporal_printed=mean_of(literal, critic="printed"),
)

# %% [markdown]
# ```{glue:figure} temporal_recipes
# :name: fig-temporal-recipes
# :alt: The four methods at three layers under J's recipe and ours, without and with outliers
#
# Under J's recipe (filled dots) the methods fall into J's order: outliers ruin PCL and DV-PCL, and
# the ramp withstands them. A fixed $\gamma$ does better still. A dot is one run.
# ```
#
# ````{dropdown} The mean MCCs in this figure, ± their standard deviations
# ```{glue:md} temporal_literal
# :format: myst
# ```
# ````
#
# Now we see what J saw. With 30% of outliers, PCL has {glue:text}`temporal_literal_pcl:.2f` and
# DV-PCL {glue:text}`temporal_literal_dv:.2f`, while the ramp has
# {glue:text}`temporal_literal_ramp:.2f`. Under our recipe the ramp had only
# {glue:text}`temporal_many_ramp:.2f`, so its collapse was caused by our recipe.
#
# Holding $\gamma$ at 1 is better than the ramp under J's recipe too, with outliers
# ({glue:text}`temporal_literal_rpcl:.2f`) and without. Here we have not separated the ramp's start
# from its larger final $\gamma$, and either may be the cause. For a fixed $\gamma$ our recipe adds
# a little more, in a fraction of the time. It does not suit every objective: on clean data, PCL is
# steadier with J's long training than with ours.
#
# ## When samples are replaced by noise
#
# So far the outliers have been J's spoiled transitions. S compares PCL with RPCL when samples are
# replaced instead, on 65,536 samples at three layers (its section G.2). It does not say which
# $\gamma$ it used, so we run our default and a larger one, with our recipe.

# %% tags=["remove-cell"]
replaced.loc[replaced["method"] == "PCL", "gamma"] = 0.0  # PCL ignores the recorded setting
figure, axis = plt.subplots(figsize=(TEXT_WIDTH * 0.7, 2.9))
for (method, gamma), line in replaced.groupby(["method", "gamma"]):
    label = f"RPCL, γ = {gamma:g}" if method == "RPCL" else method
    style = STYLES[method] | {"ls": ":" if gamma > 1 else "-", "label": label}
    plot_runs(axis, line["contamination"], line["mcc"], **style)
axis.set(xlabel="share of samples replaced", ylabel="MCC")
axis.legend()
glue_figure("temporal_replaced", figure)
named = [f"{run.method}, γ = {run.gamma:g}" for run in replaced.itertuples()]
glue_means("temporal_replaced_table", replaced.assign(method=named), {"contamination": "ε"})
glue_numbers(
    temporal_replaced_pcl=mean_of(replaced, gamma=0, contamination=0.2),
    temporal_replaced_default=mean_of(replaced, gamma=1, contamination=0.2),
    temporal_replaced_larger=mean_of(replaced, gamma=2.5, contamination=0.2),
    temporal_their_replaced_pcl=mean_of(their_replaced, method="PCL", contamination=0.1),
    temporal_their_replaced_rpcl=mean_of(their_replaced, method="RPCL", contamination=0.1),
    temporal_their_few_pcl=mean_of(their_replaced, method="PCL", contamination=0.03),
    temporal_their_few_rpcl=mean_of(their_replaced, method="RPCL", contamination=0.03),
)

# %% [markdown]
# ```{glue:figure} temporal_replaced
# :name: fig-temporal-replaced
# :width: 560px
# :alt: Recovery against the share of replaced samples, for PCL and RPCL at two values of gamma
#
# RPCL beats PCL on replaced samples too, and a larger $\gamma$ holds out longer.
# ```
#
# ````{dropdown} The mean MCCs in this figure
# ```{glue:md} temporal_replaced_table
# :format: myst
# ```
# ````
#
# At the same $\varepsilon$, replaced samples are harder for RPCL than spoiled transitions are,
# because nearly twice as many pairs are spoiled. With a fifth of the samples replaced, PCL has
# {glue:text}`temporal_replaced_pcl:.2f`, and RPCL has {glue:text}`temporal_replaced_default:.2f` at
# $\gamma = 1$ and {glue:text}`temporal_replaced_larger:.2f` at $\gamma = 2.5$. So the more outliers
# you expect, the larger the $\gamma$ that you need ({ref}`choosing-gamma`). Notice that PCL is
# behind even with no outliers, as it was on J's data at this depth. Only the growth of the gap is
# due to robustness.
#
# S has a long recipe of its own, with which we repeated two of the settings. With a tenth of the
# samples replaced, PCL then has {glue:text}`temporal_their_replaced_pcl:.2f` and RPCL, at
# $\gamma = 1$, has {glue:text}`temporal_their_replaced_rpcl:.2f`. With 3% replaced they have
# {glue:text}`temporal_their_few_pcl:.2f` and {glue:text}`temporal_their_few_rpcl:.2f`.

# %% tags=["remove-cell"]
depth_and_share = ["n_layers", "contamination"]
deep, their_deep = (
    runs.query("contamination > 0 and n_layers > 1") for runs in (spoiled, their_spoiled)
)


def all_do_well(claim, runs, settings):
    """In each setting, whether even the worst method's mean is above 0.9."""
    means = runs.groupby([*settings, "method"])["mcc"].mean()
    worst = means.groupby(level=settings).min() if len(means) else pd.Series()
    return Comparison(claim, f"{spread(runs['mcc'])} over all methods", list(worst > 0.9))


RIVALS, RAMP = ("PCL", "DV-PCL"), "RPCL ramp"
spoiled_control = control.query("contamination > 0")
glue_comparisons(
    "temporal_claims",
    [
        all_do_well(
            "With many clean samples, every method recovers the sources well (J Figure 1). We ask "
            "for an MCC of 0.9 with 100,000 samples, at each depth up to three",
            their_spoiled.query("contamination == 0"),
            ["n_layers"],
        ),
        *(
            contest(
                f"With few clean samples, DV-PCL tends to recover the sources better than {name} "
                "(J Figure 1). We run 2,000 and 8,000 samples at each depth",
                their_clean.query("n_samples <= 8000"), "DV-PCL", rival, ["n_layers", "n_samples"],
            )
            for rival, name in [("PCL", "PCL"), (RAMP, "RPCL with the ramp")]
        ),
        all_do_well(
            "On a linear mixture with outliers, every method recovers the sources well "
            "(J Figure 2). We ask for an MCC of 0.9 at each share of outliers",
            their_spoiled.query("contamination > 0 and n_layers == 1"),
            ["contamination"],
        ),
        *(
            contest(
                f"On a nonlinear mixture with outliers, RPCL with the ramp beats {rival} "
                "(J Figure 2). We run two and three layers, with 10% and 30% of outliers",
                their_deep, RAMP, rival, depth_and_share,
            )
            for rival in RIVALS
        ),
        contest(
            "When samples are replaced by noise, RPCL beats PCL (S section G.2)",
            their_replaced, "RPCL", "PCL", "contamination", origin="inferred",
        ),
        contest(
            "With 2,000 clean samples, DV-PCL beats PCL under our short recipe",
            clean.query("n_samples == 2000"), "DV-PCL", "PCL", "n_layers", origin="ours",
        ),
        *(
            contest(
                f"On a nonlinear mixture with outliers, RPCL with {name} beats {rival} under our "
                "short recipe",
                deep, method, rival, depth_and_share, origin="ours",
            )
            for method, name in [(RAMP, "the ramp"), ("RPCL", "a fixed γ")]
            for rival in RIVALS
        ),
        contest(
            "On two layers with outliers, RPCL with a fixed γ beats DV-PCL when both have "
            "J's critic",
            spoiled_control, "RPCL", "DV-PCL", "contamination", origin="ours",
        ),
        contest(
            "When samples are replaced by noise, RPCL beats PCL under our short recipe",
            replaced.query("contamination > 0 and gamma <= 1"),
            "RPCL", "PCL", "contamination", origin="ours",
        ),
    ],
)  # fmt: skip

# %% [markdown]
# ## Summary
#
# - On short, clean data, try Donsker-Varadhan first. Under our recipe it tends to need the fewest
#   samples, as J says. Under J's recipe its lead is small, and only at three layers or more.
# - Against outliers, use the $\gamma$-cross entropy, as both papers say. Beyond three layers,
#   however, $\gamma = 1$ does not survive 30% of outliers, and Donsker-Varadhan fails less badly.
# - Hold $\gamma$ fixed from the start. Raising it from zero works under J's long training, but a
#   fixed value does better under either recipe.
# - A critic whose logit falls only logarithmically is a second source of robustness, which neither
#   paper uses. With it, $\gamma = 1$ clearly beats Donsker-Varadhan in only a minority of settings,
#   and on nonlinear mixtures with outliers the ramp beats it in none.
#
# ## Exercises
#
# **Exercise 1.** With J's outliers at $\varepsilon = 0.3$, what is the best linear prediction of
# $s_i(t)$ from $s_i(t-1)$? What does that do to a critic whose ridge follows the average pair?
#
# ```{dropdown} Solution
# The slope is $0.7(1 - \varepsilon) - 0.7\varepsilon = 0.7(1 - 2\varepsilon)$, which is 0.28. At
# $\varepsilon = 1/2$ it vanishes. A ridge at the average slope fits neither kind of pair. It tells
# true pairs from shuffled ones so poorly that the encoder may gain more by measuring something
# else, such as the loudness that all the sources share after a jump.
# ```

# %% tags=["remove-cell"]
# This confirms the first solution.
s = autoregressive_sources(200_000, 1, contamination=0.3, random_state=seed).values[:, 0]
assert abs(s[1:] @ s[:-1] / (s @ s) - 0.7 * (1 - 2 * 0.3)) < 0.02

# %% [markdown]
# **Exercise 2.** J's outliers strike all the sources at once. Why is that worse for unmixing than
# if each source had outliers at times of its own?
#
# ```{dropdown} Solution
# With outliers at independent times the sources would still be independent, each with an odd
# distribution of its own. A critic that is a sum over outputs could then still equal the log ratio.
# Shared outliers make the sources dependent, so no such sum is exact ({doc}`outliers-in-ica`).
# ```
#
# **Exercise 3 (code).** Test the last answer on the miniature experiment. Draw the five sources one
# at a time, so that each has 30% of outliers at times of its own, and train PCL on their mixture
# with `recovery`. Compare its MCC with the one that PCL had when the outliers were shared.

# %% tags=["hide-cell", "solution"] tolerance=0.05
draws = [autoregressive_sources(20_000, 1, contamination=0.3, random_state=rng) for _ in range(5)]
with_own_times = recovery("logistic", np.hstack([draw.values for draw in draws]))
print(f"PCL, when each source has outliers at its own times: MCC {with_own_times:.2f}")
assert with_own_times > max(0.95, live.loc["PCL", "ε = 0.3"] + 0.1)

# %% [markdown]
# ## Notes on the papers
#
# **The verdicts.** We do not have the values behind J's plots, or the tables in the main text of
# the paper to which S is the supplement. So the claims that we can test are the orderings that the
# papers state in words, and one that we infer from their theory. We test those with the papers'
# own recipes, and mark what we found with ours as our variant.
#
# A *setting* is one depth with one number of samples or one share of outliers. One method *beats*
# another in a setting if, on the same data sets, its mean lead in MCC is above 0.01 and above two
# standard errors. It can do so even where both fail. A verdict counts the settings in which the
# claim held, and the middle column gives the mean MCC ± its standard deviation over all of them.
#
# ```{glue:md} temporal_claims
# :format: myst
# ```
#
# **How our runs differ from the papers'.** The recipe and the critic were discussed above. Besides:
#
# - J repeats each setting ten times. With our recipe we do so five times, or three times on a
#   coarser grid beyond three layers. With the papers' recipes we do so three times. So few runs can
#   show only a large lead to be clear.
# - The numbers of samples and the shares of outliers are our choice, up to the largest in the text.
# - The papers do not say how the mixer's weights are drawn, and we follow
#   {cite:t}`hyvarinen2017nonlinear`.
#
# **The sign of the critic.** J prints the ridge critic with the opposite sign (its eq 42), which
# makes the ridge a valley ({doc}`fitting-the-critic`). All the runs above use the ridge. We also
# ran PCL on clean data under J's recipe with the sign as printed, and with true pairs as class 1.
# Its mean MCC is {glue:text}`temporal_printed:.2f`. That critic ranks pairs no better than chance,
# so only the penalty on the weights acts on the encoder, whose outputs shrink to constants. But for
# PCL, swapping the labels of the two classes is the same as reversing the sign. So J's program may
# have used the printed sign and still be the method that we ran.
