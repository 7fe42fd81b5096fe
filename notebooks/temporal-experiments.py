# %% [markdown]
# # Time series: few samples and many outliers
#
# In theory, on clean data every objective leads to the sources, and the $\gamma$-cross entropy
# stays near them when outliers arrive. But those are statements about the best possible critic,
# given unlimited data. What does a network *find*, with a finite sample and a finite training?
#
# To see, we repeat the experiments on time series of the journal paper
# {cite:p}`sasaki2022representation` and the supplement {cite:p}`sasaki2020robust`. Their main
# lesson stands: outliers ruin logistic regression, and the $\gamma$-cross entropy withstands many
# more of them. It does best when $\gamma$ is held fixed, which is not how the journal paper trains,
# but a deep mixture then needs a larger $\gamma$. A second lesson, that Donsker-Varadhan
# needs fewer samples, depends on how one trains.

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
import torch
from sklearn.exceptions import ConvergenceWarning

from ratiolearn import TemporalICA
from ratiolearn.book.comparisons import Comparison
from ratiolearn.book.diagram import draw_method
from ratiolearn.book.exercises import Exercise
from ratiolearn.book.experiments import problems
from ratiolearn.book.experiments.temporal import TemporalTrial
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, plot_runs, use_book_style
from ratiolearn.book.results import (
    decide,
    glue_comparisons,
    glue_means,
    glue_table,
    mean_of,
    planned_runs,
    spread,
)
from ratiolearn.datasets import (
    autoregressive_sources,
    random_mixing,
    replaced_autoregressive_sources,
)
from ratiolearn.metrics import mcc

use_book_style()
RAMP = "RPCL ramp"
STYLES = {
    "PCL": {"color": COLOURS["logistic"]},
    "DV-PCL": {"color": COLOURS["dv"]},
    "RPCL": {"color": COLOURS["gamma"]},
    RAMP: {"color": COLOURS["gamma"], "ls": "--"},
}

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
# A random invertible network mixes them. Its number of layers is the **depth**, which runs from
# one, a linear mixture, to five. An encoder of the same depth then learns to tell true pairs
# $\big(x(t), x(t-1)\big)$ from shuffled ones. We grade it on fresh data without outliers by its
# recovery, which is one if every source is matched perfectly by a component.
#
# The two papers add outliers in different ways. In both, $\varepsilon$ is the chance that a time
# step is struck, and all ten sources are struck together.
#
# - The journal paper spoils a **transition**. Each source jumps to $-0.7\,s_i(t-1)$ plus Gaussian
#   noise, and the process carries on from there. That spoils one pair.
# - The supplement **replaces a sample** by loud noise, and the process underneath does not notice.
#   That spoils two pairs, the one that ends at the sample and the one that starts there.

# %% tags=["remove-cell"]
laws = {
    "spoiled transitions": (autoregressive_sources, False),
    "replaced samples": (replaced_autoregressive_sources, True),
}
figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 2.8))
for axis, (title, (law, spoils_the_next)) in zip(axes, laws.items(), strict=True):
    s, is_outlier = law(3000, 1, contamination=0.1, random_state=seed)
    is_spoiled = is_outlier[1:] | (is_outlier[:-1] & spoils_the_next)
    for rows, colour in (~is_spoiled, COLOURS["truth"]), (is_spoiled, COLOURS["logistic"]):
        axis.plot(s[:-1][rows], s[1:][rows], ".", ms=2, color=colour, alpha=0.4)
        slope, intercept = np.polyfit(s[:-1, 0][rows], s[1:, 0][rows], 1)
        axis.axline((0, intercept), slope=slope, color=colour, lw=1.5, zorder=3)
    axis.set(title=title, xlabel="$s(t-1)$", ylabel="$s(t)$")
glue_figure("temporal_pairs", figure)
glue_figure("temporal_method", draw_method(objective="logistic, Donsker-Varadhan or γ"))

# %% [markdown]
# ```{glue:figure} temporal_pairs
# :name: fig-temporal-pairs
# :alt: Clean pairs lie along a rising ridge; spoiled transitions fall, and replaced samples do not
#
# True pairs of one source at $\varepsilon = 0.1$, with the spoiled ones in orange and a straight
# line fitted to each kind. Clean pairs lie along a rising ridge. Spoiled transitions have a falling
# trend that contradicts it, and replaced samples have no trend at all.
# ```
#
# Spoiled transitions lie among the data, so can $\gamma$ pick them out? In one source it often
# could not. But all ten sources are struck at once and their logits add, so the pair as a whole is
# absurd. And their own trend contradicts the clean one, as did the artefact that $\gamma$ rejected
# in {doc}`gamma-limits`.
#
# ### The four methods
#
# Learning from true and shuffled pairs of a time series is called *permutation contrastive
# learning*, and the methods are named after it.
#
# ```{glue:figure} temporal_method
# :name: fig-temporal-method
# :alt: The four parts of the method, with the objective highlighted
#
# The methods of this chapter differ in their objective, and in nothing else.
# ```
#
# | Method | Its objective |
# |---|---|
# | **PCL** | Logistic regression, as in the original method {cite:p}`hyvarinen2017nonlinear`. |
# | **DV-PCL** | The Donsker-Varadhan bound on mutual information, {eq}`bound-objectives`. |
# | **RPCL** | "Robust PCL": the $\gamma$-cross entropy {eq}`gamma-objective`, with $\gamma = 1$. |
# | **RPCL ramp** | The same, but $\gamma$ rises in 16 equal stages from 0 to 5 during training. |
#
# That rising schedule, the **ramp**, is the journal paper's choice. This package holds
# $\gamma$ fixed. Here is the experiment in miniature, with five sources, two layers and spoiled
# transitions. We leave the ramp for later.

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
assert live.loc["RPCL", "ε = 0.3"] > max(0.97, live.loc["PCL", "ε = 0.3"] + 0.2)

