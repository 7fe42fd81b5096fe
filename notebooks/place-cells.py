# %% [markdown]
# # A rat's position from its place cells
#
# Every nonlinear mixture that we have unmixed so far, by the contrast or by
# {doc}`a flow <smooth-signals>`, was one that we made ourselves. Does nature make any that these
# methods can undo? To find out, we need a real recording whose hidden cause was also measured, so
# that we can grade the answer.
#
# The hippocampus of a rat offers one. It has **place cells**, each of which fires when the animal
# is in one part of its surroundings {cite:p}`okeefe1971hippocampus`. The firing rates are therefore
# a nonlinear function of one slowly changing cause, the position, and a camera records that cause.
#
# A cell fires in brief electrical pulses, which are called *spikes*. Unlike the spikes of
# {doc}`real-recordings`, they are the signal and no fault. We will recover much of the position
# from them, with a fit that never sees it. The contrast between true and shuffled pairs beats the
# classical linear methods here. But it gains little from being nonlinear, and what helps more is to
# pool the spikes over a longer time. So we have yet to find a natural mixture on which a nonlinear
# encoder clearly pays, either here or in six other real data sets that we tried.

# %% tags=["parameters"]
seed = 200
device = "cpu"
quarter = 0  # the part of the run, from 0 to 3, that the live fits hold out

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.ndimage import uniform_filter1d
from scipy.stats import binned_statistic
from sklearn.decomposition import FastICA

from ratiolearn import TemporalICA
from ratiolearn.book.exercises import Exercise
from ratiolearn.book.experiments import place_cells as cells
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, use_book_style
from ratiolearn.book.results import ROOT, glue_table
from ratiolearn.datasets.physiology import load_linear_track

use_book_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## The recording
#
# A rat runs back and forth along a straight track for a quarter of an hour, in a recording that the
# nelpy project has published ({ref}`data-credits`). We count each cell's spikes in *bins* of a
# quarter of a second, and keep the cells that fire at least 50 times. Counts so small are noisy, so
# we smooth them with a Gaussian window whose standard deviation is one bin. The smoothed firing
# rates are our channels.

# %%
run = cells.binned(load_linear_track())
rates, position = run.rates, run.position
print(f"{rates.shape[0]:,} bins of {rates.shape[1]} cells")

# %% tags=["remove-cell"]
fields, edges, _ = binned_statistic(position, rates.T, bins=20)
order, seconds = np.argsort(fields.argmax(axis=1)), cells.BIN * np.arange(len(rates))
figure, axes = plt.subplot_mosaic("PF;RF", figsize=(TEXT_WIDTH, 3.8), width_ratios=(2, 1))
shown = seconds < 150
axes["P"].plot(seconds[shown], position[shown], color=COLOURS["truth"])
axes["P"].set(ylabel="position, pixels", xlim=(0, 150), xticklabels=[])
scaled = rates[shown][:, order] / np.quantile(rates[:, order], 0.995, axis=0)
style = {"aspect": "auto", "origin": "lower", "cmap": "Greys", "vmin": 0, "vmax": 1}
axes["R"].imshow(scaled.T, extent=(0, 150, 0.5, len(order) + 0.5), **style)
axes["R"].set(xlabel="seconds", ylabel="cell")
peaked = (fields / fields.max(axis=1, keepdims=True))[order]
axes["F"].imshow(peaked, extent=(edges[0], edges[-1], 0.5, len(order) + 0.5), **style)
axes["F"].set(xlabel="position, pixels", ylabel="cell", yticks=[1, 10, 20], title="mean rate")
glue_figure("cells_recording", figure)

