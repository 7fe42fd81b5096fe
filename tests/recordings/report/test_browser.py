"""The report as its reader meets it: opened from disk in Chromium, and worked by its controls."""

import re
import shlex
import subprocess
from contextlib import chdir, contextmanager

import mne
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from simulated_eeg import NAMES, RATE, simulate

from ratiolearn import datasets, load
from ratiolearn.cli import main

PHONE, DESKTOP = {"width": 390, "height": 800}, {"width": 1400, "height": 900}
SPIKE = 6000
SOURCES = datasets.autoregressive_sources(3000, 3, random_state=0).values
MIXED = pd.DataFrame(datasets.random_mixing(3, 1, random_state=0)(SOURCES), columns=list("abc"))
QUICK = "--steps 200 --restarts 1"

# What a plot shows, from Bokeh's own models.
PLOT = """async ([id, source]) => {
    for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
    const { model } = Bokeh.index.roots.find(view => view.el.parentElement.id === id);
    const columns = Object.entries(model.document.get_model_by_name(source).data);
    const data = Object.fromEntries(columns.map(([name, values]) => [name, [...values]]));
    return { ...data, view: [model.x_range.start, model.x_range.end] };
}"""
OFF_SCREEN = """() => [...document.querySelectorAll("#cards li, figure, .plot, button, select")]
    .filter(node => node.getBoundingClientRect().right > innerWidth)
    .map(node => node.outerHTML.slice(0, 80))
    .concat(document.documentElement.scrollWidth > innerWidth ? ["the page"] : [])"""
HAS_BLUE = """canvas => canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height)
    .data.filter((blue, k, all) => k % 4 === 2 && blue > all[k - 2] + 100).length > 30"""


@contextmanager
def opened(browser, path, viewport=DESKTOP, **options):
    """Any script error, warning of Bokeh's or request for another file fails the test."""
    faults, own = [], (path.as_uri(), "data:")
    with browser.new_context(viewport=viewport, **options) as context:
        context.grant_permissions(["clipboard-read", "clipboard-write"])
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: said.type in ("warning", "error") and faults.append(said))
        page.on("request", lambda asked: asked.url.startswith(own) or faults.append(asked.url))
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        yield page
        assert page.evaluate(OFF_SCREEN) == []
    assert faults == []


def lanes(page, which="component"):
    return page.evaluate(PLOT, [f"{which}-lanes", "lines"])


def width_of(page):
    return np.ptp(lanes(page)["view"])


def shown(page):
    return [int(text) for text in page.locator("#cards li:visible strong").all_inner_texts()]


def press(page, name, section="body"):
    page.locator(section).get_by_role("button", name=name, exact=True).first.click()


def tick(page, number):
    page.get_by_label(f"Remove component {number}", exact=True).check()


def run_copied_command(page, folder):
    """A real shell splits each line into the words that the command would get."""
    press(page, "Copy the command", "#basket")
    expect(page.locator("#basket [data-copy]")).to_have_text("Copied")
    for line in page.evaluate("navigator.clipboard.readText()").splitlines():
        said = subprocess.check_output(["sh", "-c", rf"printf '%s\0' {line}"], cwd=folder)
        words = said.decode().split("\0")[1:-1]
        with chdir(folder):
            main([*words, "--quiet"])
        yield folder / words[words.index("--out") + 1]


def assert_lanes_show(page, before, after, times, atol=1e-4):
    """The lanes differ from the channels only in their offset and scale, which the two share."""
    plot = lanes(page, "channel")
    names = page.locator("#channel-lanes .lane strong").all_text_contents()
    assert len(plot["xs"]) == 2 * len(names) > 0
    for k, name in enumerate(names):
        xs, ys = (plot[axis][2 * k : 2 * k + 2] for axis in ("xs", "ys"))
        true = np.r_[np.interp(xs[0], times, before[name]), np.interp(xs[1], times, after[name])]
        drawn = np.concatenate(ys)
        np.testing.assert_allclose(np.polyval(np.polyfit(true, drawn, 1), true), drawn, atol=atol)