# %% [markdown]
# On clean data all three methods recover the sources. With outliers, PCL loses them and RPCL does
# not. Nor does DV-PCL, which is a surprise that we will explain only in part. But this is one small
# data set, and we want to know what holds in general.
#
# ### From one run to many
#
# The rest of the chapter draws on
# {doc}`runs that were recorded beforehand <../reference/experiments>`, at the papers' sizes. They
# follow one of two recipes, or sets of training settings.
#
# - **The paper's recipe** makes 1,600 passes through the data, which is 625,000 steps on 100,000
#   samples. It has the Adam optimiser at a fixed rate, one shuffled pair for each true one, and the
#   ridge critic. Our verdicts on the paper's claims rest on these runs alone.
# - **Our recipe** is the package's default. It takes 30,000 steps at three layers, and has the
#   Student critic. Both critics are defined in {ref}`the-critics`.
#
# A **setting** is one depth with one number of samples and one share of outliers. We repeat each
# setting on three or five data sets with different mixers. One method is **clearly ahead** of
# another if, on the same data sets, its mean lead in recovery is above 0.01 and above two standard
# errors.


# %% tags=["hide-input", "remove-output"]
their_clean, their_spoiled, their_replaced, their_schedules = (
    planned_runs(f"literal-{name}", profile, results)
    for name in ("sample-size", "contamination", "replaced", "recipe")
)
clean, spoiled, larger, replaced = (
    planned_runs(name, profile, results)
    for name in ("sample-size", "contamination", "larger-gamma", "replaced-samples")
)
with_ridge, spoiled = spoiled.query("critic == 'absolute'"), spoiled.query("critic != 'absolute'")

# %% tags=["remove-cell"]
LEAST_SEEDS = 3
SETTING = ["n_layers", "n_samples", "contamination"]
PAPERS_METHODS = ["PCL", "DV-PCL", RAMP]
BY_SIZE = {"n_layers": "Depth", "n_samples": "Samples"}
BY_SHARE = {"n_layers": "Depth", "contamination": "ε"}
SHARE = r"share of outliers, $\varepsilon$"


def plot_methods(axis, runs, x):
    for method, style in STYLES.items():
        if len(line := runs[runs["method"] == method].dropna(subset="mcc")):
            plot_runs(axis, line[x], line["mcc"], label=method, **style)


def plot_depths(runs, x):
    """A panel for each depth that has runs, and the legend in the next place."""
    ticks, is_size = np.unique(runs[x]), x == "n_samples"
    panels = runs.dropna(subset="mcc").groupby("n_layers")
    n_rows = panels.ngroups // 2 + 1
    figure, axes = plt.subplots(n_rows, 2, figsize=(TEXT_WIDTH, 0.5 + 1.7 * n_rows), sharey=True)
    for axis, (depth, panel) in zip(axes.flat, panels, strict=False):
        plot_methods(axis, panel, x)
        limits = (ticks[0] / 1.3, ticks[-1] * 1.3) if is_size else (-0.02, ticks[-1] + 0.02)
        axis.set(title=f"depth {depth}", xscale="log" if is_size else "linear", xlim=limits)
        axis.set_xticks(ticks, [f"{tick / 1000 if is_size else tick:g}" for tick in ticks])
        axis.minorticks_off()
    for axis in axes.flat[panels.ngroups :]:
        axis.set_axis_off()
    axes.flat[panels.ngroups].legend(*axes.flat[0].get_legend_handles_labels(), loc="center")
    figure.supxlabel("thousands of samples" if is_size else SHARE, fontsize="medium")
    figure.supylabel("recovery", fontsize="medium")
    return figure


def glue_spreads(name, runs, headings):
    """Each method's mean and standard deviation, in each setting that has runs."""
    methods, rows = list(dict.fromkeys(runs["method"])), []
    for setting, group in runs.dropna(subset="mcc").groupby(list(headings)):
        cells = [spread(group.loc[group["method"] == method, "mcc"], 2) for method in methods]
        rows.append([*(f"{value:,g}" for value in setting), *cells, str(len(group))])
    glue_table(name, [*headings.values(), *methods, "Runs"], rows)