# %% [markdown]
# ```{glue:figure} cells_recording
# :name: fig-cells-recording
# :alt: The rat's position and the cells' firing over time, and each cell's mean rate by position
#
# Left: the rat's position in the camera's picture, and the firing rates, with darker for faster.
# Right: each cell's mean rate at each position, as a share of its highest. Many cells prefer one
# stretch of the track. The cells are sorted by that stretch, for this picture only.
# ```
#
# A rate that rises and falls again as the rat passes is not a linear function of the position. Nor
# is this quite the model of the earlier chapters. There are far more channels than causes that we
# care about, and the spikes are random even when the position is fixed. So no theorem of ours
# promises success. Still, the idea of the contrast applies: to tell a true pair of moments from a
# shuffled one, an encoder must find what persists from one to the other, and the position persists.
# Nor need we fear that so slow a cause will saturate the contrast, as in {doc}`smooth-signals`. The
# spikes are so noisy that the pairs stay hard.
#
# ## A fair test
#
# With the truth at hand it is easy to fool oneself, by trying settings until one fits it. We guard
# against that with three rules.
#
# 1. **A quarter of the run is held out.** Each method turns the rates into two components, and is
#    fitted to the other three quarters without the position. We leave a margin of two seconds on
#    each side, so that the smoothing carries nothing across.
# 2. **The position enters only in a read-out**, which is a small regression from the two components
#    to the position. It learns from the same three quarters. A method's *grade* is the correlation
#    between its guess and the true position in the held-out quarter.
# 3. **Settings come from the spikes.** The one that matters here is the *lag*, the number of bins
#    between the two moments of a true pair.
#
# We use two read-outs. The *straight* one is a linear regression, so it asks whether some direction
# among the components is the position itself. The *neighbours* one averages the positions of the 25
# training bins with the most similar components, so it asks only whether they determine it.
#
# What should the lag be? Our own smoothing makes neighbouring bins alike, whatever the rat does,
# and a contrast could learn just that. So we shuffle the bins and smooth them, which leaves no
# memory but the smoothing's. We then correlate each cell with itself some bins later, and take the
# first lag at which the mean over the cells falls below 0.05.

# %%
rows = cells.split(len(rates), quarter)
training = rates[rows.training]
lag = cells.shortest_lag(run.counts[rows.training], rng)
print(f"The lag is {lag} bins.")

# %% [markdown]
# One caution is due. An early trial of ours, which did look at the position, had used this same lag
# and these same bins, and we wrote the rule afterwards. The recorded runs below therefore include
# another lag, to show how much hangs on it.
#
# ## One fit
#
# We fit a contrast with a linear encoder, and beside it two classical methods. **FastICA** looks
# for components that are far from Gaussian, and ignores time. It returns as many components as
# there are cells, so we keep the two that best remember their past. **Slow feature analysis** (SFA)
# finds the weighted sums of the channels that change least over the lag
# {cite:p}`wiskott2002slow`. As a control, we also fit the contrast to the bins in shuffled order,
# where nothing persists.


# %%
def contrast(signals):
    ica = TemporalICA(2, n_layers=1, lags=(lag,), device=device, random_state=seed, progress=False)
    return ica.fit(signals).transform


with warnings.catch_warnings(action="ignore"):  # the fits' own doubts are discussed below
    fastica = FastICA(max_iter=1000, random_state=seed).fit(training)
    encoders = {
        "FastICA": cells.slowest_of(fastica.transform, training, lag),
        "SFA": cells.slow_features(training, lag),
        "contrast": contrast(training),
        "contrast, shuffled time": contrast(rng.permutation(training)),
    }
components = {name: encoder(rates) for name, encoder in encoders.items()}
live = pd.DataFrame({name: cells.scores(each, position, rows) for name, each in components.items()})

# %% tags=["hide-input", "nbval-ignore-output"]
print(live.T.round(2))
assert live.loc["neighbours", "contrast"] > 0.5
assert live.loc["neighbours", "contrast"] > live.loc["neighbours", "contrast, shuffled time"] + 0.1