@pytest.fixture(scope="module")
def eeg(tmp_path_factory, separate):
    """The report of an EEG with a spike, in which one channel's name is not a standard one."""
    folder, (sources, maps) = tmp_path_factory.mktemp("eeg"), simulate(200)
    channels = sources @ maps.T
    channels[SPIKE : SPIKE + 3, NAMES.index("O1")] += 3000
    info = mne.create_info([name.replace("Pz", "mystery") for name in NAMES], RATE, "eeg")
    raw = mne.io.RawArray(channels.T * 1e-6, info, verbose="error")
    raw.save(folder / "eeg_raw.fif", verbose="error")
    return separate(folder, "eeg_raw.fif --layers 1")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_ticking_the_blinks_shows_and_copies_what_clean_does(browser, eeg, viewport):
    folder = eeg.parents[1]
    with opened(browser, eeg, viewport) as page:
        expect(page.locator("#basket")).to_be_hidden()
        page.get_by_label("Remove blinks").check()
        tick(page, 7)
        (cleaned,) = run_copied_command(page, folder)
        before, after = (
            mne.io.read_raw(path, verbose="error").to_data_frame()
            for path in (folder / "eeg_raw.fif", cleaned)
        )
        cleaned.unlink()
        assert after["Fp1"].max() < before["Fp1"].max() / 2
        assert_lanes_show(page, before, after, before["time"], atol=2e-3)
        expect(page.locator("#exactness")).to_contain_text("exactly what clean does")
        page.locator("#which-channels").select_option(label="9 to 16")
        expect(page.locator("#channel-lanes .lane").first).to_have_text(re.compile(r"C3\d+ µV"))
        assert_lanes_show(page, before, after, before["time"], atol=2e-3)
        press(page, "Untick all")
        expect(page.locator(":checked[type=checkbox]")).to_have_count(0)
        expect(page.locator("#command")).to_be_hidden()


def test_ticks_show_their_cost_outlast_a_reload_and_each_write_their_own_file(browser, eeg, capsys):
    folder = eeg.parents[1]
    with opened(browser, eeg) as page:
        cost = page.locator(".kind", has_text="line noise").locator(".cost").inner_text()
        page.get_by_label("Remove line noise").check()
        (first,) = run_copied_command(page, folder)
        for number in range(1, 11):
            tick(page, number)
        page.reload()
        page.wait_for_selector("body[data-ready]")
        expect(page.locator("#ticked")).to_have_text("line-noise, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10")
        expect(page.locator("#unshown")).to_contain_text(re.compile(r"not drawn: .*10"))
        (second,) = run_copied_command(page, folder)
        assert first != second
        share, name = page.locator("#component-2 .cost").inner_text().split("% of ")
    with chdir(folder):
        for exclude in "line-noise", "2":
            given = "out/model.safetensors eeg_raw.fif"
            main(f"clean {given} --exclude {exclude} --out {exclude}.npy".split())
    said = " ".join(capsys.readouterr().out.split())
    assert cost.strip() in said
    assert int(re.findall(rf"{name} changed most, by (\d+)%", said)[-1]) == pytest.approx(
        int(share), abs=3
    )


def test_a_finger_scrolls_over_a_plot_and_two_keys_reach_the_command(browser, eeg):
    with opened(browser, eeg, PHONE, has_touch=True, is_mobile=True) as page:
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator("#cleaning")).to_be_focused()
        box, top = page.locator("#channel-lanes").bounding_box(), page.evaluate("scrollY")
        finger = page.context.new_cdp_session(page)
        for step, kind in enumerate(["touchStart", *["touchMove"] * 6]):
            points = [{"x": 200, "y": box["y"] + 50 + 20 * step}]
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        page.wait_for_function(f"() => scrollY < {top - 50}", timeout=5000)