def complete_settings(runs, methods):
    """For each setting with enough data sets, the recoveries with a column for each method."""
    tables = (
        group.pivot_table("mcc", "seed", "method").reindex(columns=methods).dropna()
        for _, group in runs.groupby(SETTING)
    )
    return [table for table in tables if len(table) >= LEAST_SEEDS]


their_few, few = (runs.query("n_samples <= 8000") for runs in (their_clean, clean))
their_many = their_clean[their_clean["n_samples"] == their_clean["n_samples"].max()]
their_deep, deep = (
    runs.query("contamination > 0 and n_layers > 1") for runs in (their_spoiled, spoiled)
)
for name, runs, x, headings in [
    ("sizes", their_clean, "n_samples", BY_SIZE),
    ("outliers", their_spoiled, "contamination", BY_SHARE),
]:
    glue_figure(f"temporal_their_{name}", plot_depths(runs, x))
    glue_spreads(f"temporal_their_{name}_table", runs, headings)
for depth in 4, 5:
    means = their_many.query("n_layers == @depth").groupby("method")["mcc"].mean()
    glue_numbers(**{f"temporal_worst_{depth}": means.min(), f"temporal_best_{depth}": means.max()})
won = [
    table["DV-PCL"].mean()
    for table in complete_settings(their_few, ["DV-PCL", "PCL"])
    if decide(table["DV-PCL"] - table["PCL"])
]
glue_numbers(temporal_their_few_best_win=max(won, default=np.nan))
glue_means("temporal_sizes_table", clean, BY_SIZE)
theirs = their_schedules.query("critic == 'auto'")
for short, method in {"pcl": "PCL", "dv": "DV-PCL", "rpcl": "RPCL", "ramp": RAMP}.items():
    means = {
        "few": mean_of(clean, method=method, n_layers=2, n_samples=2000),
        "their_few": mean_of(their_clean, method=method, n_layers=1, n_samples=2000),
        "literal": mean_of(theirs, method=method, contamination=0.3),
        "linear": mean_of(their_spoiled, method=method, n_layers=1, contamination=0.3),
        "many": mean_of(spoiled, method=method, n_layers=3, contamination=0.3),
        "their_four": mean_of(their_spoiled, method=method, n_layers=4, contamination=0.3),
        "their_five": mean_of(their_spoiled, method=method, n_layers=5, contamination=0.3),
        "four": mean_of(spoiled, method=method, n_layers=4, contamination=0.3),
        "student": mean_of(spoiled, method=method, n_layers=2, contamination=0.3),
        "ridge": mean_of(with_ridge, method=method, contamination=0.3),
    }
    glue_numbers(**{f"temporal_{name}_{short}": mean for name, mean in means.items()})

