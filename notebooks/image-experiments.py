# %% [markdown]
# # Images: learning one half from the other
#
# The last two chapters made their own sources, and asked for each one back. Does the method also
# help where there are no sources to find, and we only want useful features?
#
# Cut a picture in two. What the top says about the bottom is mostly *what the picture shows*: if
# the top is the top of a shoe, so is the bottom. An encoder that learns to tell true pairs of
# halves from shuffled ones should therefore keep the subject and drop the rest
# ({doc}`nonlinear-subspace`). It would learn features that are good for classifying, without ever
# seeing a label.
#
# The journal paper {cite:p}`sasaki2022representation` tests that idea on three sets of images, and
# finds the $\gamma$-cross entropy best once outliers are added. We will see that training does
# improve the features, though with a good encoder much of their worth is there before it starts. We
# will also see that these outliers are of a kind that $\gamma$ cannot discount.
#
# ```{glue:md} image_headline
# :format: myst
# ```

# %% tags=["parameters"]
seed = 0  # for the pictures and the live fit; an experiment's seeds are part of its definition
device = "cpu"
results = "book/results"  # the folder of recorded runs, and their profile
profile = "full"

# %% tags=["hide-input"]
from collections import Counter
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from IPython.display import Markdown
from myst_nb import glue
from scipy.stats import entropy, ttest_ind, ttest_ind_from_stats

from ratiolearn import ContrastiveSubspace
from ratiolearn.book.comparisons import Comparison
from ratiolearn.book.diagram import draw_method
from ratiolearn.book.exercises import Exercise
from ratiolearn.book.experiments import catalogue
from ratiolearn.book.experiments.images import CONTAMINATION, METHODS, NARROW, ImageTrial
from ratiolearn.book.experiments.probe import probe_accuracy
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, use_book_style
from ratiolearn.book.results import (
    decide,
    glue_comparisons,
    glue_table,
    live_runs,
    recorded_runs,
    spread,
)
from ratiolearn.datasets.images import halves, load_images, shuffle_pixels

use_book_style()
rng = np.random.default_rng(seed)
SETS = {"mnist": "MNIST", "fashion-mnist": "Fashion-MNIST", "cifar-10": "CIFAR-10"}
NAMES = dict(zip(METHODS, ["γ = 5", "γ = 10", "logistic", "NWJ", "InfoNCE", "DV"], strict=True))
IN_PROSE = NAMES | {"logistic": "logistic regression"}
GAMMAS = ["gamma 5", "gamma 10"]

# JMLR Table 6: the mean accuracy and its standard deviation, in thousandths. It calls NWJ "f-div".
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
# ```{glue:figure} image_method
# :name: fig-image-method
# :alt: The four parts of the method, with the pairs, the encoder and the critic highlighted
#
# On images the pairs, the encoder and the critic all change.
# ```
#
# The top half of an image is $x$ and the bottom half is $u$. Each half has its own convolutional
# encoder, $h_x$ or $h_u$, with 200 features. We do not need those to be separate sources, so the
# critic may compare every feature of one half with every feature of the other:
#
# $$
# r(x, u) = h_x(x)^\top W\, h_u(u) + a\big(h_x(x)\big) + b\big(h_u(u)\big).
# $$
#
# The matrix $W$ and the linear functions $a$ and $b$ are learned with the encoders. The paper
# trains this critic by each of the book's five objectives: logistic regression, the $\gamma$-cross
# entropy (at $\gamma = 5$ and at 10), Nguyen-Wainwright-Jordan (**NWJ**), InfoNCE and
# Donsker-Varadhan (**DV**).
#
# Then it trains again with outliers. It chooses 30% of the training images, and **scrambles** each
# one before cutting it: its pixels are put in a random order, as in JMLR Figure 4.

# %% tags=["remove-cell"]
changed = {
    "pairs": "top and bottom of one image, or of two",
    "encoder": "one for each half, with 200 features",
    "critic": "compares all features with all",
}
glue_figure("image_method", draw_method(**changed))
figure, axes = plt.subplots(3, 6, figsize=(TEXT_WIDTH, 3.1))
for row, name in zip(axes, SETS, strict=True):
    originals = rng.choice(load_images(name).train, 3)
    noise = shuffle_pixels(originals, 1 - 1e-9, random_state=rng)[0]
    for axis, image in zip(row, [*originals, *noise], strict=True):
        axis.imshow(image.transpose(1, 2, 0), cmap="gray", vmin=0, vmax=255)
        axis.axhline(image.shape[1] / 2 - 0.5, color="#56B4E9", lw=1.5)
        axis.set(xticks=[], yticks=[])
    row[0].set_ylabel(SETS[name].removesuffix("-MNIST"))