# %% tags=["remove-cell"]
figure, (plane, trace) = plt.subplots(2, figsize=(TEXT_WIDTH, 5), height_ratios=(1.3, 1))
dots = plane.scatter(*components["contrast"][rows.held_out].T, c=position[rows.held_out], s=5)
figure.colorbar(dots, ax=plane, label="position, pixels")
plane.set(xlabel="component 1", ylabel="component 2")
guess = cells.read_out(components["contrast"], position, rows)["neighbours"]
trace.plot(seconds[rows.held_out], position[rows.held_out], color=COLOURS["truth"], label="camera")
trace.plot(seconds[rows.held_out], guess, color=COLOURS["gamma"], lw=0.8, label="read-out")
trace.set(xlabel="seconds", ylabel="position, pixels")
trace.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
glue_figure("cells_fit", figure)

# %% [markdown]
# ```{glue:figure} cells_fit
# :name: fig-cells-fit
# :alt: The two components coloured by position, and the read-out's guess beside the true position
#
# The held-out quarter. Above: the contrast's two components, coloured by a position that it never
# saw. Below: the neighbours read-out follows the rat from end to end, with much noise.
# ```
#
# The contrast has found the position in part, and shuffling time takes that away. (The shuffled fit
# learns only noise, so its grades vary between computers.) The rat spends most of its time at the
# two ends, so a grade says above all how well a method tells those apart. This is also just one
# quarter and one seed, and we have not yet tried a nonlinear encoder.
#
# ## Every method, on every quarter
#
# The next figure comes from runs that were recorded beforehand, in which each method held out each
# quarter in turn. They add these methods:
#
# - **Quadratic SFA** is SFA on the leading principal components and their products. It uses as many
#   of them as make its features slowest on the last fifth of the training bins.
# - **`TemporalICA`** with one layer is the linear contrast above, and with three layers it is the
#   nonlinear one. We also run that with a lag of one bin, and on shuffled time. We name its
#   objective, $\gamma = 1$. Left to choose, it takes the same one in all these runs, but needs
#   about twice the time at three layers.
# - **CEBRA** is a contrastive method that was designed for neural recordings
#   {cite:p}`schneider2023learnable`. We give it our lag and no labels, and keep the weights with
#   the least loss on the last tenth of the training bins. One version sees a single bin, as
#   `TemporalICA` does. The other sees a window of ten bins, and has three outputs that lie on a
#   sphere.
# - **`LinearICA`** is treated as FastICA is, and **`AutoICA`** is asked for two components.
# - Two **supervised** regressions learn the position straight from the rates of one bin. They are
#   not rivals, since they are given the answer, but they show how much there is to find. Their
#   guesses go through the same read-outs as the other methods' components.

# %% tags=["remove-cell"]
# To record these runs again: make bench BENCH="place-cells --record"
runs = pd.read_csv(ROOT / "book" / "results" / "benchmarks" / "place-cells.csv")
READ_OUTS = ["straight", "neighbours"]
by_quarter = runs.groupby(["method", "quarter"])[READ_OUTS].mean()
means = by_quarter.groupby("method").mean().sort_values("neighbours")
NAMES = {
    "Lag of 1 bin": "3 layers, lag 1",
    "Shuffled time": "3 layers, shuffled",
}
figure, axes = plt.subplots(1, 2, figsize=(TEXT_WIDTH, 4.6), sharex=True, sharey=True)
for axis, read_out in zip(axes, READ_OUTS, strict=True):
    for row, method in enumerate(means.index):
        is_ours = method in NAMES or "ICA" in method.replace("FastICA", "")
        colour = COLOURS["truth" if "Supervised" in method else "gamma" if is_ours else "baseline"]
        values = runs.loc[runs["method"] == method, read_out]
        axis.plot(values, [row] * len(values), "o", ms=4, color=colour, alpha=0.5)
        axis.plot(means.loc[method, read_out], row, "|", ms=14, mew=2, color=colour)
    axis.set(title=f"{read_out}\nread-out", xticks=[0, 0.5, 1])
    axis.grid(axis="y", color="#EEEEEE")