# %% [markdown]
# ## How many samples does it take? (JMLR Figure 1)
#
# The journal paper first leaves the outliers out, and plots recovery against the number of samples.
# It finds that all the methods do about equally well with many samples, and that DV-PCL tends to do
# best with few. Here is the same plot by the same recipe.
#
# ```{glue:figure} temporal_their_sizes
# :name: fig-temporal-their-sizes
# :alt: Recovery against the number of samples under the paper's recipe, for each depth and method
#
# JMLR Figure 1, repeated. The deeper the mixing, the more samples it takes. A dot is one run, and a
# line joins the means.
# ```
#
# ````{dropdown} The mean recoveries in this figure, ± their standard deviations
# ```{glue:md} temporal_their_sizes_table
# :format: myst
# ```
# ````
#
# With 100,000 samples and up to three layers, every method does well on average, as the paper says.
# Deeper mixtures are not solved. The three methods have between {glue:text}`temporal_worst_4:.2f`
# and {glue:text}`temporal_best_4:.2f` at four layers, and between {glue:text}`temporal_worst_5:.2f`
# and {glue:text}`temporal_best_5:.2f` at five. Of those depths the paper says only that they show
# the same tendency, which we take to mean the one with few samples. So we do not count them against
# its claim.
#
# With few samples, which means 2,000 or 8,000, DV-PCL is clearly ahead of PCL more often than it is
# clearly behind. So the tendency is there, but it is of little use. DV-PCL wins only contests
# between failed fits, in which its own recovery is at most
# {glue:text}`temporal_their_few_best_win:.2f`. Where a fit can just succeed, PCL is the better one:
# on a linear mixture with 2,000 samples it has {glue:text}`temporal_their_few_pcl:.2f` against
# {glue:text}`temporal_their_few_dv:.2f`.
#
# Under our recipe the advantage is a useful one. With 2,000 samples at two layers, DV-PCL reaches
# {glue:text}`temporal_few_dv:.2f`, against {glue:text}`temporal_few_pcl:.2f` for PCL.
#
# ````{dropdown} The mean recoveries under our recipe
# ```{glue:md} temporal_sizes_table
# :format: myst
# ```
# ````
#
# Why might Donsker-Varadhan need less data? The paper suggests that it is because this objective
# estimates the ratio by way of the Kullback-Leibler divergence, which tends to be accurate. Another
# possible reason is that the logistic and $\gamma$ objectives stop rewarding a pair once it is
# classified correctly. A network that has memorised a few thousand true pairs then has little left
# to learn from, while Donsker-Varadhan goes on rewarding every true pair.
#
# ## How many outliers can it bear? (JMLR Figure 2)
#
# Next the paper fixes the data at 100,000 samples, and plots recovery against the share of spoiled
# transitions. It finds that every method copes with a linear mixture. On deeper ones PCL and DV-PCL
# decline quickly, while RPCL with the ramp stays high.
#
# ```{glue:figure} temporal_their_outliers
# :name: fig-temporal-their-outliers
# :alt: Recovery against the share of outliers under the paper's recipe, for each depth and method
#
# JMLR Figure 2, repeated. On every nonlinear mixture the ramp loses least as outliers grow common,
# and PCL collapses. DV-PCL nearly keeps up with the ramp at two layers, and falls far behind from
# three on.
# ```
#
# ````{dropdown} The mean recoveries in this figure, ± their standard deviations
# ```{glue:md} temporal_their_outliers_table
# :format: myst
# ```
# ````
#
# At three layers and 30% of outliers we see what the paper saw. PCL has
# {glue:text}`temporal_literal_pcl:.2f` and DV-PCL {glue:text}`temporal_literal_dv:.2f`, while the
# ramp has {glue:text}`temporal_literal_ramp:.2f`. (These are means over five data sets. The figure
# and the verdicts use the first three, as in every other setting.) Two details differ from the
# paper's account. DV-PCL lasts longer at two layers, and with 30% of outliers PCL is unreliable
# even on a linear mixture, where it averages {glue:text}`temporal_linear_pcl:.2f`.
#
# The ramp keeps its lead on deeper mixtures. With 30% of outliers it has
# {glue:text}`temporal_their_four_ramp:.2f` at four layers, where DV-PCL has
# {glue:text}`temporal_their_four_dv:.2f` and PCL {glue:text}`temporal_their_four_pcl:.2f`. At five
# layers it is still ahead, but its {glue:text}`temporal_their_five_ramp:.2f` is no longer a useful
# recovery.
#
# ## Doing better than the paper's recipe
#
# Must $\gamma$ rise, and must training take so long? Neither. Take three layers and 30% of outliers
# again, where the ramp had {glue:text}`temporal_literal_ramp:.2f`. If we hold $\gamma$ at 1 and
# keep the rest of the paper's recipe, the recovery is {glue:text}`temporal_literal_rpcl:.2f`. With
# our recipe it is {glue:text}`temporal_many_rpcl:.2f`, in a twentieth of the steps. Here is the
# whole experiment again with our recipe.

# %% tags=["remove-cell"]
glue_figure("temporal_outliers", plot_depths(spoiled, "contamination"))
glue_means("temporal_outliers_table", spoiled, BY_SHARE)
ours = spoiled.query("n_layers == 3")
rows = [
    (method, f"{share:g}", *(spread(runs.query(where)["mcc"].dropna()) for runs in (theirs, ours)))
    for share in (0, 0.3)
    for method in STYLES
    for where in [f"method == {method!r} and contamination == {share}"]
]
glue_table("temporal_literal", ("Method", "ε", "The paper's recipe", "Our recipe"), rows)

rivals = {
    "The paper's recipe, with the ramp": their_spoiled.query("method == @RAMP"),
    "Our recipe, γ = 1": spoiled.query("method == 'RPCL'"),
    "Our recipe, γ = 2.5": larger,
}
rows = [
    (
        str(depth),
        f"{share:g}",
        *(spread(runs.query(where)["mcc"].dropna(), 2) for runs in rivals.values()),
    )
    for depth in (4, 5)
    for share in (0, 0.3)
    for where in [f"n_layers == {depth} and contamination == {share}"]
]
glue_table("temporal_deep", ("Depth", "ε", *rivals), rows)
glue_numbers(temporal_four_larger=mean_of(larger, n_layers=4, contamination=0.3))

figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 2.9), sharey=True)
critics = {"Student critic": spoiled.query("n_layers == 2"), "ridge critic": with_ridge}
for axis, (title, runs) in zip(axes, critics.items(), strict=True):
    plot_methods(axis, runs, "contamination")
    axis.set(title=title, xlabel=SHARE, xticks=[0, 0.1, 0.2, 0.3])
axes[0].set_ylabel("recovery")
handles = axes[0].get_legend_handles_labels()
figure.legend(*handles, loc="outside upper center", ncols=4, columnspacing=1, handlelength=1.6)
glue_figure("temporal_critics", figure)
glue_means("temporal_critics_table", with_ridge, {"contamination": "ε"})