def test_components_are_filtered_sorted_and_opened(browser, eeg):
    model = load(eeg.with_name("model.safetensors"))
    with opened(browser, eeg) as page:
        page.locator("#filter").select_option("reliable")
        reliable = (np.flatnonzero(model.reliable_) + 1).tolist()
        assert shown(page) == reliable
        expect(page.locator("#trust")).to_contain_text(f"Reliable: {str(reliable)[1:-1]}.")
        page.locator("#filter").select_option("line-noise")
        (hum,) = shown(page)
        press(page, f"Open component {hum}")
        details = page.locator(".details:visible")
        expect(details).to_contain_text(re.compile(r"line noise\? There is a peak at [56]0 Hz"))
        (peak,) = page.evaluate(PLOT, ["spectrum", "peak"])["text"]
        assert re.fullmatch(r"[56]0 Hz \(mains\)", peak)
        expect(details.locator("figcaption")).to_contain_text(re.compile(r"−[\d.]+\+[\d.]+ µV"))
        expect(page.locator("#names text")).to_have_count(len(NAMES) - 1)
        expect(page.locator("#components")).to_contain_text("no place on them: mystery")

        page.locator("#filter").select_option("all")
        page.locator("#sort").select_option("trust")
        order = np.subtract(shown(page), 1)
        assert order.tolist() == np.lexsort((-model.stability_, ~model.reliable_)).tolist()
        press(page, f"Open component {order[0] + 1}")
        press(page, "Next")
        expect(page.locator("#open-number")).to_have_text(str(order[1] + 1))
        page.locator("#sort").select_option("artefact")
        expect(page.locator("#cards li").first).to_contain_text("blinks?")

        plot = page.locator("#spectrum canvas").first
        small = plot.bounding_box()
        press(page, "Enlarge")
        page.evaluate(PLOT, ["spectrum", "peak"])
        assert plot.bounding_box()["width"] > 1300 > small["width"]
        assert plot.bounding_box()["height"] > 3 * small["height"]
        page.keyboard.press("Escape")
        page.evaluate(PLOT, ["spectrum", "peak"])
        assert plot.bounding_box()["height"] == small["height"]


def test_traces_zoom_to_single_samples_pan_and_go_to_events(browser, eeg):
    with opened(browser, eeg) as page:
        press(page, "All", "#traces")
        assert width_of(page) == pytest.approx(40, abs=0.01)
        for _ in range(4):
            press(page, "Zoom in", "#traces")
        np.testing.assert_allclose(np.diff(lanes(page)["xs"][0]), 1 / RATE)
        start, box = lanes(page)["view"][0], page.locator("#component-lanes").bounding_box()
        page.mouse.move(box["x"] + 500, box["y"] + 80)
        page.mouse.down()
        page.mouse.move(box["x"] + 200, box["y"] + 80, steps=4)
        page.mouse.up()
        assert lanes(page)["view"][0] > start + 0.5
        page.keyboard.down("Control")
        page.mouse.wheel(0, -300)
        page.keyboard.up("Control")
        page.wait_for_timeout(300)
        assert width_of(page) < 2.4
        assert lanes(page, "channel")["view"] == lanes(page)["view"]
        page.locator("#traces .position").press("End")
        assert lanes(page)["view"][1] == pytest.approx(40, abs=0.01)

        rows = page.locator("#events tbody tr")
        expect(rows.filter(has_text=re.compile(r"600[1-3]"))).to_have_count(1)
        expect(rows.first).to_contain_text("O1")
        rows.first.get_by_role("link", name="Show").click()
        assert np.mean(lanes(page)["view"]) == pytest.approx(SPIKE / RATE, abs=0.02)
        expect(page.locator("#component-lanes")).to_be_in_viewport()
        expect(page.locator("#channel-lanes")).to_contain_text("O1")
        press(page, "All", "#traces")
        expect(page.locator("#channel-lanes .lane", has_text="O1")).to_contain_text("cut off")


def test_the_dark_theme_and_a_portrait_print_keep_every_map_and_plot(browser, eeg):
    with opened(browser, eeg, color_scheme="dark") as page:
        body = page.locator("body")
        expect(body).to_have_css("background-color", "rgb(19, 21, 23)")
        page.locator("#theme").select_option("light")
        expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
        page.locator("#theme").select_option("dark")
        page.get_by_label("Remove blinks").check()
        lanes(page)
        pdf = page.pdf(format="A4")
        assert len(re.findall(rb"/Width 64\s+/Height 64", pdf)) >= len(NAMES)
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 718, "height": 1000})
        expect(body).to_have_css("background-color", "rgb(255, 255, 255)")
        expect(page.locator("#cards .map:visible")).to_have_count(len(NAMES))
        expect(page.locator("select:visible")).to_have_count(0)
        expect(page.locator("#command")).to_be_visible()
        plots = page.locator(".plot > canvas:visible").all()
        assert [each.evaluate(HAS_BLUE) for each in plots] == [True] * 4


