# %% [markdown]
# # A cocktail party, with distortion and crackle
#
# Three people talk at once into three microphones. If each microphone records a weighted sum of
# the voices, independent component analysis (ICA) has long been able to pull them apart. Here we
# spoil that problem twice. The voices pass through a *nonlinear* mixer, and one sample in ten is
# replaced by loud noise. We are told neither the mixer nor which samples are bad.
#
# In this chapter you will
#
# - hear that linear ICA cannot undo such a mixture;
# - unmix it by training a classifier on a made-up task: *are these two samples consecutive?*
# - see how the bad samples mislead that classifier, and which two changes rescue it.
#
# It is the whole book in miniature, and the later chapters prove what is only claimed here. Each
# symbol is explained when it first appears, and the {doc}`notation page <../notation>` lists them.

# %% tags=["parameters"]
seed = 0
device = "cpu"
n_layers = 2  # of the mixer, and of the encoder that undoes it
contamination = 0.1
noise_scale = 4.0
n_steps = 20_000
n_parties = 4  # mixers in the comparison at the end

# %% tags=["hide-input"]
import warnings

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Audio, display
from sklearn.decomposition import FastICA
from sklearn.metrics import roc_auc_score

from ratiolearn import TemporalICA
from ratiolearn.book.glue import glue_figure, glue_numbers
from ratiolearn.book.plots import COLOURS, TEXT_WIDTH, use_book_style
from ratiolearn.datasets import load_speech, random_mixing, replace_with_noise
from ratiolearn.metrics import match_components, mcc
from ratiolearn.unmixing.preparation.whitening import gamma_whitening

use_book_style()
rng = np.random.default_rng(seed)


def play(title, signal):
    print(title)
    display(Audio(signal, rate=sample_rate))


# %% [markdown]
# ## The party
#
# The **sources** are three tracks of real speech from the test data of PocketSphinx (Carnegie
# Mellon University and Alpha Cephei): a passage from a novel, the names of playing cards, and some
# spoken commands. At time $t$ their three values form a vector $s(t)$. The three microphones record
#
# $$
# x(t) = f\big(s(t)\big).
# $$ (party-mixture)
#
# The mixer $f$ is a small random network. It multiplies by a matrix, shrinks every negative value
# (a leaky ReLU), and multiplies by another matrix. Each step can be undone, so nothing is lost.
#
# Before mixing, we pick times at random and replace all three voices there by loud Gaussian noise,
# as {cite:t}`sasaki2020robust` do. These samples are the **outliers**, and they sound like crackle.
# So we have two versions of the party. The **spoiled recording** has the outliers, and the **clean
# recording** has the same voices through the same mixer without them.

# %%
sources, sample_rate = load_speech()


def throw_party(rng):
    mixer = random_mixing(3, n_layers, random_state=rng)
    spoiled, is_outlier = replace_with_noise(
        sources, contamination, scale=noise_scale, random_state=rng
    )
    return mixer(spoiled), mixer(sources), is_outlier


recording, clean_recording, is_outlier = throw_party(rng)
play("Microphone 1, in the spoiled recording", recording[:, 0])
play("Microphone 1, in the clean recording", clean_recording[:, 0])

# %% tags=["remove-cell"]
seconds = np.arange(len(sources)) / sample_rate
figure, axes = plt.subplots(3, 2, figsize=(TEXT_WIDTH, 3.4), sharex=True, sharey="col")
for k, (left, right) in enumerate(axes):
    left.plot(seconds, sources[:, k], color=COLOURS["truth"], lw=0.3)
    right.plot(seconds, recording[:, k], color="#C8C8C8", lw=0.3)
    right.plot(seconds, clean_recording[:, k], color=COLOURS["truth"], lw=0.3)
    left.set_ylabel(f"$s_{k + 1}$")
    right.set_ylabel(f"$x_{k + 1}$")
axes[0, 0].set_title("voices")
axes[0, 1].set_title("microphones")
for axis in axes[-1]:
    axis.set_xlabel("time (s)")
glue_figure("party_waveforms", figure)
glue_numbers(party_samples=len(sources), party_outliers=is_outlier.mean(), party_noise=noise_scale)