# %% [markdown]
# ```{glue:figure} temporal_outliers
# :name: fig-temporal-outliers
# :alt: Recovery against the share of outliers under our recipe, for each depth and method
#
# Under our recipe, RPCL with a fixed $\gamma$ barely notices 30% of outliers at up to three layers.
# Beyond that depth, none of these four methods survives so many.
# ```
#
# ````{dropdown} The means in this figure, and both recipes at three layers
# ```{glue:md} temporal_outliers_table
# :format: myst
# ```
#
# ```{glue:md} temporal_literal
# :format: myst
# ```
# ````
#
# At up to three layers, $\gamma = 1$ bears more outliers than the table in {ref}`choosing-gamma`
# promises, which is only a guide from one Gaussian example. But the protection has a limit. At four
# and five layers, 10% of outliers cost RPCL little, while at 30% it fails with the rest. There the
# paper's recipe beats ours, with {glue:text}`temporal_their_four_ramp:.2f` against
# {glue:text}`temporal_four_rpcl:.2f` at four layers.
#
# The paper's ramp ends at $\gamma = 5$, so perhaps our $\gamma$ is too small. We tried 2.5 and 5 on
# other data sets, chose 2.5, and then ran it on those of the figure. Here are the mean recoveries,
# ± their standard deviations.
#
# ```{glue:md} temporal_deep
# :format: myst
# ```
#
# At four layers the larger $\gamma$ restores the fit, and passes the paper's recipe in a sixth of
# its steps. At five layers it does so on two data sets of the three. But on clean data it gains
# nothing, and at four layers it recovers less than $\gamma = 1$.
#
# ### Letting the data choose γ
#
# So the right $\gamma$ depends on the share of outliers, which we are not told. But a robust fit
# can count them, because they are the true pairs that it has given up on. Call a pair
# *implausible* if its logit $r$ is below $-2$. A few clean pairs are implausible too, and the
# critic says how many. If $r$ is the log ratio, then shuffled pairs weighted by $e^r$ are
# distributed as true ones. The excess over that expectation estimates the share of outliers:
#
# $$
# \hat\varepsilon = \operatorname*{mean}_{\text{true}}\, [r < -2]
# \;-\; \operatorname*{mean}_{\text{shuffled}}\, e^r\, [r < -2].
# $$
#
# Here the bracket is 1 if its condition holds, and 0 if not. The fit need not have found the
# sources. We try it at four layers, after only 1,500 of the 100,000 steps.

# %% tolerance=0.04
for share in (0.0, 0.1, 0.2, 0.3):
    X = problems.temporal(seed, n_layers=4, contamination=share, n_samples=20_000).X
    trial = TemporalICA(gamma=2.5, n_layers=4, max_steps=1500, device=device, progress=False)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        x = torch.tensor(trial.fit(X).whitening_(X)).float()
    pairs = np.random.default_rng(seed).permutation(len(x) - 1)
    with torch.no_grad():
        true, shuffled = trial.model_.logits(x[pairs + 1], x[pairs, None], 1).numpy()
    estimate = np.mean(true < -2) - np.exp(shuffled[shuffled < -2]).sum() / len(shuffled)
    print(f"ε = {share:.1f} is estimated as {estimate:.2f}")
    assert abs(estimate - share) < 0.06

# %% [markdown]
# The count is a little high on clean data, where the unfinished fit also gives up on some good
# pairs. It is close enough to choose by, and `TemporalICA`
# {ref}`does so by default <choosing-the-objective>`. `AutoICA`, which also tries other kinds of
# fit, {doc}`does better still at four layers <../reference/performance>`.
#
# We return to {numref}`fig-temporal-outliers`, in which two things have changed since
# {numref}`fig-temporal-their-outliers`. The ramp now does badly, and DV-PCL does well. Each has
# something to teach.
#
# ### Why a short ramp fails
#
# The ramp differs from our fixed $\gamma$ in two ways: it starts at zero, and it ends higher, at 5.
# To find out which matters, we try both schedules with both final values, on three new data sets
# with two layers and 30% of outliers.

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
    print(f"γ {kind:8} {gamma}: recovery {spread(values, 2)}")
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
# Under the paper's recipe each stage lasts twenty times as long or more, at up to three layers,
# which may be what gives the fit time to escape.
#
# ### Why DV-PCL does so well
#
# Donsker-Varadhan gives full weight to every true pair, however absurd, so in theory an outlier can
# move it without limit ({doc}`gamma-robustness`). But the Student critic's logit falls only as the
# logarithm of a pair's distance from the ridge, so no outlier can get an extreme logit. Perhaps the
# critic is doing the work. To see, we put the ridge critic into our recipe, at two layers, and
# change nothing else.
#
# ```{glue:figure} temporal_critics
# :name: fig-temporal-critics
# :alt: The four methods at two layers, with the Student critic and with the ridge critic
#
# With the ridge critic, DV-PCL declines steadily as outliers grow common. RPCL with a fixed
# $\gamma$ is robust with either critic.
# ```
#
# ````{dropdown} The mean recoveries with the ridge critic
# ```{glue:md} temporal_critics_table
# :format: myst
# ```
# ````
#
# At $\varepsilon = 0.3$, changing the critic takes DV-PCL from {glue:text}`temporal_student_dv:.2f`
# to {glue:text}`temporal_ridge_dv:.2f`. So part of its robustness does belong to the critic. But
# that is the smaller part of its lead over PCL, which has {glue:text}`temporal_student_pcl:.2f`
# with the one critic and {glue:text}`temporal_ridge_pcl:.2f` with the other. Our theory gives both
# objectives the same weight on an absurd pair, and we do not know why Donsker-Varadhan bears these
# outliers so much better.
#
# ## When samples are replaced by noise (supplement section G.2)
#
# The supplement compares PCL with RPCL when samples are replaced, on 65,536 samples at three
# layers. It has a long recipe of its own, and does not say which $\gamma$ it used. By that recipe
# and with $\gamma = 1$, RPCL has {glue:text}`temporal_their_replaced_rpcl:.2f` when a tenth of the
# samples are replaced, and PCL has {glue:text}`temporal_their_replaced_pcl:.2f`. With 3% replaced
# they have {glue:text}`temporal_their_rare_rpcl:.2f` and {glue:text}`temporal_their_rare_pcl:.2f`.
# Our recipe is quick enough to try more shares, and a second $\gamma$.

