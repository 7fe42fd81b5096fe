# %% [markdown]
# # Images: learning one half from the other
#
# Cut a picture in two. What the top says about the bottom is mostly *what the picture shows*: if
# the top is the top of a shoe, so is the bottom. An encoder that learns to tell true pairs of
# halves from shuffled ones should therefore keep the subject and drop the rest
# ({doc}`nonlinear-subspace`). It would learn features that are good for classifying, without ever
# seeing a label.
#
# {cite:t}`sasaki2022representation`, which we call **J**, tests that idea on three sets of images,
# first as they are and then with outliers. We repeat its experiment with a much shorter training,
# and part of it at J's own length. You will learn
#
# - how features are graded when there are no true sources to compare them with;
# - why an untrained encoder belongs in every such comparison;
# - why the $\gamma$-cross entropy cannot discount some kinds of outlier.
#
# The symbols are those of the {doc}`notation page <../notation>`.

# %% tags=["parameters"]
seed = 0  # for the pictures and the live fit; an experiment's seeds are part of its definition
device = "cpu"
results = "book/results"  # the folder of recorded runs, and their profile
profile = "full"

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy.stats import entropy, ttest_ind, ttest_ind_from_stats

from ratiolearn import ContrastiveSubspace
from ratiolearn.book.experiments.images import CONTAMINATION, METHODS
from ratiolearn.book.experiments.probe import probe_accuracy
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, plot_runs, use_book_style
from ratiolearn.book.results import (
    Comparison,
    glue_comparisons,
    glue_table,
    is_clear,
    live_runs,
    recorded_runs,
    spread,
)
from ratiolearn.datasets.images import halves, load_images, shuffle_pixels

use_book_style()
rng = np.random.default_rng(seed)
SETS = {"mnist": "MNIST", "fashion-mnist": "Fashion-MNIST", "cifar-10": "CIFAR-10"}
NAMES = dict(zip(METHODS, ["γ = 5", "γ = 10", "logistic", "NWJ", "InfoNCE", "DV"], strict=True))
GAMMAS = ["gamma 5", "gamma 10"]

# J Table 6: the mean accuracy and its standard deviation, in thousandths. J calls NWJ "f-div".
TABLE_6 = {
    ("mnist", 0.0): [(924, 2), (925, 2), (921, 2), (915, 6), (914, 3), (928, 3)],
    ("mnist", 0.3): [(922, 2), (922, 2), (917, 2), (893, 6), (911, 2), (918, 2)],
    ("fashion-mnist", 0.0): [(802, 3), (802, 3), (796, 3), (794, 6), (795, 3), (807, 4)],
    ("fashion-mnist", 0.3): [(799, 3), (799, 2), (794, 3), (783, 8), (791, 3), (799, 3)],
    ("cifar-10", 0.0): [(446, 3), (447, 4), (414, 4), (455, 4), (442, 4), (449, 4)],
    ("cifar-10", 0.3): [(446, 3), (446, 3), (420, 5), (436, 4), (445, 3), (438, 4)],
}
paper, paper_sd = (
    pd.DataFrame(values / 1000, pd.MultiIndex.from_tuples(TABLE_6), list(METHODS))
    for values in np.moveaxis(list(TABLE_6.values()), 2, 0)
)

# %% [markdown]
# ## The experiment
#
# Each of the three data sets has ten classes. MNIST shows handwritten digits, Fashion-MNIST shows
# clothes, and CIFAR-10 has small colour photographs of animals and vehicles.
#
# The top half of an image is $x$ and the bottom half is $u$. Each half has its own convolutional
# encoder, $h_x$ or $h_u$, with 200 outputs. We do not need those outputs to be separate sources, so
# the critic may compare every output of one encoder with every output of the other:
#
# $$
# r(x, u) = h_x(x)^\top W\, h_u(u) + a\big(h_x(x)\big) + b\big(h_u(u)\big).
# $$
#
# The matrix $W$ and the linear functions $a$ and $b$ are learned with the encoders. J trains this
# critic by each of the book's five objectives: logistic regression, the $\gamma$-cross entropy (at
# $\gamma = 5$ and at 10), Nguyen-Wainwright-Jordan (**NWJ**), InfoNCE and Donsker-Varadhan
# (**DV**).
#
# Then it trains again with outliers. It chooses 30% of the training images, and puts the pixels of
# each in a random order before cutting it.