axes[0].set_yticks(range(len(means)), [NAMES.get(method, method) for method in means.index])
figure.supxlabel("held-out correlation with the position", fontsize="medium")
glue_figure("cells_methods", figure)
glue_table(
    "cells_table",
    ("Method", "Straight", "Neighbours"),
    [(NAMES.get(name, name), *(f"{x:.2f}" for x in row)) for name, row in means[::-1].iterrows()],
)
SHORT = {
    "fastica": "FastICA",
    "sfa": "Linear SFA",
    "linear": "TemporalICA, 1 layer",
    "deep": "TemporalICA, 3 layers",
    "lag": "Lag of 1 bin",
    "cebra": "CEBRA, 1 bin",
    "window": "CEBRA, 10 bins",
    "auto": "AutoICA",
    "ica": "LinearICA",
    "network": "Supervised, network",
    "regression": "Supervised, linear",
}
glue_numbers(**{f"cells_{k}_{r}": means.loc[m, r] for k, m in SHORT.items() for r in READ_OUTS})
marks = runs.groupby("method")["n_reliable"].agg(["sum", "size"])
cost = runs.groupby("method")["seconds"].mean()
glue_numbers(
    cells_auto_time=cost["AutoICA"] / cost[SHORT["window"]],
    cells_layers_gain=(means.loc[SHORT["deep"]] - means.loc[SHORT["linear"]])["neighbours"],
)


def leads(first, second):
    """By how much the first method is ahead, in each quarter and with each read-out."""
    return by_quarter.loc[SHORT[first]] - by_quarter.loc[SHORT[second]]


# What the next paragraphs say of the single quarters.
assert (leads("linear", "fastica") > 0).all(axis=None)
assert (leads("linear", "sfa") > 0).all(axis=None)
assert (leads("deep", "linear") < 0).any().all()
assert (leads("cebra", "deep")["straight"] > 0).sum() == 3
assert (leads("window", "deep") > 0).all(axis=None)
assert (leads("auto", "deep") > 0).all(axis=None)
assert (leads("auto", "window") > 0).sum().tolist() == [4, 3]
assert marks.loc["AutoICA", "sum"] == 0

