"""The figures in the README and the introduction are those of the tables and the chapters."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from sphinx_external_toc.parsing import parse_toc_yaml

from ratiolearn.book.chapters import Chapter
from ratiolearn.book.experiments import catalogue
from ratiolearn.book.experiments.images import METHODS
from ratiolearn.book.theory import Verdict
from ratiolearn.book.verdicts import collect_claims, collect_comparisons

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "book" / "results"
IMAGE_SETS = "mnist", "fashion-mnist", "cifar-10"
FEWEST_SAMPLES = 2_000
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


def printed(chapter):
    cells = Chapter(ROOT, chapter).read_copy().cells
    return "".join(output.get("text", "") for cell in cells for output in cell.get("outputs", []))


def table_row(label, values, digits=3):
    cells = [label, *(each if isinstance(each, str) else f"{each:.{digits}f}" for each in values)]
    return " ".join(f"| {' | '.join(cells)} |".split())


def party_passages():
    def mean(objective, critic):
        return f"{float(glued('cocktail-party', f'party_{objective}_{critic}')):.3f}"

    yield f"Over {glued('cocktail-party', 'party_count')} other mixtures"
    yield f"recovery is {mean('logistic', 'absolute')}."
    yield f"{mean('gamma', 'absolute')} with γ alone"
    yield f"{mean('logistic', 'loudness')} with our critic alone"
    yield f"{mean('gamma', 'loudness')} with both"


def auto_passages():
    smooth = benchmark("auto-smooth").filter(like="AutoICA")
    least = smooth.stack().str.split().str[0].astype(float).min()
    yield f"On {len(smooth)} problems with smooth signals"
    yield f"recovers {least:.3f} or more"
    trust = benchmark("auto-trust")
    right, marked = (cell.split("(")[1].rstrip(")") for cell in trust.loc["All"].iloc[-2:])
    yield f"Over {trust.loc['All', 'Fits']} fits, {trust.loc['Hopeless', 'Fits']} of them"
    yield f"{right} of the components that it marked as reliable correlate with a source at 0.9"
    yield f"marked {marked} of those that correlate at 0.98"
    yield f"only {trust.loc['Hopeless'].iloc[-2].partition(' (')[0]} marked components are right"


def recovery_passages():
    table = pd.concat([benchmark("recovery"), benchmark("depth")]).loc["Temporal"]
    ours = table.set_index(["Layers", "ε"])["MCC"].str.split().str[0]
    peers = benchmark("peers").loc[["CEBRA, then FastICA", "picard", "FastICA"]]
    literal = runs_of("literal-recipe").query("critic == 'auto' and method != 'RPCL'")
    papers = literal.pivot_table("mcc", "method", "contamination").max()
    auto = benchmark("auto-others")["AutoICA"].str.split().str[0]
    auto.index = auto.index.str.removeprefix("The papers' task, ")
    none = ["", "", ""]
    grid = runs_of("literal-contamination")
    best = grid.groupby(["n_layers", "contamination", "method"])["mcc"].mean().unstack().max(axis=1)
    yield table_row("2", [auto["2 layers"], ours[2, 0], best[2, 0], *peers["MCC, clean"]])
    spoiled = ["", ours[2, 0.1], best[2, 0.1]]
    yield table_row("2, with 10% outliers", [*spoiled, *peers["MCC, ε = 0.1"]])
    yield table_row("3", [auto["3 layers"], ours[3, 0], papers[0.0], *none])
    spoiled = [auto["3 layers, ε = 0.3"], ours[3, 0.3], papers[0.3]]
    yield table_row("3, with 30% outliers", [*spoiled, *none])
    spoiled = [auto["4 layers, ε = 0.3"], ours[4, 0.3]]
    yield table_row("4, with 30% outliers", [*spoiled, best[4, 0.3], *none])
    for depth in 4, 5:
        clean = [auto[f"{depth} layers"], ours[depth, 0], best[depth, 0]]
        yield table_row(f"{depth}", [*clean, *none])
    yield f"{literal['n_sources'].max()} sources from {literal['n_samples'].max():,} samples"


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
        f"Kinds of synthetic source, of {len(recovery)}, with a recovery above 0.99",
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


def measuring_passages():
    errors = benchmark("ratio-untuned").select_dtypes("number")
    ours, ulsif, kliep, logistic, trees = errors.mean().map("{:.2f}".format)
    yield f"On {len(errors)} kinds of problem"
    yield f"mean error of {ours}. Boosted trees have {trees}, logistic regression {logistic},"
    yield f"KLIEP {kliep} and uLSIF {ulsif}."
    bmi = benchmark("information-bmi").filter(like="All", axis=0).iloc[0]
    yield f"On the {bmi.name[5:-1]} tasks"
    yield f"mean error of {bmi.iloc[0]:.2f} nats"
    yield f"usual estimators has {bmi.iloc[1:].min():.2f}."


def image_passages():
    runs = short_image_runs()
    means = runs.pivot_table("accuracy", "method", ["contamination", "dataset"])
    header, _, *rows = (
        line.strip("| ").split(" | ")
        for line in glued("image-experiments", "image_controls").splitlines()
    )
    per_cent = pd.DataFrame(rows, columns=header).set_index(header[0])
    yield table_row("", per_cent.columns)
    for label, row in ("The paper", "clean"), ("The paper, with 30% outliers", "with outliers"):
        yield table_row(label, per_cent.loc[f"The paper's best, {row}"].astype(float) / 100)
    for label, share in ("ratiolearn", 0.0), ("ratiolearn, with 30% outliers", 0.3):
        yield table_row(label, means[share].loc[list(METHODS), list(IMAGE_SETS)].max())
    yield table_row("Our encoder, untrained", means[0.0].loc["untrained", list(IMAGE_SETS)])


def with_fewest_samples(experiment):
    runs = runs_of(experiment).query("n_samples == @FEWEST_SAMPLES")
    return runs.pivot_table("mcc", "n_layers", "method")


def with_most_outliers(experiment):
    runs = runs_of(experiment).query("critic == 'auto' and n_layers > 1 and contamination == 0.3")
    means = runs.pivot_table("mcc", "n_layers", "method")
    return means.filter(["PCL", "DV-PCL", "RPCL ramp", "RPCL"])


def conclusion_passages():
    yield f"recovery from {FEWEST_SAMPLES:,} samples"
    for recipe, experiment in ("The paper's", "literal-sample-size"), ("Our", "sample-size"):
        means = with_fewest_samples(experiment)
        yield table_row("Mixing layers", means.index, digits=0)
        yield table_row(f"{recipe} recipe, logistic", means["PCL"], digits=2)
        yield table_row(f"{recipe} recipe, Donsker-Varadhan", means["DV-PCL"], digits=2)

    yield "recovery with 30% outliers"
    for recipe, experiment in ("The paper's", "literal-recipe"), ("Our", "contamination"):
        for depth, means in with_most_outliers(experiment).iterrows():
            yield table_row(f"{recipe} recipe, {depth} layers", means, digits=2)
    for depth, means in with_most_outliers("literal-contamination").loc[4:].iterrows():
        yield table_row(f"The paper's recipe, {depth} layers", [*means, ""], digits=2)
    larger = with_most_outliers("larger-gamma")["RPCL"]
    yield f"a fixed γ of {runs_of('larger-gamma')['gamma'].max():g} has {larger[4]:.2f} at four"
    yield f"{larger[5]:.2f} at five"
    yield f"A fixed γ of {runs_of('contamination')['gamma'].max():g} is better"


def critic_passages():
    """The chapter fits the absolute value first, and then its smooth form."""
    text = printed("fitting-the-critic")
    valley, ridge = (
        [f"{float(share):.0%}" for share in re.findall(rf"{shape} critic: (\S+) of the", text)]
        for shape in ("valley", "ridge")
    )
    yield f"it earns {valley[0]} of the largest possible gain"
    yield f"its smooth form earns {valley[1]}."
    yield f"they earn {ridge[0]} and {ridge[1]}."


@pytest.fixture(scope="module")
def passages():
    return [
        *party_passages(),
        *auto_passages(),
        *recovery_passages(),
        *speed_passages(),
        *linear_passages(),
        *measuring_passages(),
        *image_passages(),
        *conclusion_passages(),
        *critic_passages(),
    ]


def test_the_readme_gives_the_recorded_figures(passages):
    text = prose("README.md")
    assert [passage for passage in passages if passage not in text] == []


def test_the_readme_reports_no_other_figure(passages):
    text = prose("README.md")
    for passage in passages:
        text = text.replace(passage, "")
    results = re.search(r"## Results(.*?)## Limits", re.sub("<img.*?>", "", text))[1]
    assert re.findall(r"\S*\d\S*", results) == []


def test_the_readme_links_to_every_page_and_to_nothing_that_is_missing():
    paths = set(re.findall(r"\]\(([\w/.-]+)[#)]", prose("README.md")))
    assert [path for path in paths if not (ROOT / path).exists()] == []
    unlinked = set(parse_toc_yaml(ROOT / "_toc.yml")) - {path.partition(".")[0] for path in paths}
    assert unlinked == {"book/intro"}


def test_the_readme_is_right_about_where_donsker_varadhan_leads():
    papers, ours = map(with_fewest_samples, ("literal-sample-size", "sample-size"))
    is_ahead = papers["DV-PCL"] > papers["PCL"]
    assert list(papers.index[~is_ahead]) == [1, 2]
    assert papers.loc[is_ahead, "DV-PCL"].max() < 0.6
    lead = ours["DV-PCL"] - ours["PCL"]
    assert lead.min() > 0
    assert list(lead.index[lead > 0.1]) == [2]

    spoiled = with_most_outliers("contamination")
    assert spoiled.idxmax(axis=1).to_dict() == {2: "RPCL", 3: "RPCL", 4: "DV-PCL", 5: "DV-PCL"}
    assert spoiled.loc[4:].max(axis=None) < 0.6
    theirs = with_most_outliers("literal-contamination")
    assert set(theirs.idxmax(axis=1)) == {"RPCL ramp"}
    assert list(theirs.index[theirs["RPCL ramp"] > spoiled["RPCL"]]) == [4, 5]


def test_the_readme_is_right_about_the_time_of_a_run_and_about_where_we_lose():
    images = short_image_runs()
    assert images["cpu_seconds"].max() < 120
    spoiled = images.query("contamination > 0").pivot_table("accuracy", "method", "dataset")
    assert not spoiled.idxmax().str.startswith("gamma").any()


def test_gamma_loses_in_the_long_runs_as_the_readme_says():
    assert "put it behind Nguyen-Wainwright-Jordan, InfoNCE and Donsker-Varadhan" in prose(
        "README.md"
    )
    spoiled = runs_of("literal-mnist").query("contamination > 0")
    for probe in "accuracy", "converged":
        means = spoiled.groupby("method")[probe].mean()
        assert means.filter(like="gamma").max() < means[["nwj", "infonce", "dv"]].min()
    assert "On Fashion-MNIST it is behind all three rivals" in prose("README.md")
    clothes = runs_of("literal-fashion-mnist").query("contamination > 0").set_index("method")
    gammas = clothes.filter(like="gamma", axis=0)[["accuracy", "converged"]]
    assert len(rivals := clothes.drop(gammas.index)[gammas.columns]) == 3
    assert (gammas.max() < rivals.min()).all()
    assert "on CIFAR behind logistic regression" in prose("README.md")
    photographs = runs_of("literal-cifar-10").groupby("method")[["accuracy", "converged"]].mean()
    assert (photographs.loc["gamma 5"] < photographs.loc["logistic"]).all()


def test_the_contrastive_fits_lose_on_the_ecg_as_the_readme_says():
    assert "every contrastive fit is worse than FastICA" in prose("README.md")
    shares = runs_of("foetal-ecg").set_index("method")["foetal_share"]
    assert shares["FastICA"].min() > shares.drop(["FastICA", "LinearICA"]).max()


def test_the_introduction_sums_up_the_verdicts_and_types_no_figure():
    text = prose("book/intro.md")
    assert re.findall(r"\b\d[\d.,]*", re.sub(r"\(https://\S+\)", "", text)) == []
    counts = Counter(claim.verdict for claim in collect_claims(ROOT))
    assert "Most of the papers' mathematical claims hold" in text
    assert counts[Verdict.HOLDS] > counts.total() / 2
    assert "a few rest on an assumption that cannot be met" in text
    assert counts[Verdict.FALSE] == 0 < counts[Verdict.VACUOUS] < counts.total() / 5
    assert "agree with theirs in part" in text
    assert {"reproduced", "not reproduced"} <= {row.outcome for _, row in collect_comparisons(ROOT)}