# %% [markdown]
# ```{glue:figure} party_waveforms
# :name: fig-party-waveforms
# :alt: Three speech waveforms, and three microphone signals buried in grey noise
#
# Every microphone hears every voice, and the nonlinearity makes its signal lopsided (black). The
# outliers (grey) are only {glue:text}`party_outliers:.0%` of the {glue:text}`party_samples:,d`
# samples, but they have {glue:text}`party_noise:.0f` times the voices' standard deviation, so they
# carry most of the power.
# ```
#
# Each method below learns from the spoiled recording alone. To grade it, we apply what it learned
# to the clean recording and compare its three outputs with the voices. No method can know the order
# or the signs of the voices, so we first match outputs to voices in the best way. Then we average
# the absolute correlations of the matches. This **mean correlation coefficient**, or **MCC**, is 1
# for a perfect recovery.
#
# ## Linear ICA is not enough
#
# FastICA {cite:p}`hyvarinen1999fast` is the standard linear method. It looks for the matrix that
# turns the microphones into outputs that are as independent as possible. If it fails here, that
# could be because of the outliers, so we also let it learn from the clean recording. And we work
# out the best that *any* matrix could do, by regressing the true voices on the microphones.

# %% tolerance=0.05
fastica = FastICA(random_state=seed).fit(recording)
unspoiled = FastICA(random_state=seed).fit_transform(clean_recording)
design = np.c_[clean_recording, np.ones(len(sources))]
best_linear = design @ np.linalg.lstsq(design, sources)[0]

print(f"FastICA              MCC {mcc(sources, fastica.transform(clean_recording)):.2f}")
print(f"FastICA, no outliers MCC {mcc(sources, unspoiled):.2f}")
print(f"best possible matrix MCC {mcc(sources, best_linear):.2f}")
assert mcc(sources, best_linear) >= mcc(sources, unspoiled)

# %% [markdown]
# Even the best matrix leaves the voices partly mixed. We need a nonlinear map $h$ from the three
# microphones to three outputs $h_1(x), h_2(x), h_3(x)$. It will be a small neural network, which we
# call the **encoder**.
#
# What should it be trained to do? We cannot simply ask for independent outputs, as FastICA does.
# Infinitely many nonlinear maps give independent outputs, and nearly all of them still mix the
# voices {cite:p}`hyvarinen1999nonlinear`. Something else must single out the sources.
#
# ## Time gives the voices away
#
# Each voice depends on its own past, and on nobody else's. To use that, we pair each sample
# $x = x(t)$ with a partner $u$. In a **true pair** the partner is the sample just before it,
# $u = x(t-1)$. In a **shuffled pair** the partner comes from a random time. Here are both kinds,
# made from one voice so that we can draw them.

# %%
voice = sources[:, 0]
present, past = voice[1:], voice[:-1]
stranger = np.random.default_rng(seed).permutation(past)

print(f"Correlation within true pairs:     {np.corrcoef(present, past)[0, 1]:5.2f}")
print(f"Correlation within shuffled pairs: {np.corrcoef(present, stranger)[0, 1]:5.2f}")

# %% tags=["remove-cell"]
crackly = replace_with_noise(voice[:, None], contamination, scale=noise_scale, random_state=seed)
holds_outlier = crackly.is_outlier[1:] | crackly.is_outlier[:-1]
later, earlier = crackly.values[1:, 0], crackly.values[:-1, 0]

figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 2.7), sharex=True, sharey=True)
axes[0].plot(past[::4], present[::4], ".", ms=1.5, color=COLOURS["truth"])
axes[1].plot(stranger[::4], present[::4], ".", ms=1.5, color=COLOURS["truth"])
for rows, colour in (holds_outlier, "#B0B0B0"), (~holds_outlier, COLOURS["truth"]):
    axes[2].plot(earlier[rows][::4], later[rows][::4], ".", ms=1.5, color=colour)
titles = "true pairs", "shuffled pairs", "true pairs, with outliers"
for axis, title in zip(axes, titles, strict=True):
    axis.set(title=title, xlabel="its partner", xlim=(-9, 9), ylim=(-9, 9))
axes[0].set_ylabel("a sample of voice 1")
glue_figure("party_pairs", figure)