# %% tags=["remove-cell"]
replaced.loc[replaced["method"] == "PCL", "gamma"] = 0.0  # PCL ignores the recorded setting
named = [f"RPCL, γ = {gamma:g}" if gamma else "PCL" for gamma in replaced["gamma"]]
figure, axis = plt.subplots(figsize=(TEXT_WIDTH, 2.8))
for label, line in replaced.assign(label=named).dropna(subset="mcc").groupby("label"):
    style = STYLES[line["method"].iloc[0]] | {"ls": ":" if line["gamma"].max() > 1 else "-"}
    plot_runs(axis, line["contamination"], line["mcc"], label=label, **style)
axis.set(xlabel="share of samples replaced", ylabel="recovery", xticks=[0, 0.03, 0.1, 0.2])
figure.legend(loc="outside upper center", ncols=3)
glue_figure("temporal_replaced", figure)
glue_means("temporal_replaced_table", replaced.assign(method=named), {"contamination": "ε"})
glue_numbers(
    temporal_replaced_pcl=mean_of(replaced, gamma=0, contamination=0.2),
    temporal_replaced_default=mean_of(replaced, gamma=1, contamination=0.2),
    temporal_replaced_larger=mean_of(replaced, gamma=2.5, contamination=0.2),
    temporal_their_replaced_pcl=mean_of(their_replaced, method="PCL", contamination=0.1),
    temporal_their_replaced_rpcl=mean_of(their_replaced, method="RPCL", contamination=0.1),
    temporal_their_rare_pcl=mean_of(their_replaced, method="PCL", contamination=0.03),
    temporal_their_rare_rpcl=mean_of(their_replaced, method="RPCL", contamination=0.03),
    temporal_printed=mean_of(their_schedules, critic="printed"),
)

# %% [markdown]
# ```{glue:figure} temporal_replaced
# :name: fig-temporal-replaced
# :alt: Recovery against the share of replaced samples, for PCL and RPCL at two values of gamma
#
# Under our recipe, RPCL beats PCL on replaced samples too, and a larger $\gamma$ holds out longer.
# ```
#
# ````{dropdown} The mean recoveries in this figure
# ```{glue:md} temporal_replaced_table
# :format: myst
# ```
# ````
#
# At the same $\varepsilon$, replaced samples are harder for RPCL than spoiled transitions are.
# Nearly twice as many pairs are spoiled, and even at an equal share of pairs the harm is greater.
# With a fifth of the samples replaced, PCL has
# {glue:text}`temporal_replaced_pcl:.2f`, and RPCL has {glue:text}`temporal_replaced_default:.2f` at
# $\gamma = 1$ and {glue:text}`temporal_replaced_larger:.2f` at $\gamma = 2.5$. So the more outliers
# you expect, the larger the $\gamma$ that you need ({ref}`choosing-gamma`).
#
# Notice that PCL is behind even with no outliers, so only the growth of the gap is due to
# robustness. Under our recipe it trails on clean data from three layers on, although in theory
# $\gamma$ should only cost there. We do not know why. By the paper's recipe, PCL and a fixed
# $\gamma$ are level on clean data at three layers (the curve that trails there is the ramp). So the
# cause seems to lie in how we train.


# %% tags=["remove-cell"]
def span(values):
    return " to ".join(dict.fromkeys(f"{each:.2f}" for each in (min(values), max(values))))


def all_do_well(claim, runs):
    """A case holds if every method's mean is at least 0.9."""
    held, failures = [], []
    for (depth, _, share), group in runs.groupby(SETTING):
        for table in complete_settings(group, PAPERS_METHODS):
            means = table.mean()
            if means.min() >= 0.9:
                held.append(means.min())
                continue
            where = f"with {share:.0%} of outliers" if share else f"at depth {depth}"
            failures.append(f"It fails {where}, where {means.idxmin()} averages {means.min():.2f}.")
    opening = [f"Where it holds, the worst method averages {span(held)}."] if held else []
    cases = [True] * len(held) + [False] * len(failures)
    n_planned = runs.groupby(SETTING).ngroups
    return Comparison(claim, " ".join(opening + failures), cases, n_planned=n_planned)