axes[0, 0].set_title("images", loc="left")
axes[0, 3].set_title("outliers", loc="left")
glue_figure("image_halves", figure)

# %% [markdown]
# ```{glue:figure} image_halves
# :name: fig-image-halves
# :alt: Three images from each of three sets, cut across the middle, beside the same as pixel noise
#
# Images from the three sets, and the same images as outliers. Above each line is $x$ and below it
# is $u$. An outlier has lost its subject, but both of its halves are plainly noise.
# ```
#
# ### Grading by a linear probe
#
# Nobody knows the true features of an image, so we ask whether the learned ones are useful. We
# freeze $h_x$, and fit a logistic regression from its features to the class, on the clean training
# images. This classifier is called a **linear probe**, and our grade is its accuracy on the test
# images {cite:p}`tschannen2019mutual`. A linear probe can do little work of its own, so it is
# accurate only if the encoder has already sorted the classes apart.
#
# An accuracy means little until we know what we would get with no learning. So we add two controls
# to the paper's experiment. One is a probe on the raw **pixels** of the top half, and the other is
# a probe on an **untrained** encoder, with its random starting weights. Here they are in miniature,
# on 5,000 digits, beside the same encoder after 60 steps of training with $\gamma = 5$. It is the
# package's own encoder, and not yet the paper's.

# %% tags=["hide-input"] tolerance=0.007
live = live_runs("mnist", device).set_index("method")["accuracy"]
for method, title in {"pixels": "Pixels", "untrained": "Untrained", "gamma 5": "Trained"}.items():
    print(f"{title:9} accuracy {live[method]:.3f}")
assert live["untrained"] > live["pixels"] + 0.03
assert live["gamma 5"] > live["untrained"] + 0.003

# %% [markdown]
# Training helps, but less than the random convolutions did. We will come back to that with all
# 60,000 digits, which raise all three accuracies.
#
# ## At the paper's own length
#
# The paper makes 300 passes through the images, which is 70,312 steps, or 1,200 passes on CIFAR-10.
# On clean images it finds DV or NWJ best, with the $\gamma$-cross entropy close behind. On MNIST,
# outliers clearly harm NWJ, DV and logistic regression, which lose 2.2, 1.0 and 0.4 *points*, or
# hundredths of accuracy. They hardly touch the $\gamma$-cross entropy, which then comes first.
#
# Our {doc}`long runs <../reference/experiments>` follow its recipe: its encoder, its optimiser and
# its length of training. Two things in that recipe need a word.
#
# - **The encoder's width is our choice.** The paper does not give it. It adapted the code of
#   {cite:t}`tschannen2019mutual`, whose two convolutions have 64 and 128 channels. That would take
#   a processor core many hours a run, so our first convolution has 8. That may lower our
#   accuracies, and it may also change the order of the objectives.
# - **The paper's probe is a weak one.** It comes from the same code, and stops its logistic
#   regression long before that has converged. As the paper does, we average its accuracy over the
#   last five probes, which are 1,000 steps apart. We also grade each encoder by **our probe**,
#   which whitens the features and is trained to convergence.
#
# A run still takes over half an hour of one core, and nearly three hours on CIFAR-10. So we plan
# every objective on MNIST, but on the other two sets only those that the main claim turns on.
#
# ```{glue:md} image_progress
# :format: myst
# ```

# %% tags=["hide-input", "remove-output"]
long, short = (
    pd.concat([recorded_runs(kind + name, profile, results) for name in SETS], ignore_index=True)
    for kind in ("literal-", "")
)
plan = [run for name in SETS for run in catalogue.plan(f"literal-{name}", profile)]

# %% tags=["remove-cell"]
long = long.reindex(columns=long.columns.union(["curve", "converged"]))
planned = {(trial.dataset, trial.method, trial.contamination) for trial, _ in plan}
SHARES = {0.0: "clean", CONTAMINATION: "with outliers"}
PROBES = "accuracy", "converged"  # the paper's, and ours
OUTCOMES = {True: "holds", False: "fails", None: "open"}