# %% [markdown]
# ```{glue:figure} party_pairs
# :name: fig-party-pairs
# :alt: True pairs lie along the diagonal; shuffled pairs, and pairs with an outlier, form a cross
#
# True pairs lie along a diagonal ridge and shuffled pairs do not, so a classifier can tell them
# apart. But a true pair that holds an outlier (grey) looks like a shuffled one.
# ```
#
# **Permutation contrastive learning**, or **PCL** {cite:p}`hyvarinen2017nonlinear`, trains such a
# classifier on pairs of microphone samples. It passes both members of a pair through the same
# encoder, and then compares them *one output at a time*:
#
# $$
# r(x, u) = \sum_{i} \psi_i\big(h_i(x), h_i(u)\big).
# $$ (party-critic)
#
# Each $\psi_i$ is a simple function of two numbers, which is learned along with the encoder. Their
# sum $r$ is the classifier's **logit**, the logarithm of its odds that the pair is true. We call
# the function $r$ the **critic**.
#
# Why should training it unmix anything? If an output is one voice, its past tells all that can be
# known of its present. If it is a blend, the other outputs hold further clues, which a sum of this
# form cannot use. So the classifier does best when each output is one voice.
#
# ```{prf:theorem} Informal
# :label: thm-party
# Let the sources be independent, and let $f$ and $h$ be invertible. Let each source depend on its
# last value, and not in the special way that a Gaussian signal does. If a critic of the form
# {eq}`party-critic` is the best possible classifier, then each $h_i(x)$ is an invertible function
# of one source.
# ```
#
# **Proof sketch.** By Bayes' rule, the best classifier's logit is the logarithm of a ratio: the
# density of true pairs over that of shuffled pairs ({doc}`density-ratios`). The mixer stretches
# both densities alike, so the ratio is the same for the microphones as for the sources. The sources
# are independent, so its logarithm is a sum with one term for each source. Now one function is
# written as a sum over coordinates in two ways, once in $s$ and once in $h$. If an output mixed two
# sources, the second sum would have terms that involve both, and the first has none. Such terms can
# cancel only in special cases like the Gaussian one ({doc}`ica-dimensionality`). ∎
#
# It remains to choose $\psi_i$. Write $z_x$ and $z_u$ for one output of the encoder, at the two
# members of a pair. PCL takes
#
# $$
# \psi_i = -\lvert a_1 z_x + a_2 z_u + b \rvert + (\bar a z_x + \bar b)^2,
# $$
#
# with five coefficients for each output. The first term is highest along a line, and learns the
# ridge of {numref}`fig-party-pairs`. The second gives extra credit far from the centre, where a
# shuffled pair would seldom land on the ridge by luck. We call this the **ridge critic**. The
# quantity that training minimises is the **objective**, and PCL's is that of logistic regression.
#
# ## Two things go wrong
#
# **The outliers take over the objective.** A true pair that holds an outlier lies far off the
# ridge, so the critic is confident that it is shuffled. Logistic regression punishes a confident
# mistake without limit, and the encoder bends to excuse these pairs.
# {cite:t}`sasaki2022representation` replace the objective by the **$\gamma$-cross entropy**, under
# which the cost of a pair levels off. A hopeless pair then stops pulling on the encoder, and the
# number $\gamma$ sets how soon it stops ({doc}`gamma-robustness`). They call the result robust PCL,
# or **RPCL**.
#
# **Speech comes in bursts.** In {numref}`fig-party-pairs` the ridge is thin where the voice is
# quiet and wide where it is loud. The ridge critic has one width everywhere, so the encoder makes
# up the difference: it squashes the loud parts of a voice, or even folds them back towards zero.
# The theorem assumed an invertible encoder, and nothing in training enforces one. The remedy is a
# critic whose ridge widens after a loud sample. We call it the **loudness critic**, and this book's
# package chooses it when it detects bursts.
#
# ## Unmixing the party
#
# We now train PCL with its own objective and critic, and RPCL with the loudness critic. The class
# `TemporalICA` does both, and gives them the same encoder, the same starting weights and the same
# number of steps. Its name for the ridge critic is `"absolute"`, after the absolute value.


# %% tolerance=0.1
def fit(recording, objective, critic):
    settings = {"n_layers": n_layers, "max_steps": n_steps, "device": device, "progress": False}
    ica = TemporalICA(objective=objective, critic=critic, random_state=seed, **settings)
    return ica.fit(recording)