def duel(claim, runs, first, second, origin="stated"):
    """A case holds if the first is clearly ahead. Both may have failed, so we give the levels."""
    tables, sentences = complete_settings(runs, [first, second]), []
    cases = [decide(table[first] - table[second]) for table in tables]
    for outcome, words in SIDES.items():
        if means := [t.mean() for t, case in zip(tables, cases, strict=True) if case is outcome]:
            levels = " against ".join(map(span, np.transpose(means)))
            where = f"{len(means)} setting{'s' * (len(means) > 1)}"
            sentences.append(f"{words} in {where}, with {levels}.")
    n_planned = runs.groupby(SETTING).ngroups
    return Comparison(claim, " ".join(sentences), cases, origin, n_planned=n_planned)


def tendency(comparison):
    """One case for a claim that says "tends to": it must hold in half of the decided settings."""
    cases = comparison.cases
    decided = [case for case in cases if case is not None]
    outcome = 2 * sum(decided) >= len(decided) if decided else None
    n_missing = comparison.n_planned - len(cases)
    return comparison._replace(cases=[outcome] if cases else [], n_planned=1 + n_missing)


SIDES = {
    True: "It is clearly ahead",
    False: "It is clearly behind",
    None: "Neither is clearly ahead",
}
RIVALS = "PCL", "DV-PCL"
glue_comparisons(
    "temporal_claims",
    [
        all_do_well(
            "With many clean samples, every method recovers the sources well (JMLR Figure 1). We "
            "ask for a mean recovery of 0.9 with 100,000 samples, at one to three layers",
            their_many.query("n_layers <= 3"),
        ),
        *(
            tendency(duel(
                f"With few clean samples, DV-PCL tends to recover the sources better than {name} "
                "(JMLR Figure 1). We run 2,000 and 8,000 samples at each depth",
                their_few, "DV-PCL", rival,
            ))
            for rival, name in [("PCL", "PCL"), (RAMP, "RPCL with the ramp")]
        ),
        all_do_well(
            "On a linear mixture with outliers, every method recovers the sources well "
            "(JMLR Figure 2). We ask for a mean recovery of 0.9 at each share of outliers",
            their_spoiled.query("contamination > 0 and n_layers == 1"),
        ),
        *(
            duel(
                f"On a nonlinear mixture with outliers, RPCL with the ramp beats {rival} "
                "(JMLR Figure 2). We take 10% and 30% of them, at two to five layers",
                their_deep, RAMP, rival,
            )
            for rival in RIVALS
        ),
        duel(
            "When samples are replaced by noise, RPCL beats PCL (supplement section G.2)",
            their_replaced, "RPCL", "PCL", "inferred",
        ),
    ],
)  # fmt: skip
glue_comparisons(
    "temporal_variants",
    [
        duel(
            "With few clean samples, DV-PCL beats PCL under our short recipe",
            few, "DV-PCL", "PCL", "ours",
        ),
        *(
            duel(
                f"On a nonlinear mixture with outliers, RPCL with {name} beats {rival} under our "
                "short recipe",
                deep, method, rival, "ours",
            )
            for method, name in [(RAMP, "the ramp"), ("RPCL", "a fixed γ")]
            for rival in RIVALS
        ),
        duel(
            "On two layers with outliers, RPCL with a fixed γ beats DV-PCL when both have the "
            "ridge critic",
            with_ridge.query("contamination > 0"), "RPCL", "DV-PCL", "ours",
        ),
        duel(
            "When samples are replaced by noise, RPCL beats PCL under our short recipe",
            replaced.query("contamination > 0 and gamma <= 1"), "RPCL", "PCL", "ours",
        ),
    ],
)  # fmt: skip

# %% tags=["remove-cell"]
# Why the printed sign has a recovery of zero: a recorded run again, on a tenth of its samples.
valley = TemporalTrial("PCL", 3, 10_000, recipe="paper", critic="printed")
ica, X, *_ = valley.pose(300, device)
with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
    ica.set_params(progress=False).fit(X)
assert all(layer.abs().max() < 1e-6 for layer in ica.model_.encoder.parameters())
assert ica.transform(X).std(axis=0).max() < 1e-9