def test_several_files_with_gaps_and_awkward_names(browser, tmp_path, separate):
    name = "</script><b>$$x$${{7*7}}"
    table, files = MIXED.rename(columns={"a": name}), ["it's $HOME; <i>.csv", "./-b `c`.csv"]
    table.loc[1600:1699, "b"] = np.nan
    table[:1500].to_csv(tmp_path / files[0], index=False)
    table[1500:].to_csv(tmp_path / files[1], index=False)
    path = separate(tmp_path, f"{shlex.join(files)} --layers 1 --gaps --sample-rate 100")
    with opened(browser, path, PHONE) as page:
        expect(page.locator("main b, header i")).to_have_count(0)
        expect(page.locator("#channel-lanes .lane strong").first).to_have_text(name)
        page.locator("#go-to").select_option(label="-b `c`.csv")
        plot = lanes(page)
        assert plot["view"] == pytest.approx([15, 29.99])
        blank = np.array(plot["xs"][0])[np.isnan(plot["ys"][0])]
        assert [blank.min(), blank.max()] == pytest.approx([16, 17], abs=0.06)
        tick(page, 2)
        after = pd.concat(map(pd.read_csv, run_copied_command(page, tmp_path)))
        page.locator("#go-to").select_option(label=files[0])
        assert_lanes_show(page, table, after, np.arange(3000) / 100)


@pytest.mark.parametrize("option", ["--segments day --drop u", "--auxiliary u --drop day"])
def test_linear_segment_and_auxiliary_fits_are_shown_exactly(browser, tmp_path, separate, option):
    day = np.arange(3000) // 300
    sources = SOURCES * np.random.default_rng(0).uniform(0.3, 3, (10, 3))[day]
    table = pd.DataFrame(sources @ np.triu(np.ones((3, 3))), columns=list("abc"))
    table.assign(day=day, u=np.roll(sources[:, 0], 1)).to_csv(tmp_path / "x.csv", index=False)
    with opened(browser, separate(tmp_path, f"x.csv --layers 1 {QUICK} {option}"), PHONE) as page:
        tick(page, 1)
        (cleaned,) = run_copied_command(page, tmp_path)
        assert_lanes_show(page, table, pd.read_csv(cleaned), np.arange(1, 3001))
        expect(page.locator("#learning canvas").first).to_be_visible()
        assert ("divide files, trials" in page.inner_text("#traces")) == ("--segments" in option)


def test_a_nonlinear_search_lists_its_fits_and_admits_to_approximating(browser, tmp_path, separate):
    sources = datasets.autoregressive_sources(5000, 3, rho=0.97, random_state=0).values
    np.save(tmp_path / "x.npy", datasets.random_mixing(3, 2, random_state=0)(sources))
    with opened(browser, separate(tmp_path, "x.npy")) as page:
        expect(page.locator("#method tr", has_text="chosen")).to_contain_text("flow")
        tick(page, 2)
        admission = re.compile(r"approximation.* [1-9]\d?%", re.S)
        expect(page.locator("#exactness")).to_contain_text(admission)
        (cleaned,) = run_copied_command(page, tmp_path)
        assert np.load(cleaned).shape == (5000, 3)


def test_noise_gets_no_word_of_trust_and_a_finding_that_stands_out(browser, tmp_path, separate):
    np.save(tmp_path / "x.npy", np.random.default_rng(0).normal(size=(3000, 3)))
    with opened(browser, separate(tmp_path, f"x.npy --method temporal --layers 1 {QUICK}")) as page:
        assert page.locator("#cards .trust").all_inner_texts() == ["not reliable"] * 3
        expect(page.locator("#suggestions")).to_contain_text("Nothing, with this fit")
        bad, other = (page.locator(each).first for each in ("#trust .bad strong", "header p"))
        expect(bad).to_contain_text("no better than chance")
        size = "node => parseFloat(getComputedStyle(node).fontSize)"
        assert bad.evaluate(size) > 1.1 * other.evaluate(size)
        expect(bad).not_to_have_css("color", other.evaluate("node => getComputedStyle(node).color"))