pcl = fit(recording, "logistic", "absolute")
rpcl = fit(recording, "gamma", "loudness")  # what TemporalICA chooses by default

methods = {"FastICA": fastica, "PCL": pcl, "RPCL": rpcl}
outputs = {name: method.transform(clean_recording) for name, method in methods.items()}
scores = {name: mcc(sources, output) for name, output in outputs.items()}
for name, score in scores.items():
    print(f"{name:8} MCC {score:.3f}")

# %% tags=["remove-cell"] tolerance=0.1
assert scores["RPCL"] > max(scores["FastICA"], scores["PCL"]) + 0.05
assert scores["RPCL"] > 0.93 or n_layers > 2 or contamination > 0.1

colours = {"FastICA": COLOURS["baseline"], "PCL": COLOURS["logistic"], "RPCL": COLOURS["gamma"]}
voices, matches = {}, {}
for name, output in outputs.items():
    matches[name] = match = match_components(sources, output)
    aligned = output[:, match.components] * np.sign(match.correlations)
    voices[name] = (aligned - np.median(aligned, axis=0)) / aligned.std(axis=0)

figure, axes = plt.subplots(4, 3, figsize=(TEXT_WIDTH, 4.8), sharex=True, sharey=True)
for row, (name, signals) in zip(axes, {"truth": sources, **voices}.items(), strict=True):
    for k, axis in enumerate(row):
        axis.plot(seconds, signals[:, k], color=colours.get(name, COLOURS["truth"]), lw=0.3)
        agreement = (
            f"correlation {abs(matches[name].correlations[k]):.2f}" if name in voices else ""
        )
        axis.set_title(agreement or f"voice {k + 1}")
    row[0].set_ylabel(name)
for axis in axes[-1]:
    axis.set_xlabel("time (s)")
glue_figure("party_unmixed", figure)

figure, axes = plt.subplots(1, 3, figsize=(TEXT_WIDTH, 2.7), sharex=True, sharey=True)
hardest = int(np.abs(matches["PCL"].correlations).argmin())
for axis, (name, signals) in zip(axes, voices.items(), strict=True):
    axis.plot(sources[::8, hardest], signals[::8, hardest], ".", ms=1.5, color=colours[name])
    axis.set(title=name, xlabel=f"voice {hardest + 1}")
axes[0].set_ylabel("matched output")
glue_figure("party_scatter", figure)
glue_numbers(**{f"party_{name}": score for name, score in scores.items()})

# %% [markdown]
# ```{glue:figure} party_unmixed
# :name: fig-party-unmixed
# :alt: The three voices above the outputs of FastICA, PCL and RPCL
#
# Each method's outputs on the clean recording. RPCL with the loudness critic (MCC
# {glue:text}`party_RPCL:.3f`) returns each voice with its pauses. In the outputs of FastICA
# ({glue:text}`party_FastICA:.2f`) and of PCL with the ridge critic ({glue:text}`party_PCL:.2f`),
# the other speakers fill the pauses. {numref}`fig-party-comparison` separates what the objective
# gives from what the critic gives.
# ```
#
# ```{glue:figure} party_scatter
# :name: fig-party-scatter
# :alt: Each method's output against the true voice; only RPCL's points form a thin line
#
# Each method's output against the voice that PCL recovers worst. The theorem promises a thin curve
# that never turns back. Where the curve is thick, another speaker is leaking in, and where it turns
# back, the encoder has folded the voice.
# ```
#
# Listen to that same voice. Like the figures, these players give each method's output on the
# **clean** recording, so they let you judge the unmixing alone. You hear no crackle because none
# went in, and not because a method removed it.

# %% tags=["hide-input"] tolerance=2
play(f"Voice {hardest + 1}, the truth", sources[:, hardest])
for name, signals in voices.items():
    play(f"Voice {hardest + 1}, by {name} from the clean recording", signals[:, hardest])

# %% [markdown]
# Here are RPCL's other two voices. The last player gives the voice above once more, unmixed this
# time from the **spoiled** recording. The other speakers are gone, but the crackle is still there.
# Exercise 4 takes most of it out.

# %% tags=["hide-input"] tolerance=2
for k in sorted({0, 1, 2} - {hardest}):
    play(f"Voice {k + 1}, by RPCL from the clean recording", voices["RPCL"][:, k])