# %% tags=["remove-cell"]
figure, axes = plt.subplots(3, 8, figsize=(TEXT_WIDTH, 3.3))
for row, name in zip(axes, SETS, strict=True):
    originals = rng.choice(load_images(name).train, 4)
    noise = shuffle_pixels(originals, 1 - 1e-9, random_state=rng)[0]
    for axis, image in zip(row, [*originals, *noise], strict=True):
        axis.imshow(image.transpose(1, 2, 0), cmap="gray", vmin=0, vmax=255)
        axis.axhline(image.shape[1] / 2 - 0.5, color="#56B4E9", lw=1.5)
        axis.set(xticks=[], yticks=[])
    row[0].set_ylabel(SETS[name], fontsize=8)
axes[0, 0].set_title("images", loc="left")
axes[0, 4].set_title("outliers", loc="left")
glue_figure("image_halves", figure)

# %% [markdown]
# ```{glue:figure} image_halves
# :name: fig-image-halves
# :alt: Four images from each of three sets, cut across the middle, beside the same as pixel noise
#
# Images from the three sets, and the same images as outliers. Above each line is $x$ and below it
# is $u$. An outlier has lost its subject, but both of its halves are plainly noise.
# ```
#
# ### Grading by a linear probe
#
# Nobody knows the true features of an image, so we ask whether the learned ones are useful. We
# freeze $h_x$, and fit a logistic regression from its outputs to the class, on the clean training
# images. This classifier is called a **linear probe**, and our grade is its accuracy on the test
# images {cite:p}`tschannen2019mutual`. A linear probe can do little work of its own, so it is
# accurate only if the encoder has already sorted the classes apart.
#
# An accuracy means little until we know what we would get with no learning. So we add two controls
# to J's experiment. One is a probe on the raw **pixels** of the top half, and the other is a probe
# on an **untrained** encoder, with its random starting weights. Here they are in miniature, on
# 5,000 digits, beside an encoder that has trained for 60 steps with $\gamma = 5$.

# %% tags=["hide-input"] tolerance=0.007
live = live_runs("mnist", device).set_index("method")["accuracy"]
for method, title in {"pixels": "Pixels", "untrained": "Untrained", "gamma 5": "Trained"}.items():
    print(f"{title:9} accuracy {live[method]:.3f}")
assert live["untrained"] > live["pixels"] + 0.03
assert live["gamma 5"] > live["untrained"] + 0.003

# %% [markdown]
# Training helps, but less than the random convolutions did. We will come back to that.
#
# ## What J found, and what we find
#
# J trains for about 70,000 steps, or 234,000 on CIFAR-10, and plots the probe's accuracy as
# training goes on. On clean images it finds DV or NWJ best, with the $\gamma$-cross entropy close
# behind. Outliers clearly harm logistic regression, NWJ and DV, but they hardly touch the
# $\gamma$-cross entropy, which then comes first.
#
# Our {doc}`recorded runs <../reference/experiments>` use all the images too. But they take only 400
# steps, with a cheaper {doc}`encoder <../reference/two-views>` of our own, and three seeds. Here is
# the same plot from them.

# %% tags=["hide-input"]
runs = pd.concat([recorded_runs(name, profile, results) for name in SETS], ignore_index=True)
trained = runs[runs["method"].isin(METHODS)]

# %% tags=["remove-cell"]
figure, axes = plt.subplots(3, 6, figsize=(TEXT_WIDTH, 5), sharex=True, sharey="row")
for (name, method, share), group in trained.groupby(["dataset", "method", "contamination"]):
    axis = axes[list(SETS).index(name), list(METHODS).index(method)]
    points = np.array([each.split(":") for each in " ".join(group["curve"]).split()], dtype=float)
    colour = COLOURS["baseline" if share else METHODS[method][0]]
    plot_runs(axis, *points.T, color=colour, ls="--" if share else "-", lw=1.4)
