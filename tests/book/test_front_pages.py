"""The figures in the README and the introduction are those of the tables and the chapters."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest

from ratiolearn.book.chapters import Chapter
from ratiolearn.book.experiments import catalogue
from ratiolearn.book.experiments.images import METHODS
from ratiolearn.book.results import contest
from ratiolearn.book.theory import Verdict
from ratiolearn.book.verdicts import collect_claims, collect_comparisons

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "book" / "results"
IMAGE_SETS = "mnist", "fashion-mnist", "cifar-10"
LINEAR_METHODS = ["LinearICA", "picard", "FastICA", "AMICA"]


def prose(page):
    return " ".join((ROOT / page).read_text(encoding="utf-8").split())


def benchmark(name):
    return pd.read_csv(RESULTS / "benchmarks" / f"{name}.csv", index_col=0)


def runs_of(experiment):
    return catalogue.results(experiment, "full", RESULTS)


def short_image_runs():
    return pd.concat(map(runs_of, IMAGE_SETS), ignore_index=True)


def glued(chapter, name):
    for cell in Chapter(ROOT, chapter).read_copy().cells:
        for output in cell.get("outputs", []):
            if output.get("metadata", {}).get("scrapbook", {}).get("name") == name:
                data = {kind.rpartition("/")[2]: text for kind, text in output.data.items()}
                return data.get("markdown", data["plain"])
    raise KeyError(name)


def table_row(label, values):
    cells = [label, *(value if isinstance(value, str) else f"{value:.3f}" for value in values)]
    return " ".join(f"| {' | '.join(cells)} |".split())


def party_passages():
    def mean(objective, critic):
        return f"{float(glued('cocktail-party', f'party_{objective}_{critic}')):.3f}"

    yield f"Over {glued('cocktail-party', 'party_count')} other mixtures"
    yield f"with the voices is {mean('logistic', 'absolute')}."
    yield f"{mean('gamma', 'absolute')} with γ alone"
    yield f"{mean('logistic', 'loudness')} with our critic alone"
    yield f"{mean('gamma', 'loudness')} with both"


def auto_passages():
    for name, row in benchmark("auto-smooth").astype(str).iterrows():
        yield table_row(name, [float(cell.split()[0]) for cell in row])
    trust = benchmark("auto-trust")
    right, marked = (cell.split("(")[1].rstrip(")") for cell in trust.loc["All"].iloc[-2:])
    yield f"Over {trust.loc['All', 'Fits']} fits, {trust.loc['Hopeless', 'Fits']} of them"
    yield f"{right} of the components that it marked as reliable correlate with a source at 0.9"
    yield f"marked {marked} of those that correlate at 0.98"
    yield f"only {trust.loc['Hopeless'].iloc[-2].partition(' (')[0]} marked components are right"
    yield "15% of the samples"


def recovery_passages():
    table = pd.concat([benchmark("recovery"), benchmark("depth")]).loc["Temporal"]
    ours = table.set_index(["Layers", "ε"])["MCC"].str.split().str[0]
    peers = benchmark("peers").loc[["CEBRA, then FastICA", "picard", "FastICA"]]
    literal = runs_of("literal-recipe").query("critic == 'auto' and method != 'RPCL'")
    papers = literal.pivot_table("mcc", "method", "contamination").max()
    auto = benchmark("auto-others")["AutoICA"].str.split().str[0]
    auto.index = auto.index.str.removeprefix("The papers' task, ")
    none = ["", "", ""]
    yield table_row("2", [auto["2 layers"], ours[2, 0], "", *peers["MCC, clean"]])
    yield table_row("2, with 10% outliers", ["", ours[2, 0.1], "", *peers["MCC, ε = 0.1"]])
    yield table_row("3", [auto["3 layers"], ours[3, 0], papers[0.0], *none])
    spoiled = [auto["3 layers, ε = 0.3"], ours[3, 0.3], papers[0.3]]
    yield table_row("3, with 30% outliers", [*spoiled, *none])
    for depth in 4, 5:
        yield table_row(f"{depth}", [auto[f"{depth} layers"], ours[depth, 0], "", *none])
    yield f"{literal['n_sources'].max()} sources and {literal['n_samples'].max():,} samples"


def speed_passages():
    seconds = benchmark("fit")["Seconds"]
    eager, fused, default = seconds
    yield f"takes {default:.0f} s on one core"
    yield f"{eager / fused:.0f} times as fast as eager PyTorch"
    yield re.search(r"from [\d,]+ steps", seconds.index[0])[0]
    yield f"another factor of {fused / default:.0f}."


def eeg_benchmark(measure):
    """A row for each recording. One of them is listed again with its spikes left in."""
    table = benchmark("linear-eeg").pivot(columns="Method", values=measure)
    return table.drop("Eye State, spikes left in")[LINEAR_METHODS]


def linear_passages():
    def means(cells):
        return cells.astype(str).str.split().str[0].astype(float)

    yield table_row("", ["`LinearICA`", *LINEAR_METHODS[1:]])
    recovery = benchmark("linear-recovery")[LINEAR_METHODS].apply(means)
    yield table_row(
        f"Kinds of synthetic source, of {len(recovery)}, recovered with a mean correlation "
        "above 0.99",
        (recovery > 0.99).sum().astype(str),
    )
    halves = eeg_benchmark("Halves agree")
    yield table_row(
        "Correlation between fits to the two halves of an EEG, "
        f"averaged over {len(halves)} recordings",
        halves.mean().map("{:.2f}".format),
    )
    yield table_row(
        "Share of the best component of a foetal ECG that repeats with the foetal beat",
        means(benchmark("linear-ecg")["Foetal share"])[LINEAR_METHODS],
    )
    seconds = benchmark("linear-speed").loc["EEG"].iloc[0]
    yield table_row(
        f"Seconds on one core for {seconds['Channels × samples'].split()[0]} channels of EEG",
        seconds[LINEAR_METHODS].map("{:g}".format),
    )
    yield f"other draws of {(~recovery.index.str.endswith('(new)')).sum()} of the kinds"
    removed = eeg_benchmark("Information removed")
    n_last = (removed.idxmin(axis=1) == "LinearICA").sum()
    yield f"On {n_last} of the {len(removed)} EEGs, each of the other methods removes more"


def image_passages():
    runs = short_image_runs()
    means = runs.pivot_table("accuracy", "method", ["contamination", "dataset"])
    header, _, *rows = (
        line.strip("| ").split(" | ")
        for line in glued("image-experiments", "image_controls").splitlines()
    )
    controls = pd.DataFrame(rows, columns=header)
    yield table_row("", controls["Data"])
    yield table_row("The paper", controls["J's best"])
    yield table_row("The paper, with 30% outliers", controls["J's best with outliers"])
    for label, share in ("ratiolearn", 0.0), ("ratiolearn, with 30% outliers", 0.3):
        yield table_row(label, means[share].loc[list(METHODS), list(IMAGE_SETS)].max())
    yield table_row("Our encoder, untrained", means[0.0].loc["untrained", list(IMAGE_SETS)])


def conclusion_passages():
    for name, recipe in ("literal-sample-size", "the paper's"), ("sample-size", "our"):
        fewest = runs_of(name).query("n_samples == n_samples.min()")
        wins = contest("", fewest, "DV-PCL", "PCL", "n_layers").cases
        yield f"at {sum(wins)} of {len(wins)} depths under {recipe} recipe"

    literal = runs_of("literal-recipe").query("contamination == 0.3")
    means = literal.groupby("method")["mcc"].mean()
    yield (
        f"30% outliers, its rising γ reaches {means['RPCL ramp']:.2f}, against "
        f"{means['DV-PCL']:.2f} for Donsker-Varadhan and {means['PCL']:.2f} for logistic "
        f"regression. A fixed γ reaches {means['RPCL']:.2f}."
    )

    deep = runs_of("contamination").query("critic == 'auto' and n_layers > 1 and contamination > 0")
    settings = ["n_layers", "contamination"]
    pcl, dv = (contest("", deep, "RPCL", rival, settings).cases for rival in ("PCL", "DV-PCL"))
    yield f"in {sum(pcl)} of {len(pcl)} settings, but Donsker-Varadhan in only {sum(dv)}."
    means = deep.pivot_table("mcc", settings, "method")
    depths, shares = zip(*means.index[means["RPCL"] < means["DV-PCL"]], strict=True)
    (share,) = set(shares)
    yield f"at {' and '.join(map(str, depths))} layers with {share:.0%} outliers"
    n_behind = (means["RPCL ramp"] < means["DV-PCL"]).sum()
    yield f"trails it in {'all ' * int(n_behind == len(means))}{n_behind} settings"


@pytest.fixture(scope="module")
def passages():
    return [
        *party_passages(),
        *auto_passages(),
        *recovery_passages(),
        *speed_passages(),
        *linear_passages(),
        *image_passages(),
        *conclusion_passages(),
    ]


def test_the_readme_gives_the_recorded_figures(passages):
    text = prose("README.md")
    assert [passage for passage in passages if passage not in text] == []


def test_the_readme_reports_no_other_figure(passages):
    text = prose("README.md")
    for passage in passages:
        text = text.replace(passage, "")
    picture = re.search(r"<img.*?>(.*?)From a clone", text)[1]
    results = re.search(r"## Results(.*?)## Limits", text)[1]
    assert re.findall(r"\S*\d\S*", picture + results) == []


def test_the_readme_is_right_about_the_time_of_a_run_and_about_where_we_lose():
    images = short_image_runs()
    assert images["cpu_seconds"].max() < 120
    spoiled = images.query("contamination > 0").pivot_table("accuracy", "method", "dataset")
    assert not spoiled.idxmax().str.startswith("gamma").any()


@pytest.mark.parametrize(
    ("page", "claim", "winner"),
    [
        ("README.md", "every contrastive fit is worse than FastICA", "FastICA"),
        ("book/intro.md", "heartbeat better than any of our contrastive fits", "LinearICA"),
    ],
)
def test_the_contrastive_fits_lose_on_the_ecg_as_the_page_says(page, claim, winner):
    assert claim in prose(page)
    shares = runs_of("foetal-ecg").set_index("method")["foetal_share"]
    assert shares[winner].min() > shares.drop(["FastICA", "LinearICA"]).max()


def test_the_introduction_sums_up_the_verdicts_and_types_no_figure():
    text = prose("book/intro.md")
    assert re.findall(r"\b\d[\d.,]*", re.sub(r"\(https://\S+\)", "", text)) == []
    counts = Counter(claim.verdict for claim in collect_claims(ROOT))
    assert "Most of the papers' mathematical claims hold" in text
    assert counts[Verdict.HOLDS] > counts.total() / 2
    assert "a few are false or rest on an assumption that cannot be met" in text
    assert 0 < counts[Verdict.FALSE] + counts[Verdict.VACUOUS] < counts.total() / 5
    assert "agree with theirs in part" in text
    assert {"reproduced", "partly"} <= {row.outcome for _, row in collect_comparisons(ROOT)}