its_output = matches["RPCL"].components[hardest]
play(
    f"Voice {hardest + 1}, by RPCL from the spoiled recording",
    rpcl.transform(recording)[:, its_output],
)

# %% [markdown]
# ## Which change mattered?
#
# We changed two things at once and tried only one mixer, which proves little. So we throw
# {glue:text}`party_count` more parties, each with a new mixer and new outliers, and train every
# combination of objective and critic on each.

# %%
combinations = [(o, c) for c in ("absolute", "loudness") for o in ("logistic", "gamma")]
results = {key: [] for key in ["FastICA", *combinations]}
for _ in range(n_parties):
    spoiled, clean, _ = throw_party(rng)
    for key, values in results.items():
        method = FastICA(random_state=seed).fit(spoiled) if key == "FastICA" else fit(spoiled, *key)
        values.append(mcc(sources, method.transform(clean)))

# %% tags=["remove-cell"] tolerance=0.08
means = {key: np.mean(values) for key, values in results.items()}
assert means["gamma", "absolute"] > means["logistic", "absolute"] < means["logistic", "loudness"]
assert means["gamma", "loudness"] > means["gamma", "absolute"]
if (seed, n_layers, contamination, n_parties) == (0, 2, 0.1, 4):  # what the prose says of this run
    assert means["gamma", "loudness"] > means["logistic", "loudness"] > means["gamma", "absolute"]

figure, axis = plt.subplots(figsize=(TEXT_WIDTH, 2.6))
names = [
    "FastICA",
    "logistic, ridge critic (PCL)",
    "γ, ridge critic (the papers' RPCL)",
    "logistic, loudness critic",
    "γ, loudness critic (our RPCL)",
]
for height, (key, values) in enumerate(results.items()):
    colour = COLOURS["baseline" if key == "FastICA" else key[0]]
    axis.plot(values, [height] * len(values), "o", color=colour, alpha=0.55)
    axis.plot(means[key], height, "|", color=colour, ms=18, mew=2)
axis.set_yticks(range(len(names)), names)
axis.set(xlabel="MCC with the true voices", ylim=(len(names) - 0.5, -0.5))
glue_figure("party_comparison", figure)
glue_numbers(party_count=n_parties, party_linear=means["FastICA"])
glue_numbers(**{f"party_{o}_{c}": means[o, c] for o, c in combinations})

# %% [markdown]
# ```{glue:figure} party_comparison
# :name: fig-party-comparison
# :alt: MCC of five methods over several mixers
#
# Each change helps, and both together do best. A row names an objective and a critic, a dot is one
# party, and a bar is the mean.
# ```
#
# PCL's mean MCC is {glue:text}`party_logistic_absolute:.2f`, against FastICA's
# {glue:text}`party_linear:.2f`, so a nonlinear encoder is no cure by itself. The $\gamma$-cross
# entropy alone raises PCL's figure to {glue:text}`party_gamma_absolute:.2f`, the loudness critic
# alone to {glue:text}`party_logistic_loudness:.2f`, and the two together to
# {glue:text}`party_gamma_loudness:.3f`. So here the critic gives more than the objective does. It
# does two jobs. Besides allowing for bursts, its logit falls only as the logarithm of a pair's
# distance from the ridge, so it is never very sure that an outlier's pair is shuffled. A critic can
# be robust, just as an objective can.
#
# ## What you would know without the truth
#
# With a recording of your own there are no true voices, and so no MCC. The fitted model can still
# tell you two things. It holds some pairs out of training, and reports how often a true one among
# them gets a higher logit than a shuffled one. It also gives every sample an **outlier score**,
# which is high if the model finds that sample implausible.
#
# Here we know which samples are outliers, so we can grade that score by its **AUC**: the chance
# that it ranks an outlier above a clean sample. For comparison we rank the samples by their size,
# after rescaling the microphones to be uncorrelated and equally loud, which is called
# **whitening**. Guessing would give 0.5 on all three lines below.

# %% tolerance=0.05
suspicion = rpcl.outlier_score(recording)
size = np.linalg.norm(gamma_whitening(recording)(recording), axis=1)
print(f"Held-out true pairs that outrank a shuffled one: {rpcl.held_out_score_:.2f}")
if is_outlier.any():
    print(f"Finding outliers by the model:    AUC {roc_auc_score(is_outlier, suspicion):.2f}")
    print(f"Finding outliers by size alone:   AUC {roc_auc_score(is_outlier, size):.2f}")
    assert roc_auc_score(is_outlier, suspicion) > 0.9