for axis, title in zip(axes[0], NAMES.values(), strict=True):
    axis.set_title(title)
for axis, title in zip(axes[:, 0], SETS.values(), strict=True):
    axis.set_ylabel(f"{title}\naccuracy", fontsize=9)
figure.supxlabel("steps", fontsize=10)
glue_figure("image_curves", figure)

# %% [markdown]
# ```{glue:figure} image_curves
# :name: fig-image-curves
# :alt: Probe accuracy against training steps, for three data sets and six objectives
#
# Every objective improves on its random start, by a few points of accuracy at most. Coloured lines
# are runs on clean images, and grey dashed ones are runs with outliers. To save time this probe has
# only 10,000 labelled images, so its accuracies are below those of the tables.
# ```
#
# Most curves rise quickly and then flatten, though on MNIST those of the $\gamma$-cross entropy are
# still rising when we stop. Outliers cost about a percentage point of accuracy or less. That can be
# half of what training had gained, but no objective stands out as the robust one.
#
# The next table gives the accuracy at the end of training, with a probe that has all the labels.
# Each cell holds our mean, its standard deviation over the seeds, and J's mean. Bold marks the best
# of ours in each row, and any that a t-test at the 1% level cannot tell from it.


# %% tags=["remove-cell"]
def accuracies(name, method, share=0.0):
    chosen = runs.query("dataset == @name and method == @method and contamination == @share")
    return chosen.set_index("seed")["accuracy"]


def is_comparable(values, best):
    """By Welch's t-test, with one value for each run."""
    if min(len(values), len(best)) < 2:
        return values.mean() == best.mean()
    return ttest_ind(values, best, equal_var=False).pvalue > 0.01


ours = trained.pivot_table("accuracy", ["dataset", "contamination"], "method").reindex_like(paper)

rows = []
for (name, share), means in ours.dropna(how="all").iterrows():
    best, cells = accuracies(name, means.idxmax(), share), []
    for method in METHODS:
        values = accuracies(name, method, share)
        mark = "**" if len(values) and is_comparable(values, best) else ""
        mean, *deviation = spread(values).split("\u00a0", 1)
        theirs = f"J\u00a0{paper.loc[(name, share), method]:.3f}"
        cells.append("<br>".join([f"{mark}{mean}{mark}", *deviation, theirs]))
    rows.append((SETS[name] + (" with outliers" if share else ""), *cells))
glue_table("image_table", ("Data", *NAMES.values()), rows)

rows = [
    (
        title,
        *(spread(accuracies(name, control)) for control in ("pixels", "untrained")),
        *(f"{table.loc[name, 0.0].max():.3f}" for table in (paper, ours)),
        *(f"{table.loc[name, CONTAMINATION].max():.3f}" for table in (paper, ours)),
    )
    for name, title in SETS.items()
]
header = "Data", "Pixels", "Untrained", "J's best", "Our best"
header += "J's best with outliers", "Our best with outliers"
glue_table("image_controls", header, rows)

# %% [markdown]
# ```{glue:md} image_table
# :format: myst
# ```
#
# Every one of our means is above J's. That does not show that our features are better, because our
# probe is the stronger one, as we will see.
#
# The *order* of the objectives is not J's either. On clean images InfoNCE, which J ranks low, has
# the best mean on every set. Outliers cost the $\gamma$-cross entropy no less than the other
# objectives, and with outliers it is not the best on any of the three sets.
#
# This does not refute J. Most of our cells are bold, so our order is itself uncertain. J trains
# more than a hundred times as long, and the outliers may need that long to do harm. A short
# training also counts against a large $\gamma$, which learns from few pairs at a time
# ({numref}`fig-cost`). What we can say is that in a short training of our encoder, these outliers
# call for no robust objective.
#
# ## At J's own length
#
# Do the outliers only need longer to do harm? To find out, we train on MNIST by J's own recipe: its
# encoder, its optimiser, and 300 passes through the images, which is 70,312 steps. Two things in
# that recipe need a word.
#
# - **The encoder is narrower.** J says that it adapted the code of {cite:t}`tschannen2019mutual`,
#   whose two convolutions have 64 and 128 channels. That would take a processor core many hours a
#   run, so our first convolution has 8. Our level may therefore lie under J's, but J's claims are
#   about the differences between objectives.
# - **The probe is that of the same code.** It scales each feature to the range from 0 to 1, and
#   stops its logistic regression long before that has converged. As J does, we average its accuracy
#   over the last five of the probes, which are 1,000 steps apart.