def runs_of(runs, name, method, share=0.0):
    is_setting = (runs["dataset"] == name) & (runs["method"] == method)
    return runs[is_setting & (runs["contamination"] == share)]


def accuracies(*setting, runs=long):
    return runs_of(runs, *setting)["accuracy"]


def percent(values):
    return spread(100 * np.asarray(values), 1)


def listed(words):
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def in_order(runs):
    """The settings that have runs, in the order of the paper's table."""
    settings = product(SETS, SHARES, (*METHODS, "untrained"))
    return [(name, m, share) for name, share, m in settings if len(runs_of(runs, name, m, share))]


def seeds_of(counts):
    least, most = min(counts), max(counts)
    words = {(1, 1): "one seed", (1, 2): "one or two seeds", (2, 2): "two seeds"}
    return words.get((least, most), " to ".join(map(str, sorted({least, most}))) + " seeds")


trained = long[long["method"].isin(METHODS)]
panels = list(dict.fromkeys((name, share) for name, _, share in in_order(trained)))
n_columns, lines = min(len(panels), 2), {}
n_rows = -(-len(panels) // n_columns)
figure, axes = plt.subplots(n_rows, n_columns, figsize=(TEXT_WIDTH, 1.2 + 2 * n_rows))
for axis, (name, share) in zip(figure.axes, panels, strict=False):
    if share and (name, 0.0) in panels:
        axis.sharey(figure.axes[panels.index((name, 0.0))])
    for k, method in enumerate(METHODS):
        colour, is_second = COLOURS[METHODS[method][0]], method == "gamma 10"
        curves = runs_of(long, name, method, share)["curve"].dropna()
        for curve in curves:
            steps, values = np.array([point.split(":") for point in curve.split()], dtype=float).T
            style = {"color": colour, "lw": 1.4, "ls": ":" if is_second else "-"}
            (lines[NAMES[method]],) = axis.plot(steps / 1000, 100 * values, **style)
        if len(curves):
            end = steps[-1] / 1000 * (1.05 + 0.02 * k), 100 * paper.loc[(name, share), method]
            axis.plot(*end, "o", color=colour, mfc="w" if is_second else colour)
    axis.set_title(f"{SETS[name]},{' ' if n_columns == 1 else chr(10)}{SHARES[share]}")
for axis in figure.axes[len(panels) :]:
    axis.set_axis_off()
lines["the paper's"] = plt.Line2D([], [], color="black", ls="", marker="o")
figure.legend(lines.values(), lines, loc="outside upper center", ncols=4, columnspacing=1)
figure.supxlabel("thousands of steps", fontsize="medium")
figure.supylabel("accuracy (%)", fontsize="medium")
glue_figure("image_long_curves", figure)

rows = []
for name, method, share in in_order(trained):
    runs, where = runs_of(long, name, method, share), ((name, share), method)
    theirs = f"{100 * paper.loc[where]:.1f}\u00a0±\u00a0{100 * paper_sd.loc[where]:.1f}"
    title = f"{SETS[name]} {SHARES[share]}, {NAMES[method]} ({seeds_of([len(runs)])})"
    rows.append((title, theirs, percent(runs["accuracy"]), percent(runs["converged"])))
glue_table("image_long_table", ("Training", "The paper", "Ours", "Ours, by our probe"), rows)

wanted = Counter(trial.dataset for trial, _ in plan if trial.method in METHODS)
waiting = wanted - Counter(trained["dataset"])
progress = "All of those runs are recorded."
if waiting:
    progress = (
        f"Runs are still missing on {listed(SETS[name] for name in waiting)}, "
        f"{waiting.total()} of the {wanted.total()} in all, so the verdicts that need them must "
        "wait."
    )
glue("image_progress", Markdown(progress))


def side(gap):
    return f"{abs(gap):.1f} points {'ahead' if gap > 0 else 'behind'}"


widest_gaps = {}  # the paper's widest leads of γ = 5 with outliers, and ours
for name in SETS:
    row = 100 * paper.loc[name, CONTAMINATION]
    rival, key = row.idxmin(), name.partition("-")[0]
    gamma, other = (runs_of(long, name, method, CONTAMINATION) for method in ("gamma 5", rival))
    gap, converged_gap = (100 * (gamma[probe].mean() - other[probe].mean()) for probe in PROBES)
    their_gap = row["gamma 5"] - row[rival]
    widest_gaps[name, rival] = their_gap, gap
    widest = (
        f"On {SETS[name]} with outliers, the paper has γ = 5 ahead of {IN_PROSE[rival]} by "
        f"{their_gap:.1f} points. With {seeds_of([len(gamma), len(other)])} for "
        f"each, we find it {side(gap)} by the paper's probe, and {side(converged_gap)} by ours."
    )
    glue(f"image_widest_{key}", Markdown(widest))
    means = {"gamma": gamma, "rival": other, "untrained": runs_of(long, name, "untrained")}
    glue_numbers(**{f"image_{key}_{role}": runs["accuracy"].mean() for role, runs in means.items()})

n_ahead = sum(gap > 0 for _, gap in widest_gaps.values())
headline = (
    "We also train for as long as the paper does, though with a narrow encoder and few seeds. "
    "On each of the three sets, with outliers, we repeat the comparison in which the paper's γ "
    f"leads most. Our runs show γ ahead on {('none', 'one', 'two', 'all')[n_ahead]} of them."
)
glue("image_headline", Markdown(headline))

by_ours = 100 * trained.query("dataset == 'mnist'").pivot_table(
    "converged", "method", "contamination"
)
costs = by_ours[0.0] - by_ours[CONTAMINATION]
gamma_lead = by_ours.loc["gamma 5"] - by_ours.loc["nwj"]
cause = (
    f"Do the outliers cause that gap? By our probe, γ = 5 is {side(gamma_lead[0.0])} on clean "
    f"digits, and the outliers cost each objective between {costs.min():z.1f} and "
    f"{costs.max():z.1f} points."
)
glue("image_cause", Markdown(cause))

# %% [markdown]
# ### The curves and the final accuracies (JMLR Figure 5 and JMLR Table 6)
#
# The paper probes the encoder as it trains, and so do we.
#
# ```{glue:figure} image_long_curves
# :name: fig-image-long-curves
# :alt: Probe accuracy against training steps for each objective, beside the paper's final accuracy
#
# Accuracy by the paper's probe as training goes on. A line is one run, and starts from its
# seed's untrained encoder, whereas the tables give the mean of those over seeds. The circles
# at the right are the paper's final accuracies. Its own curves are
# JMLR Figure 5 for MNIST, and JMLR Figure 6 and JMLR Figure 7 for the other two sets.
# ```
#
# Some curves jump by as much as two points between one probe and the next. The likely cause is the
# probe, which stops after only a few passes through the images, so that one pass more or fewer
# shows in its accuracy. Those jumps are as large as the gaps between the objectives, which is why
# our verdicts also ask our own probe.
#
# Here are the final accuracies in per cent, with a standard deviation after ±. The paper's are
# means over ten seeds, and the first two columns both use its probe.
#
# ```{glue:md} image_long_table
# :format: myst
# ```
#
# ```{glue:md} image_widest_mnist
# :format: myst
# ```
#
# ```{glue:md} image_cause
# :format: myst
# ```
#
# ```{glue:md} image_widest_fashion
# :format: myst
# ```
#
# ```{glue:md} image_widest_cifar
# :format: myst
# ```
#
# The paper's lead there is no sign of robustness, since its table has a still larger one on clean
# photographs. Both of our runs improve on the untrained encoder's
# {glue:text}`image_cifar_untrained:.1%`, and both end below the paper's. The run with $\gamma = 5$
# learns more slowly, and makes up part of the gap in the second half. A wider encoder or another
# seed might change their order.


# %% tags=["remove-cell"]
details = []


def variance(name, method, share):
    """Of a setting's mean accuracy, by the largest of three estimates of the spread."""
    values = accuracies(name, method, share)
    pooled = long.groupby(["dataset", "method", "contamination"])["accuracy"].var().mean()
    return np.nanmax([paper_sd.loc[(name, share), method] ** 2, values.var(), pooled]) / len(values)


def margin_of(settings):
    return 2 * np.sqrt(sum(variance(*setting) for setting in settings))


def lead(first, second, share, allowance=0.0):
    """A difference is its name, the sign of each accuracy in it, and a constant."""
    title = f"{NAMES[first]} less {NAMES[second]}, {SHARES[share]}"
    title += f", plus {100 * allowance:g}" * bool(allowance)
    return title, {(first, share): 1, (second, share): -1}, allowance


def harm(method):
    return f"harm to {NAMES[method]}", {(method, 0.0): 1, (method, CONTAMINATION): -1}, 0.0


def extra_harm(first, second):
    signs = harm(first)[1] | {cell: -sign for cell, sign in harm(second)[1].items()}
    return f"harm to {NAMES[first]} less harm to {NAMES[second]}", signs, 0.0


def hours(settings):
    return sum(ImageTrial(*setting, NARROW).expected_seconds() for setting in settings) / 3600


def judge(claim, differences):
    """``differences`` lists, for each data set, those that the claim says are positive."""
    needed, n_differences, is_planned, measured, counts = set(), 0, False, [], []
    for name, each in differences.items():
        for title, signs, constant in each:
            theirs = constant + sum(k * paper.loc[(name, e), m] for (m, e), k in signs.items())
            if theirs < 1e-9:  # the paper's own table does not show this one
                continue
            settings = [(name, *cell) for cell in signs]
            needed.update(settings)
            n_differences += 1
            is_planned |= planned.issuperset(settings)
            cells = [runs_of(long, *setting) for setting in settings]
            if not all(map(len, cells)):
                continue
            ours, converged = (
                constant + np.dot(list(signs.values()), [cell[probe].mean() for cell in cells])
                for probe in PROBES
            )
            margin = margin_of(settings)
            case = bool(ours > 0) if abs(ours) > margin and ours * converged > 0 else None
            measured.append((title, theirs, ours, converged, case))
            counts += map(len, cells)
            ours = f"{100 * ours:+z.1f}\u00a0±\u00a0{100 * margin:.1f}"
            figures = f"{100 * theirs:+z.1f}", ours, f"{100 * converged:+z.1f}"
            details.append((f"{SETS[name]}: {title}", *figures, OUTCOMES[case]))
    cost = f"one seed would take another {hours(needed - planned):.0f} hours of a core"
    if not is_planned:
        return Comparison(f"{claim}. Our plan leaves this out, because {cost}", "", [])
    if not measured:
        return Comparison(claim, "", [])
    titles, *figures, cases = zip(*measured, strict=True)
    figures = 100 * np.transpose(figures)
    if len(titles) > 3:
        titles, figures = [f"the mean of {len(titles)} differences"], [figures.mean(axis=0)]
    result = " ".join(
        f"For {title}, the paper has {theirs:+z.1f} points and we have {ours:+z.1f}, or "
        f"{converged:+z.1f} by our probe."
        for title, (theirs, ours, converged) in zip(titles, figures, strict=True)
    )
    result += (
        f" We have {seeds_of(counts)} for each objective, and a narrow encoder: 8 channels, where "
        "the code that the paper adapted has 64."
    )
    if needed - planned:
        result += f" Our plan leaves out the other objectives, because {cost}."
    return Comparison(claim, result, cases, n_planned=n_differences)


FRAGILE, OTHERS = ["logistic", "nwj", "dv"], [each for each in METHODS if each not in GAMMAS]
papers_claims = [
    judge(
        f"On {title} with outliers, the γ-cross entropy gives the best accuracy (JMLR Table 6)",
        {name: [lead(*pair, CONTAMINATION) for pair in product(GAMMAS, OTHERS)]},
    )
    for name, title in SETS.items()
]
papers_claims += [
    judge(
        "On MNIST, outliers clearly harm logistic regression, NWJ and Donsker-Varadhan "
        "(JMLR Figure 5)",
        {"mnist": list(map(harm, FRAGILE))},
    ),
    judge(
        "On MNIST, outliers harm InfoNCE less than they harm logistic regression, NWJ and "
        "Donsker-Varadhan (JMLR Figure 5)",
        {"mnist": [extra_harm(method, "infonce") for method in FRAGILE]},
    ),
]
for names in ["mnist"], ["fashion-mnist", "cifar-10"]:
    title = " and ".join(SETS[name] for name in names)
    best = {name: paper.loc[name, 0.0].idxmax() for name in names}
    leaders = " and ".join(NAMES[method] for method in best.values())
    papers_claims += [
        judge(
            f"On {title}, outliers harm the γ-cross entropy less than they harm logistic "
            "regression, NWJ and Donsker-Varadhan (JMLR section 5.2)",
            {name: [extra_harm(*pair) for pair in product(FRAGILE, GAMMAS)] for name in names},
        ),
        judge(
            f"On clean {title}, the best accuracy is that of {leaders} (JMLR Table 6)",
            {name: [lead(top, m, 0.0) for m in METHODS if m != top] for name, top in best.items()},
        ),
        judge(
            f"On clean {title}, the γ-cross entropy does fairly well (JMLR section 5.2). We ask "
            "that it be within one point of the paper's best objective",
            {name: [lead(each, top, 0.0, 0.01) for each in GAMMAS] for name, top in best.items()},
        ),
    ]

brief = short[short["method"].isin(METHODS)]
brief = brief.pivot_table("accuracy", ["dataset", "contamination"], "method").reindex_like(paper)
clean, heavy = (brief.xs(share, level=1).dropna() for share in SHARES)
results_by_set, cases = [], []
for name, row in heavy.iterrows():
    best, rival = row[GAMMAS].idxmax(), row[OTHERS].idxmax()
    first, second = (
        runs_of(short, name, method, CONTAMINATION).set_index("seed")["accuracy"]
        for method in (best, rival)
    )
    cases.append(decide(first - second, margin=0))
    results_by_set.append(
        f"{SETS[name]}: {row[best]:.1%} against {row[rival]:.1%} for {NAMES[rival]}"
    )
variant = Comparison(
    "With outliers, the γ-cross entropy gives the best accuracy after a short training too",
    "; ".join(results_by_set),
    cases,
    origin="ours",
    n_planned=len(SETS),
)
glue_comparisons("image_claims", [each for each in papers_claims if each.cases])
glue_comparisons("image_untested", [each for each in papers_claims if not each.cases])
glue_comparisons("image_variant", [variant])
glue_table("image_differences", ("Difference", "Paper", "Ours", "By our probe", "Outcome"), details)
leads = []
for (name, rival), (theirs, gap) in widest_gaps.items():
    margin = 100 * margin_of((name, method, CONTAMINATION) for method in ("gamma 5", rival))
    leads.append(
        f"On {SETS[name]}, the paper's lead of {theirs:.1f} points for γ = 5 over "
        f"{IN_PROSE[rival]} is {'outside' if abs(gap - theirs) > margin else 'within'} the margin "
        f"of our {gap:+.1f}\u00a0±\u00a0{margin:.1f}."
    )
outcomes = Counter(row[-1] for row in details)
phrases = {"holds": "agree with {}", "fails": "disagree with {}", "open": "leave {} open"}
tally = listed(words.format(outcomes[key]) for key, words in phrases.items() if outcomes[key])
tally = (
    f"Our long runs measure {len(details)} of the differences in accuracy that the paper's claims "
    f"rest on. They {tally}. An open difference can still rule out a large one. {' '.join(leads)} "
    "With a narrow encoder and so few seeds, none of that shows that the authors' own runs were "
    "wrong."
)
glue("image_tally", Markdown(tally))

# %% [markdown]
# ## How much is learned?
#
# In the paper's table the objectives differ by a few points at most. To see whether that is much,
# we need the two controls beside them, on all three sets. For this we use short runs with the
# package's own {doc}`encoder and recipe <../reference/two-views>`, which take only 400 steps. That
# encoder keeps the four quarters of a half apart, where the paper's averages over the whole half,
# and we chose it on training images that were held out. There are three seeds, and the probe is our
# own.

# %% tags=["remove-cell"]
rows = [
    (control.capitalize(), *(percent(accuracies(name, control, runs=short)) for name in SETS))
    for control in ("pixels", "untrained")
]
rows += [
    (f"{whose} best, {kind}", *(f"{100 * table.loc[name, share].max():.1f}" for name in SETS))
    for whose, table in {"Our": brief, "The paper's": paper}.items()
    for share, kind in SHARES.items()
]
glue_table("image_controls", ("Accuracy (%)", *SETS.values()), rows)
rows = [
    (
        f"{SETS[name]}, {NAMES[method]}",
        *(percent(accuracies(name, method, share, runs=short)) for share in SHARES),
    )
    for name, method in product(SETS, METHODS)
]
pixels, summary = percent(accuracies("mnist", "pixels", runs=short)), []
for title, runs, probe, on_pixels in [
    ("Our encoder, our probe", short, "accuracy", pixels),
    ("The paper's encoder, our probe", long, "converged", pixels),
    ("The paper's encoder and probe", long, "accuracy", "–"),
]:
    means = (
        100 * runs[runs["dataset"] == "mnist"].groupby(["method", "contamination"])[probe].mean()
    )
    learned = means[means.index.isin(METHODS, level="method")]
    untrained = f"{means['untrained', 0.0]:.1f}"
    summary.append((title, on_pixels, untrained, f"{learned.min():.1f} to {learned.max():.1f}"))
glue_table("image_encoders", ("Accuracy on MNIST (%)", "Pixels", "Untrained", "Trained"), summary)
glue_table("image_short_table", ("Short runs", "Clean", "With outliers"), rows)
glue_numbers(
    image_harm_gamma=100 * (clean - heavy)[GAMMAS].mean(axis=None),
    image_harm_others=100 * (clean - heavy)[OTHERS].mean(axis=None),
)

# %% [markdown]
# ```{glue:md} image_controls
# :format: myst
# ```
#
# With this encoder, most of the way from the pixels to the best accuracy is covered before training
# begins. Random convolutions followed by a nonlinearity can already be good features (Exercise 3).
# Training adds most on CIFAR-10, where the pixels say least.
#
# Our accuracies here are above the paper's, but that does not show that the features are better,
# because our probe is the stronger one. Each "best" is also the highest of six means, picked by its
# test accuracy, and so a little flattering.
#
# The paper's encoder, at our narrow width, behaves differently. Untrained, it is hardly better than
# the pixels, so nearly all of its gain comes from training. The next table has both encoders and
# both probes, on all 60,000 digits. Compare only within a row.
#
# ```{glue:md} image_encoders
# :format: myst
# ```
#
# In the short runs, the outliers call for no robust objective. On average they cost the
# $\gamma$-cross entropy {glue:text}`image_harm_gamma:.1f` points, and the other objectives
# {glue:text}`image_harm_others:.1f`. This tests no claim of the paper, since a short training
# counts against a large $\gamma$, which learns from few pairs at a time ({doc}`gamma-limits`).
#
# ````{dropdown} The short runs in full
# ```{glue:md} image_variant
# :format: myst
# ```
#
# ```{glue:md} image_short_table
# :format: myst
# ```
#
# The first tenth of a short run has $\gamma = 1$, where the paper starts with ten passes at
# $\gamma = 0.1$. Our probe puts a standard normal prior on its weights. On pixels that overfits, so
# we choose their penalty on training images that were held out.
# ````
#
# ## Are scrambled images outliers?
#
# Even in the paper's table, 30% of outliers cost most objectives a point or less. On time series
# the same share was ruinous. Why are these so harmless? The $\gamma$-cross entropy discounts a true
# pair that the critic finds *implausible* ({doc}`gamma-robustness`). But look again at
# {numref}`fig-image-halves`. When the top is noise, so is the bottom, every time. That is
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
#
# None of this explains the paper's own result, in which the outliers cost NWJ two points on MNIST
# and $\gamma$ almost nothing. If its critics learned the outliers as ours does, the cause was not
# that $\gamma$ ignored them. We do not know what it was.

# %% [markdown]
# ## The verdicts
#
# Each of the paper's claims says that certain differences are positive, such as the accuracy of
# $\gamma = 5$ less that of NWJ. The paper does not state its encoder's width, so {ref}`the rule for
# verdicts <verdict-rule>` lets us choose one and give a verdict. But we count a difference only if
# it is too large for chance, and if both probes agree on its sign. Otherwise it is *open*. The
# counts after a verdict are of these differences.
#
# ```{glue:md} image_tally
# :format: myst
# ```
#
# ```{glue:md} image_claims
# :format: myst
# ```
#
# ````{dropdown} The claims that our runs do not reach
# ```{glue:md} image_untested
# :format: myst
# ```
# ````
#
# ````{dropdown} How a difference is decided, and every one that we have measured
# We have too few seeds to know how much a run varies, and two seeds may agree by luck. So for each
# accuracy we take the largest of three standard deviations: the paper's, that of our own seeds, and
# one that we pool from all our settings with several seeds, which include the untrained encoder.
# From these, a difference gets a margin of two standard errors, shown after ±.
#
# A difference **holds** if it is above zero by more than its margin under the paper's probe, and is
# also positive under ours. It **fails** if it is below zero in the same way. We leave out any that
# the paper's own table does not show as positive. The **harm** that outliers do is a difference
# too: the accuracy on clean images less that with outliers.
#
# ```{glue:md} image_differences
# :format: myst
# ```
# ````
#
# ## Summary
#
# - Learning to tell true pairs of halves from shuffled ones improves an image's features, without
#   labels. But with our own encoder much of the gain over the pixels is there before training, so
#   report an untrained encoder beside a trained one.
# - On MNIST with outliers, the paper has an accuracy of 92.2% for $\gamma = 5$ and 89.3% for NWJ.
#   By its recipe, but with a narrow encoder and few seeds, we have
#   {glue:text}`image_mnist_gamma:.1%` and {glue:text}`image_mnist_rival:.1%`.
# - On Fashion-MNIST it has 79.9% and 78.3% for the same two. From one seed, we have
#   {glue:text}`image_fashion_gamma:.1%` and {glue:text}`image_fashion_rival:.1%`.
# - On CIFAR-10 it has 44.6% for $\gamma = 5$ and 42.0% for logistic regression. From one seed, we
#   have {glue:text}`image_cifar_gamma:.1%` and {glue:text}`image_cifar_rival:.1%`.
# - In a short training of our own encoder, the $\gamma$-cross entropy has no advantage.
# - An outlier that spoils both halves alike is a kind of dependence. The critic learns it, and so
#   $\gamma$ does not discount it. The paper's advantage for $\gamma$ is therefore unexplained.
#
# These images were real, but we planted their outliers. The {doc}`next chapter <real-recordings>`
# takes recordings as they come.
#
# ## Exercises
#
# **Exercise 1.** A test set has 10,000 images, and a classifier is right on 93% of all such images.
# What is the standard deviation of its test accuracy, over draws of the test set? Give it in
# points, to two decimal places. Then ask why two objectives can differ reliably by less.

# %% tags=["hide-cell", "solution"]
# It is as large as many gaps between objectives. But two classifiers that are graded on one set
# mostly fail on the same images, and only those on which they disagree add noise to the gap.
deviation = 100 * np.sqrt(0.93 * 0.07 / 10_000)
assert abs(rng.binomial(10_000, 0.93, 20_000).std() / 100 - deviation) < 0.01
exercise_1 = Exercise(deviation, hint="The count is binomial. A point is 0.01.", tolerance=0.01)

# %% tags=["exercise"]
my_answer = None
exercise_1.check(my_answer)

# %% [markdown]
# **Exercise 2.** Change the outliers so that there is nothing in them to learn.
#
# ```{dropdown} Solution
# Keep the top, and replace the bottom by the scrambled pixels of *another* image. The noise then
# says nothing about its top, so such a pair is as common among shuffled pairs as among true ones.
# Whether it harms logistic regression is another matter. A critic with 200 features may be free
# enough to give it a logit of zero, at no cost to the clean pairs.
# ```
#
# **Exercise 3 (code).** Why should an untrained encoder beat the pixels? Multiply the top halves of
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
# **Exercise 4 (code).** To say which objectives are best, the paper compares their accuracies by a
# t-test at the 1% level. It probes each of its ten runs at five late stages, and gives the test all
# 50 values. The test assumes that they are independent, but the five from one run are likely to be
# close. If they were equal, how often would the test call two equally good methods different? Then
# redo the paper's test from its means and standard deviations, which are in `paper` and `paper_sd`,
# counting only ten values. Do its differences survive?
#
# ```{dropdown} Solution
# Repeating the values shrinks the standard error by about $\sqrt 5$. The threshold of 2.6 standard
# errors is then really one of about 1.1, which chance passes in more than a quarter of all
# comparisons. But nearly all of the paper's differences survive the cautious count.
# ```

# %% tags=["hide-cell", "solution"]
first, second = rng.standard_normal((2, 10, 20_000)).repeat(5, axis=1)
assert 0.25 < (ttest_ind(first, second).pvalue < 0.01).mean() < 0.32

gaps = paper.rsub(paper.max(axis=1), axis=0).to_numpy()
sd_of_best = np.take_along_axis(paper_sd.to_numpy(), gaps.argmin(1)[:, None], 1)
behind = {}
for n in (50, 10):
    test = ttest_ind_from_stats(gaps, paper_sd.to_numpy(), n, 0, sd_of_best, n, False)
    behind[n] = (test.pvalue < 0.01).sum()
    print(
        f"With {n} values, {behind[n]} of the {paper.size} means are behind the best in their row."
    )
assert behind[10] > 0.9 * behind[50]