# %% [markdown]
# ```{glue:figure} cells_methods
# :name: fig-cells-methods
# :alt: Held-out correlation with the position for thirteen methods and two read-outs
#
# The contrastive methods come closest to the supervised ones (black), and those that pool several
# bins do best. Our methods are blue, and other people's are grey. A dot is one run, and a bar is
# the mean. A method with eight dots ran with two seeds on each quarter.
# ```
#
# ````{dropdown} The means in this figure
# ```{glue:md} cells_table
# :format: myst
# ```
# ````
#
# The grades below are those of the neighbours read-out, unless we say otherwise.
#
# **The contrast beats the classical methods.** The linear contrast reaches
# {glue:text}`cells_linear_neighbours:.2f`, against {glue:text}`cells_sfa_neighbours:.2f` for SFA
# and {glue:text}`cells_fastica_neighbours:.2f` for FastICA. It is ahead of both in every quarter,
# with either read-out. `LinearICA` reaches only {glue:text}`cells_ica_neighbours:.2f`. It looks for
# independent sources, and to it a cell that fires in rare bursts is as good a source as the
# position is.
#
# The linear contrast even passes the supervised linear regression, probably because this read-out
# gets two components from the contrast and only one from the regression. Under the straight
# read-out the regression is ahead, with {glue:text}`cells_regression_straight:.2f` against
# {glue:text}`cells_linear_straight:.2f`.
#
# **More layers add little.** Three layers gain only {glue:text}`cells_layers_gain:.3f` over one,
# and are behind in some quarter. There is something nonlinear to find, since with labels a network
# reaches {glue:text}`cells_network_neighbours:.2f` where a linear regression reaches
# {glue:text}`cells_regression_neighbours:.2f`. But our contrast finds little of it in so short a
# recording. Our choice of lag did not flatter it, for a lag of one bin does about as well.
#
# **Pooling adds more.** From one bin, CEBRA is level with our contrast, though under the straight
# read-out it leads in three of the four quarters. With its window of ten bins it wins every
# quarter, and reaches {glue:text}`cells_window_neighbours:.2f`. A window holds more spikes than a
# bin does, which is how it can pass even the supervised network.
#
# **`AutoICA` pools too, and does better still.** When it finds that each channel is mostly noise of
# its own, it tries a contrast that we have not met yet. This has the usual four parts.
#
# - A **true pair** is an average of the bins before a moment, and an average of those after it. A
#   short gap between the two keeps their noise unrelated.
# - One small **encoder** turns each average into two features.
# - The **critic** is minus the squared distance between the features of the two averages.
# - The **objective** is InfoNCE. The other moments of the batch supply the shuffled pairs, so a
#   constant output would earn nothing.
#
# It reaches {glue:text}`cells_auto_neighbours:.2f`, in {glue:text}`cells_auto_time:.0%` of the time
# that CEBRA takes with its window, and leads it in three of the four quarters. We chose its
# settings on made-up cells. But we tried earlier versions on this rat first, so this grade is not
# wholly blind. It marks neither component as reliable, because a mark says that a component is one
# source, and these two hold the position only together.
#
# ## How far does this carry?
#
# This is one animal on one day, and the four quarters share most of their training data. The
# recording was also chosen because it looked promising. We first tried a nonlinear contrast on
# seven real data sets, informally and without holding data out, and only this one showed a clear
# gain over a linear fit. The other six were two more sets of rats (in a W-shaped maze and in an
# open field) and four from instruments (gas sensors, a soft joint, a robot arm and distances
# measured by radio).
# As we have just seen, even this gain nearly vanishes on held-out time, beside a linear
# fit with the same objective.
#
# ## Summary
#
# - Telling true pairs of moments from shuffled ones recovers much of a rat's position from its
#   spikes, with no labels, and more of it than FastICA or slow feature analysis does.
# - A linear encoder already has most of that gain, and more layers add little. In none of the seven
#   real data sets that we tried did a nonlinear encoder give a clear gain that held up.
# - Pooling the spikes of several bins gains more than layers do. CEBRA does that with a window, and
#   `AutoICA` by contrasting averages of the past and the future.
#
# So far the package has done all our training. The {doc}`next chapter <your-own-loop>` takes its
# objectives into a training loop of your own.
#
# ## Exercises
#
# **Exercise 1.** Why do we hold out a whole quarter, and not a random quarter of the bins?
#
# ```{dropdown} Solution
# Neighbouring bins share both their smoothed spikes and their position. A random held-out bin would
# nearly always have a neighbour among the training bins, and the neighbours read-out could copy its
# position from there. Even components that knew nothing of the position would then grade well.
# ```
#
# **Exercise 2 (code).** How much of CEBRA's lead could be due to its window alone? Average the
# linear contrast's components over ten bins, with
# `uniform_filter1d(components["contrast"], 10, axis=0)`, and grade the result with `cells.scores`,
# as we did above. By how much does the grade rise under the straight read-out? Give two decimal
# places.

# %% tags=["hide-cell", "solution"] tolerance=0.05
# Averaging raises both grades. On the first quarter it brings the neighbours read-out level with
# that of CEBRA's window, while the straight one stays behind. So the window accounts for much of
# CEBRA's lead there, but not for all of it.
pooled = cells.scores(uniform_filter1d(components["contrast"], 10, axis=0), position, rows)
for read_out, grade in pooled.items():
    print(f"{read_out}: {live.loc[read_out, 'contrast']:.2f} from a bin, {grade:.2f} from ten")
rise = pooled["straight"] - live.loc["straight", "contrast"]
assert rise > 0.02
exercise_2 = Exercise(rise, hint="Subtract the grade that is in `live`.", tolerance=0.011)

# %% tags=["exercise"]
my_answer = None
exercise_2.check(my_answer)