# %% tags=["hide-input"]
long = recorded_runs("literal-mnist", profile, results)

# %% tags=["remove-cell"]
figure, axis = plt.subplots(figsize=(TEXT_WIDTH, 3))
rows = []
for (method, share), group in long.groupby(["method", "contamination"], sort=False):
    title = NAMES.get(method, method) + (", with outliers" if share else "")
    theirs = f"{paper.loc[('mnist', share), method]:.3f}" if method in METHODS else "–"
    ours_long = spread(group["accuracy"]), spread(group["converged"])
    rows.append((title, str(len(group)), *ours_long, theirs))
    if method in METHODS:
        points = np.array(
            [each.split(":") for each in " ".join(group["curve"]).split()], dtype=float
        )
        style = {"color": COLOURS[METHODS[method][0]], "ls": "--" if share else "-"}
        plot_runs(axis, *points.T, label=title, **style)
axis.set(xlabel="steps", ylabel="accuracy by J's probe")
axis.legend(loc="lower right")
glue_figure("image_long_curves", figure)
glue_table(
    "image_long_table", ("Objective", "Seeds", "J's probe", "Our probe", "J's Table 6"), rows
)
if (results, profile) == ("book/results", "full"):  # what the prose says of the book's own records
    pilot = long.query("contamination > 0").set_index("method")
    assert list(pilot.index) == ["gamma 5", "nwj"]
    assert pilot["accuracy"].diff().iloc[1] > pilot["converged"].diff().iloc[1] > 0
    assert (long["converged"] > long["accuracy"]).all()

# %% [markdown]
# ```{glue:figure} image_long_curves
# :name: fig-image-long-curves
# :alt: Probe accuracy on MNIST against training steps, under J's recipe
#
# The runs of J's Figure 5 that we have recorded so far.
# ```
#
# ```{glue:md} image_long_table
# :format: myst
# ```
#
# So far we have one run of each of the two objectives that J finds farthest apart with outliers,
# and they come out in the opposite order. NWJ is still gaining when training ends, and finishes
# close to J's figure for it. With $\gamma = 5$ the accuracy stops rising after about 20,000 steps,
# well below J's. One seed of a narrower encoder cannot overturn J's ten, but it gives no sign that
# a long training brings out an advantage of $\gamma$.
#
# The table also shows that the probe matters. Ours, which converges, finds more in every encoder
# than J's does, and so it narrows the gap between the two objectives.
#
# ## How much is learned?
#
# In our short runs, the objectives differ by a point or two.
# To see whether that is much, we put the best of them
# beside our two controls.
#
# ```{glue:md} image_controls
# :format: myst
# ```
#
# Most of the way from the pixels to the best encoder is covered before training begins. Random
# convolutions followed by a nonlinearity are already good features (Exercise 4). On Fashion-MNIST
# our untrained encoder is ahead of all J's trained ones, so our lead there may owe everything to
# the architecture and the probe. Training adds most on CIFAR-10, where the pixels say least.
#
# Each "best" is the highest of six means, picked by its test accuracy, so both ours and J's are a
# little flattering.
#
# ## Are shuffled images outliers?
#
# Why did the outliers do so little harm, and why did $\gamma$ not help? The $\gamma$-cross entropy
# discounts a true pair that the critic finds *implausible* ({doc}`gamma-robustness`). But look
# again at {numref}`fig-image-halves`. When the top is noise, so is the bottom, every time. That is
# dependence, and of the easiest kind, so the critic may find these pairs very plausible.
#
# Let us see. We train on digits with 30% of outliers, and keep 2,000 images back.