# %% [markdown]
# ## The verdicts
#
# We have no numbers from the papers to put beside ours, so we test the orderings that they state in
# words, and one that we infer from their theory. By {ref}`the rule for verdicts <verdict-rule>`, a
# setting is *open* if the difference in question is not clear, and then it counts for neither side.
# A claim that says "tends to" has to hold in half of the other settings. A claim that every method
# does well is about the means that the paper plots, so we ask only whether each method's mean
# reaches 0.9, and no such setting is open.
#
# ```{glue:md} temporal_claims
# :format: myst
# ```
#
# ```{dropdown} What we chose, and the critic's sign
# The numbers of samples and the shares of outliers are our choice. The papers do not say how the
# mixer's weights are drawn, and we follow {cite:t}`hyvarinen2017nonlinear`. A setting counts once
# it has three data sets. The journal paper has ten, so it can see smaller leads than we can.
#
# Our critic has the sign that makes it a ridge. The papers print the opposite sign, a valley, with
# which PCL's recovery on clean data is {glue:text}`temporal_printed:.2f` in all five runs. That is
# no crash. The recipe penalises large weights, and with the valley the penalty wins: the encoder's
# weights shrink to zero, so its features are constant and correlate with nothing. For PCL, though,
# reversing the sign is the same as swapping the two classes' labels, so the authors' program may
# still be the method that we ran.
# ```
#
# Our own recipe changes the outcome of these contests. So its results test no claim of the papers,
# and stand apart as our variants.
#
# ````{dropdown} The same contests under our recipe
# ```{glue:md} temporal_variants
# :format: myst
# ```
# ````
#
# ## Summary
#
# - Against outliers, use the $\gamma$-cross entropy, as both papers say. By the paper's recipe, at
#   three layers and 30% of outliers, it has a recovery of {glue:text}`temporal_literal_ramp:.2f`,
#   against {glue:text}`temporal_literal_dv:.2f` for Donsker-Varadhan and
#   {glue:text}`temporal_literal_pcl:.2f` for logistic regression.
# - Hold $\gamma$ fixed from the start. That gives {glue:text}`temporal_literal_rpcl:.2f` there, and
#   {glue:text}`temporal_many_rpcl:.2f` with our short recipe. At four layers, however, $\gamma = 1$
#   is too small for so many outliers. It has {glue:text}`temporal_four_rpcl:.2f`, where the paper's
#   recipe has {glue:text}`temporal_their_four_ramp:.2f` and $\gamma = 2.5$ has
#   {glue:text}`temporal_four_larger:.2f`. A short robust fit can count the outliers, and so tell
#   which $\gamma$ is needed.
# - With few clean samples and the paper's recipe, Donsker-Varadhan tends to beat logistic
#   regression, but only where both fail. With our recipe it is worth trying: it has
#   {glue:text}`temporal_few_dv:.2f` against {glue:text}`temporal_few_pcl:.2f` on 2,000 samples at
#   two layers.
# - A critic whose logit falls only logarithmically is a second source of robustness. At two layers
#   and 30% of outliers it lifts Donsker-Varadhan from {glue:text}`temporal_ridge_dv:.2f` to
#   {glue:text}`temporal_student_dv:.2f`, though it does not save logistic regression. We cannot
#   explain the rest of the gap between those two.
#
# The papers print their critic with the opposite sign to ours ({doc}`corrections`).
#
# ## Exercises
#
# **Exercise 1.** With 30% of spoiled transitions, the best linear prediction of $s_i(t)$ is some
# multiple of $s_i(t-1)$. Work out that multiple, to two decimal places. Then ask what it does to a
# critic whose ridge follows the average pair.

# %% tags=["hide-cell", "solution"]
# Clean transitions have the slope 0.7 and spoiled ones −0.7, so the mean is 0.7 (1 − 2ε).
# A ridge at that slope fits neither kind of pair. It tells true pairs from shuffled ones so poorly
# that the encoder may gain more from something else, such as the loudness that follows a jump.
slope = 0.7 * (1 - 2 * 0.3)
s = autoregressive_sources(200_000, 1, contamination=0.3, random_state=seed).values[:, 0]
assert abs(s[1:] @ s[:-1] / (s @ s) - slope) < 0.02
exercise_1 = Exercise(slope, hint="Average the slopes of the two kinds of pair.", tolerance=0.015)

# %% tags=["exercise"]
my_answer = None
exercise_1.check(my_answer)

# %% [markdown]
# **Exercise 2.** The outliers strike all the sources at once. Why is that worse for unmixing than
# if each source had outliers at times of its own?
#
# ```{dropdown} Solution
# With outliers at independent times the sources would still be independent, each with an odd
# distribution of its own. A critic that is a sum over features could then still equal the log
# ratio. Shared outliers make the sources dependent, so no such sum is exact
# ({doc}`outliers-in-ica`).
# ```
#
# **Exercise 3 (code).** Test the last answer on the miniature experiment. Draw the five sources one
# at a time, so that each has 30% of outliers at times of its own, and train PCL on their mixture
# with `recovery`. Compare the result with the one that PCL had when the outliers were shared.

# %% tags=["hide-cell", "solution"] tolerance=0.05
draws = [autoregressive_sources(20_000, 1, contamination=0.3, random_state=rng) for _ in range(5)]
with_own_times = recovery("logistic", np.hstack([draw.values for draw in draws]))
print(f"PCL, when each source has outliers at its own times: recovery {with_own_times:.2f}")
assert with_own_times > max(0.95, live.loc["PCL", "ε = 0.3"] + 0.2)