# %% [markdown]
# Size catches the loud outliers. The model can also catch a quiet one, because noise seldom lands
# near the value that the sample before it would predict.
#
# A good result on the held-out pairs shows that the model found dependence in time. It does not
# show that it found the sources, because a folded output classifies well too. For evidence of that,
# give `TemporalICA` the argument `n_init=4`. It then trains from four starts, and its attribute
# `stability_` says how well each output agrees among them.
#
# ## Summary
#
# - No matrix undoes a nonlinear mixture, and independence alone cannot choose among nonlinear maps.
# - A classifier that tells consecutive samples from shuffled ones does find the sources, if its
#   critic is a sum with one term for each output of the encoder.
# - Outliers mislead logistic regression. The $\gamma$-cross entropy stops listening to pairs that
#   it cannot hope to classify.
# - If the critic cannot describe how a source depends on its past, the encoder distorts the source
#   to fit. So choose a critic that suits the sources, such as the loudness critic for speech.
#
# To try it on a recording of yours, go to {doc}`../your-own-data`. To see why it works, read on.
#
# ## Exercises
#
# **Exercise 1.** Put the samples of the recording in a random order before fitting. What happens to
# FastICA, and what to RPCL?
#
# ```{dropdown} Solution
# FastICA never looks at the order, so nothing changes. For RPCL, true and shuffled pairs now have
# the same distribution. No classifier beats chance, and `fit` warns of it.
# ```
#
# **Exercise 2.** A share $\varepsilon$ of the *samples* is replaced. What share of the true *pairs*
# is spoiled, and at what $\varepsilon$ do the clean pairs become a minority?
#
# ```{dropdown} Solution
# A pair is clean only if both its members are, so $1 - (1 - \varepsilon)^2$ of the pairs are
# spoiled: 19% for $\varepsilon = 0.1$. That passes one half at
# $\varepsilon = 1 - 1/\sqrt 2 \approx 0.29$. You will need a larger $\gamma$ well before then
# ({ref}`choosing-gamma`).
# ```

# %% tags=["remove-cell"]
# These confirm the first two solutions.
with warnings.catch_warnings(record=True) as caught:
    warnings.simplefilter("always")
    fit(rng.permutation(recording), "gamma", "loudness")
assert any("no better than chance" in str(warning.message) for warning in caught)

spoiled_pairs = (is_outlier[1:] | is_outlier[:-1]).mean()
assert abs(spoiled_pairs - (1 - (1 - contamination) ** 2)) < 0.02

# %% [markdown]
# **Exercise 3.** RPCL is robust to the outliers. Why, then, is the crackle still there when it
# unmixes the spoiled recording?
#
# ```{dropdown} Solution
# Robust means that the outliers did not change *which encoder was learned*. That encoder is a
# function of one sample, and it inverts the mixer. So it maps an outlier back to the noise that
# replaced the voices. The voices at that instant were never recorded.
# ```
#
# **Exercise 4 (code).** Take the crackle out. Unmix the spoiled recording with `rpcl`, drop the
# tenth of the samples that have the highest outlier scores, and fill the holes by linear
# interpolation. How much does the MCC rise?

# %% tags=["hide-cell", "solution"] tolerance=0.05
unmixed = rpcl.transform(recording)
is_kept = suspicion <= np.quantile(suspicion, 1 - contamination)
times = np.arange(len(unmixed))
mended = np.column_stack([np.interp(times, times[is_kept], z[is_kept]) for z in unmixed.T])

before, after = mcc(sources, unmixed), mcc(sources, mended)
print(f"MCC with the crackle {before:.2f}, and after mending {after:.2f}")
play("The same voice as above, mended", mended[:, its_output])
assert after > before + 0.15 or contamination < 0.05

# %% [markdown]
# ## Notes on the papers
#
# The party is our own experiment, and the loudness critic is our addition. The two papers that this
# book follows test RPCL on synthetic sources, as {doc}`temporal-experiments` does. They print the
# ridge critic with the opposite sign, which {doc}`fitting-the-critic` discusses.