# %%
spoiled, is_outlier = shuffle_pixels(
    load_images("mnist").train[:7000], CONTAMINATION, random_state=rng
)
top, bottom = halves(spoiled.astype(np.float32))
model = ContrastiveSubspace(200, gamma=5.0, max_steps=100, device=device, random_state=seed)
fit = model.set_params(progress=False).fit(top[:5000], bottom[:5000])

# %% [markdown]
# From the images that we kept back we make true pairs and shuffled pairs, and sort them by how many
# of their halves are noise. The critic takes a pair for true if its logit is above zero.

# %% tags=["hide-input"] tolerance=0.15
x = torch.tensor(fit.whitening_(top[5000:].reshape(2000, -1))).float()
u = torch.tensor(fit.context_whitening_(bottom[5000:].reshape(2000, -1))).float()
with torch.no_grad():
    true, shuffled = fit.model_.logits(x, u, 1).numpy()  # row k meets row k + 1
is_noise, next_is_noise = is_outlier[5000:], np.roll(is_outlier[5000:], -1)
logits = {
    "true, clean": true[~is_noise],
    "true, outlier": true[is_noise],
    "shuffled, both clean": shuffled[~is_noise & ~next_is_noise],
    "shuffled, one outlier": shuffled[is_noise != next_is_noise],
    "shuffled, two outliers": shuffled[is_noise & next_is_noise],
}
accepted = {kind: (values > 0).mean() for kind, values in logits.items()}
for kind, share in accepted.items():
    print(f"{kind:22} taken for true: {share:.2f}")
assert accepted["shuffled, one outlier"] < 0.1 < 0.9 < accepted["true, outlier"]

# %% tags=["remove-cell"]
figure, axis = plt.subplots(figsize=(TEXT_WIDTH, 2.6))
for row, (kind, values) in enumerate(logits.items()):
    colour = COLOURS["baseline" if "outlier" in kind else "gamma"]
    axis.plot(values, row + rng.uniform(-0.3, 0.3, len(values)), ".", ms=2, color=colour)
axis.axvline(0, color=COLOURS["truth"], ls=":", lw=1)
axis.set_yticks(range(len(logits)), list(logits))
axis.set(xlabel="logit $r$ of a fresh pair", ylim=(len(logits) - 0.5, -0.5))
glue_figure("image_logits", figure)
glue_numbers(image_bit=entropy([CONTAMINATION, 1 - CONTAMINATION]))

# %% [markdown]
# ```{glue:figure} image_logits
# :name: fig-image-logits
# :alt: Outlying true pairs have positive logits, as do shuffled pairs of two outliers
#
# The critic does not reject the outliers, but learns them. It takes any two noisy halves for a true
# pair, and rejects a noisy half beside a clean one. A dot is a pair.
# ```
#
# The critic is right to do so, since two noisy halves really are more common among true pairs than
# among shuffled ones. These are the outliers with a dependence of their own that we met in
# {doc}`gamma-limits`. No value of $\gamma$ is meant to remove a pair that the model explains well.
#
# That also suggests why these outliers do so little harm. "This half is noise" is a single yes or
# no, which is worth {glue:text}`image_bit:.2f` nats of information. One feature out of 200 can
# carry it, and the encoder is free to spend the rest on the clean images.


# %% tags=["remove-cell"]
def losses(name, method):
    return (accuracies(name, method) - accuracies(name, method, CONTAMINATION)).dropna()


def mean_loss(methods, names=SETS):
    return pd.concat([losses(name, method) for name in names for method in methods]).mean()


def leaders(table):
    return ", ".join(f"{NAMES[row.idxmax()]} on {SETS[name]}" for name, row in table.iterrows())


def loses_little(claim, methods):
    """A case is a data set, on which the loss must be below that of the fragile three."""
    sets = [name for name in SETS if not np.isnan(mean_loss(methods, [name]))]
    cases = [mean_loss(methods, [name]) < mean_loss(fragile, [name]) for name in sets]
    return Comparison(claim, f"They cost it {mean_loss(methods):.3f} on average", cases)


fragile = ["logistic", "nwj", "dv"]
clean, heavy = (ours.xs(share, level=1).dropna() for share in (0.0, CONTAMINATION))
shortfall = clean.max(axis=1) - clean[GAMMAS].max(axis=1)
if (results, profile) == ("book/results", "full"):  # what the prose says of the book's own records
    assert (ours > paper).all(axis=None)
    assert set(clean.idxmax(axis=1)) == {"infonce"}
    assert (clean - heavy).max(axis=None) < 0.015
    assert mean_loss(GAMMAS) >= mean_loss([*fragile, "infonce"])
    assert not heavy.idxmax(axis=1).isin(GAMMAS).any()
    assert accuracies("fashion-mnist", "untrained").mean() > paper.loc["fashion-mnist"].max(
        axis=None
    )
harm = [each for name in SETS for method in fragile if len(each := losses(name, method))]
gamma_is_best = Comparison(
    "With outliers, the γ-cross entropy gives the best accuracy (J Table 6)",
    f"The best are {leaders(heavy)}",
    [row.idxmax() in GAMMAS for _, row in heavy.iterrows()],
)
papers_claims = [
    Comparison(
        "On clean images the best objective is Donsker-Varadhan, but NWJ on CIFAR-10 (J Table 6)",
        f"The best are {leaders(clean)}",
        [row.idxmax() == paper.loc[name, 0.0].idxmax() for name, row in clean.iterrows()],
    ),
    Comparison(
        "On clean images the γ-cross entropy does fairly well (J section 5.2). We ask for an "
        "accuracy within 0.01 of the best",
        f"It is at most {shortfall.max():.3f} behind",
        list(shortfall < 0.01),
    ),
    Comparison(
        "Outliers clearly harm logistic regression, NWJ and Donsker-Varadhan (J section 5.2)",
        f"They cost these {mean_loss(fragile):.3f} on average",
        [is_clear(each, 0.002) for each in harm],
    ),
    *(
        loses_little(
            f"Outliers harm {name} less than they harm logistic regression, NWJ and "
            "Donsker-Varadhan (J section 5.2)",
            methods,
        )
        for name, methods in [("the γ-cross entropy", GAMMAS), ("InfoNCE", ["infonce"])]
    ),
    gamma_is_best,
]
if profile != "paper":
    papers_claims = [each._replace(obstacle="J trains far longer.") for each in papers_claims]
    brief = "With outliers, the γ-cross entropy gives the best accuracy after a short training too"
    papers_claims.insert(0, gamma_is_best._replace(claim=brief, origin="ours"))
glue_comparisons("image_claims", papers_claims)

# %% [markdown]
# ## Summary
#
# - Learning to tell true pairs of halves from shuffled ones improves an image's features, with
#   every objective and without labels.
# - Much of a probe's accuracy is there before training, so report an untrained encoder beside a
#   trained one.
# - In our short training, the advantage that J finds for the $\gamma$-cross entropy does not
#   appear.
# - An outlier that spoils both halves alike is a kind of dependence. The critic learns it, and so
#   $\gamma$ does not discount it.
#
# ## Exercises
#
# **Exercise 1.** A test set has 10,000 images, and a classifier is right on 93% of all such images.
# By how much does its test accuracy vary with the draw of the set? Why can two objectives differ
# reliably by less?
#
# ```{dropdown} Solution
# The standard deviation is $\sqrt{0.93 \cdot 0.07 / 10{,}000} \approx 0.0026$, as large as many
# gaps between objectives. But two classifiers that are graded on one set mostly fail on the same
# images, and only the images on which they disagree add noise to their difference.
# ```
#
# **Exercise 2.** Two methods are equally good. Each is run ten times, and each run is counted five
# times. How often does a t-test at the 1% level call them different?
#
# ```{dropdown} Solution
# Repeating the values leaves the means alone and shrinks the standard error by about $\sqrt 5$.
# The threshold of 2.6 standard errors is then really one of about 1.1, which chance passes in more
# than a quarter of all comparisons.
# ```
#
# **Exercise 3.** Change the outliers so that there is nothing in them to learn.
#
# ```{dropdown} Solution
# Keep the top, and replace the bottom by the shuffled pixels of *another* image. The noise then
# says nothing about its top, so such a pair is as common among shuffled pairs as among true ones.
# Whether it harms logistic regression is another matter. A critic with 200 features may be free
# enough to give it a logit of zero, at no cost to the clean pairs.
# ```

# %% tags=["remove-cell"]
# This confirms the second solution.
first, second = rng.standard_normal((2, 10, 20_000)).repeat(5, axis=1)
assert 0.25 < (ttest_ind(first, second).pvalue < 0.01).mean() < 0.32

# %% [markdown]
# **Exercise 4 (code).** Why should an untrained encoder beat the pixels? Multiply the top halves of
# 5,000 digits by a random matrix with 600 columns, and probe the result with
# `probe_accuracy`. Give it `floor=1.0`, which penalises large weights. Then set the negative values
# to zero, as a ReLU does, and probe again. Which step makes the features better than the pixels,
# and why could the other not?

# %% tags=["hide-cell", "solution"] tolerance=0.01
digits = load_images("mnist")
tops = [halves(each)[0].reshape(len(each), -1) / 255 for each in (digits.train[:5000], digits.test)]
labels, matrix = digits.train_labels[:5000], rng.normal(size=(tops[0].shape[1], 600))
encoders = {
    "pixels": lambda x: x,
    "random matrix": lambda x: x @ matrix,
    "random matrix, then ReLU": lambda x: np.maximum(x @ matrix, 0),
}
probed = {}
for name, encode in encoders.items():
    train, test = map(encode, tops)
    probed[name] = probe_accuracy(train, labels, test, digits.test_labels, floor=1.0)
    print(f"{name:24} accuracy {probed[name]:.3f}")

# A linear probe could apply any matrix by itself, so only the nonlinearity gives it something new.
assert abs(probed["random matrix"] - probed["pixels"]) < 0.015
assert probed["random matrix, then ReLU"] > probed["pixels"] + 0.03

# %% [markdown]
# ## Notes on the papers
#
# **The verdicts.** The experiment is section 5.2 of J. Its curves are Figures 5 to 7 there, and its
# accuracies are Table 6. J compares six objectives after a far longer training of another encoder.
# We have too few runs of that length to confirm or refute its claims, so the verdicts rest on the
# short ones, which cannot either. The table still says how each one fares in
# them.
#
# A *case* is a data set, or one objective on one data set. What outliers *cost* is the accuracy on
# clean images less the accuracy with outliers. They *clearly* harm an objective if the mean cost is
# above 0.002 and above two standard errors.
#
# ```{glue:md} image_claims
# :format: myst
# ```
#
# **How our short runs differ from J's.** Besides the length of training:
#
# - Our encoder keeps the four quarters of a half apart, where J's averages over the whole half. We
#   chose it on training images that were held out.
# - The first tenth of our training has $\gamma = 1$. J starts with ten passes through the data at
#   $\gamma = 0.1$.
# - We have three seeds where J has ten, and we probe only the last state of each run.
# - Our probe whitens the features, and puts a standard normal prior on its weights. On pixels that
#   overfits, so we choose their penalty on training images that were held out.
#
# **J's t-test.** J probes each of its ten runs at five late stages of training, and gives the test
# all 50 values. The test assumes that they are independent, but the five from one run are likely to
# be close, which could exaggerate its confidence (Exercise 2). From J's means and standard
# deviations we can redo the test, counting either 50 independent values or only ten.

# %% tags=["hide-input"]
gaps = paper.rsub(paper.max(axis=1), axis=0)
sd_of_best = np.take_along_axis(paper_sd.to_numpy(), gaps.to_numpy().argmin(1)[:, None], 1)
for n in (50, 10):
    test = ttest_ind_from_stats(gaps.to_numpy(), paper_sd.to_numpy(), n, 0, sd_of_best, n, False)
    behind = (test.pvalue < 0.01).sum()
    print(f"With {n} values, {behind} of J's {paper.size} means are behind the best in their row.")

# %% [markdown]
# Nearly all of J's differences survive the cautious count. Our own test has the opposite weakness:
# with three runs it misses real differences, so a bold cell means only that we could not tell. Both
# tests leave out the luck of the test set, which all the runs share (Exercise 1).
