"""The HTML report, rendered in headless Chromium."""

import csv
import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from media import (
    SAMPLE_VIDEO,
    blur_frames,
    create_flat_frames,
    create_natural_frames,
    map_planes,
    write_video,
)
from playwright.sync_api import expect, sync_playwright
from process_helpers import run_cli
from results_helpers import write_json_lines

import vqa_rmu
from vqa_rmu.output.report import write_report
from vqa_rmu.output.terminal import UNICODE_BARS, render_score
from vqa_rmu.scoring.ladder import Comparison
from vqa_rmu.scoring.record import Cause, QualityInterval, TimelinePoint

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
MARKUP_FILE_NAME = "<img src=x onerror=document.title=1><!--<script>$data.mp4"
PHONE_VIEWPORT = {"width": 360, "height": 700}


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip("Chromium is not on PATH or named by CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="module")
def browser_page(browser):
    """One page for all tests, because starting a renderer process is expensive."""
    return browser.new_page()


@pytest.fixture
def open_report(browser_page):
    """Return a function that loads an HTML file. Script errors and requests fail the test."""
    errors = []
    listeners = {
        "pageerror": lambda error: errors.append(error),
        "console": lambda message: errors.append(message.text),
        "request": lambda request: request.is_navigation_request() or errors.append(request.url),
    }
    for event, listener in listeners.items():
        browser_page.on(event, listener)
    browser_page.set_viewport_size({"width": 1280, "height": 720})

    def load_file(path):
        browser_page.goto(path.as_uri())
        return browser_page

    yield load_file
    browser_page.goto("about:blank")
    for event, listener in listeners.items():
        browser_page.remove_listener(event, listener)
    assert errors == []


def create_report(directory, scores):
    write_json_lines(directory / "a.jsonl", [score.to_dict() for score in scores])
    run_cli(directory, "report", "a.jsonl", "-o", "a.html")
    return directory / "a.html"


@pytest.fixture
def open_scores(tmp_path, open_report):
    return lambda scores: open_report(create_report(tmp_path, scores))


def create_score(path="a.mp4", mos=3.0, qualities=(3.0, 3.0), **fields):
    timeline = tuple(TimelinePoint(t, quality, mos) for t, quality in enumerate(qualities))
    fields.setdefault("worst", QualityInterval(1, len(qualities), min(qualities)))
    fields.setdefault("looked_at_s", len(qualities))
    return vqa_rmu.Score(path, "ok", mos, len(qualities), word="fair", timeline=timeline, **fields)


def render_terminal_text(score):
    return "\n".join(line.plain for line in render_score(score, UNICODE_BARS))


def download_export(page, button_label):
    with page.expect_download() as download:
        page.click(f"text={button_label}")
    return Path(download.value.path()).read_bytes()


def export_csv_rows(page):
    text = download_export(page, "Export CSV").decode("utf-8-sig")
    return list(csv.DictReader(text.splitlines()))


def get_focused_text(page):
    return page.evaluate("document.activeElement.textContent")


def test_single_video_report(cli, tmp_path, open_report):
    shutil.copy(SAMPLE_VIDEO, tmp_path / MARKUP_FILE_NAME)
    cli("score", MARKUP_FILE_NAME, "-o", "a.json", "--report", "direct.html", "--plot", "a.png")
    cli("report", "a.json", "-o", "saved.html")
    assert (tmp_path / "direct.html").read_bytes() == (tmp_path / "saved.html").read_bytes()
    page = open_report(tmp_path / "direct.html")
    assert page.inner_text("h1") == MARKUP_FILE_NAME
    for expected_text in ("compression", "Positive memory", "90% interval"):
        assert expected_text in page.inner_text("main")
    assert page.locator("polyline").count() == 4
    widths = page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)")
    assert widths == [640, 640]


def test_timeline_shows_blanks_freezes_and_cuts(cli, tmp_path, open_report):
    size = (320, 180)
    frames = create_natural_frames(75, size)
    flipped_frames = map_planes(frames[:30], lambda plane, _: plane[::-1])
    first_shot = frames[:40] + frames[39:40] * 30 + frames[65:]
    second_shot = flipped_frames[:15] + blur_frames(flipped_frames[15:23], 3)
    video = write_video(
        tmp_path / "a.mp4", create_flat_frames(30, size=size) + first_shot + second_shot
    )
    (record,) = json.loads(cli("score", "a.mp4", "--format", "json", "--report", "a.html").stdout)
    assert record["best_at_s"] > 1.2
    assert 2.8 < record["worst_at_s"] < 4

    page = open_report(tmp_path / "a.html")
    for overlay in ("blank", "frozen", "cut"):
        assert page.locator(f"rect.{overlay}").count() > 0, overlay
    assert "falls to 1.00" in page.inner_text("main")
    page.set_viewport_size(PHONE_VIEWPORT)
    page.wait_for_function(
        "() => [...document.querySelectorAll('svg text')]"
        ".every(label => label.getBoundingClientRect().height > 11)"
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]

    assert vqa_rmu.score(video, read=vqa_rmu.ReadOptions(4, 9)).worst_at_s > 5
    one_second = vqa_rmu.score(video, read=vqa_rmu.ReadOptions(1, 1))
    assert one_second.bitrate_kbps == pytest.approx(record["bitrate_kbps"], rel=0.02)


def test_thumbnail_captions_give_the_timestamp(open_scores):
    page = open_scores([create_score(worst_at_s=1.683, best_at_s=61.05)])
    assert page.locator("text=/^At /").all_inner_texts() == ["At 0:01.683", "At 1:01.05"]


def test_every_view_lists_the_same_causes(open_scores):
    blur, noise = Cause("blur", 0.9), Cause("noise", 0.6)
    score = create_score(causes=(blur,), worst=QualityInterval(1, 2, 3, (noise, blur)))
    page = open_scores([score, create_score("b.mp4")])
    assert [row["causes"] for row in export_csv_rows(page)] == ["blur", ""]
    assert page.locator("tbody .chip").all_inner_texts() == ["blur"]
    page.click("tbody >> text=a.mp4")
    page.wait_for_selector("text=What holds it down")
    assert set(page.locator(".chip").all_inner_texts()) == {"blur"}
    assert "noise" not in render_terminal_text(score)


@pytest.mark.parametrize(
    ("min_quality", "expected"),
    [(1.0, "quality ranges from 1.00 to 3.80"), (3.6, "no marked dip")],
)
def test_score_without_bad_intervals_states_its_range(open_scores, min_quality, expected):
    score = create_score(qualities=(3.8, *[min_quality] * 9))
    assert expected in open_scores([score]).inner_text("main")
    assert expected in render_terminal_text(score)


def test_drop_that_lasts_most_of_the_video_is_a_bad_interval(tmp_path):
    frames = create_natural_frames(25, (192, 108)) + create_flat_frames(200, size=(192, 108))
    (interval,) = vqa_rmu.score(write_video(tmp_path / "a.mp4", frames)).bad_stretches
    assert interval.start_s == 1
    assert interval.end_s == 9


@pytest.mark.parametrize(
    "text", ['{"a": 1}\n', "[1, 2]", '[{"path": "a", "status": "ok", "mos": "high"}]', "", "[]"]
)
def test_json_that_is_not_results_is_rejected(cli, tmp_path, text):
    (tmp_path / "a.json").write_text(text)
    assert "a.json" in cli("report", "a.json", "-o", "a.html", expected_status=3).stderr


def test_comparison_report(cli, tmp_path, clip, small_clip, open_report):
    arguments = small_clip, clip, "absent.mp4", "--report", "a.html", "--format", "json"
    (tmp_path / "a.json").write_text(cli("compare", *arguments, expected_status=3).stdout)
    cli("report", "a.json", "-o", "b.html")
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    page = open_report(tmp_path / "a.html")
    assert page.inner_text("h1") == "3 versions compared"
    assert page.locator("tbody tr").count() == 3
    assert page.locator(".pair img").count() == 2
    assert page.locator(".efficient, .matched").count() == 2
    assert "lengths differ" in page.inner_text("main")


def test_ladder_labels_its_points_and_rows(tmp_path, open_report):
    versions = {"high": (4.0, 900), "wasteful": (3.38, 420), "medium": (3.5, 400), "low": (2, 90)}
    scores = [
        create_score(f"out/{name}.mp4", mos, video_kbps=kbps, width=640, height=360)
        for name, (mos, kbps) in versions.items()
    ]
    write_report(Comparison.from_scores(scores, min_mos=3), tmp_path / "a.html", {})
    page = open_report(tmp_path / "a.html")
    labels = page.locator(".point-label")
    expected_labels = ["high.mp4", "medium.mp4 (chosen)", "wasteful.mp4", "low.mp4"]
    assert labels.all_text_contents() == expected_labels
    medium_box, wasteful_box = labels.nth(1).bounding_box(), labels.nth(2).bounding_box()
    assert abs(medium_box["y"] - wasteful_box["y"]) >= 12
    badges = page.locator("td:first-child div").all_text_contents()
    assert badges == [
        "efficient",
        "chosenefficient",
        "beaten by the cheaper out/medium.mp4",
        "efficient",
    ]


def test_ladder_shows_ties(tmp_path, open_report):
    scores = [create_score("a", 3.05, video_kbps=100), create_score("b", 3.0, video_kbps=200)]
    write_report(Comparison.from_scores(scores), tmp_path / "a.html", {})
    badges = open_report(tmp_path / "a.html").locator("td:first-child div").all_text_contents()
    assert badges == ["efficienttied with b", "efficienttied with a"]


def test_systems_report_shows_the_clips_that_differ_most(cli, tmp_path, open_report):
    frames = create_natural_frames(6, (256, 144))
    for system, sigma in (("new", 0.1), ("old", 3), ("copy", 0.1)):
        (tmp_path / system).mkdir()
        write_video(tmp_path / system / MARKUP_FILE_NAME, blur_frames(frames, sigma))
    write_video(tmp_path / "old" / "extra.mp4", frames)
    cli("compare", "new", "old", "copy", "--report", "a.html")
    page = open_report(tmp_path / "a.html")
    assert page.inner_text("h1") == "3 systems compared"
    assert page.inner_text(".example b") == Path(MARKUP_FILE_NAME).stem
    left_box, right_box = (image.bounding_box() for image in page.locator(".example img").all())
    assert left_box["y"] == right_box["y"]
    assert "extra is not in new, copy" in page.inner_text("main")
    page.set_viewport_size(PHONE_VIEWPORT)
    page.get_by_label("Pair").select_option("new minus copy")
    assert page.inner_text(".verdict").startswith("Tie")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_VIEWPORT["width"]


def test_each_model_has_its_own_view(open_scores):
    first_score = vqa_rmu.Score("a", "ok", 2, model="m")
    page = open_scores([first_score, vqa_rmu.Score("a", "ok", 80, model="n", scale=(0, 100))])
    assert page.locator(".metric").first.inner_text() == "2.00"
    page.get_by_label("Model").select_option(index=1)
    assert page.locator(".metric").first.inner_text() == "80.00"


def test_mos_filter_keeps_rows_that_display_the_limit(open_scores):
    page = open_scores([create_score(str(mos), mos) for mos in (2.994, 2.996, 3.504, 3.506)])
    page.get_by_label("MOS from").fill("3")
    page.get_by_label("MOS to").fill("3.5")
    assert page.locator("tbody a").all_inner_texts() == ["2.996", "3.504"]


@pytest.fixture(scope="module")
def large_batch_scores(small_clip):
    """10,000 scores, of which only the worst names an existing file."""
    template = vqa_rmu.score(small_clip)
    return [
        replace(
            template,
            path=f"blur/v{index}.mp4" if index else str(small_clip),
            mos=round(1 + index * 7 % 10_000 / 2500, 3),
            causes=(Cause("blur", 1),) * (index % 2),
        )
        for index in range(10_000)
    ]


@pytest.fixture(scope="module")
def large_batch_report(tmp_path_factory, large_batch_scores):
    model = large_batch_scores[0].model
    error_score = vqa_rmu.Score("</script>.mp4", "error", model=model, message="<b>no</b>")
    return create_report(tmp_path_factory.mktemp("batch"), [*large_batch_scores, error_score])


def test_large_batch_can_be_filtered_and_exported(
    open_report, large_batch_report, large_batch_scores
):
    page = open_report(large_batch_report)
    links = page.locator("tbody a")
    assert links.count() == 100
    assert links.first.inner_text() == large_batch_scores[0].path
    assert page.locator(".gallery img").count() == 1
    assert page.locator(".gallery .placeholder").count() == 23

    page.locator(".bar").nth(2).click()
    page.locator(".bar").nth(3).click(modifiers=["Shift"])
    page.get_by_label("Cause").select_option("blur")
    expected_paths = {
        score.path
        for score in large_batch_scores
        if score.causes and 1.2 <= round(score.mos, 2) < 1.4
    }
    assert set(download_export(page, "Export paths").decode().splitlines()) == expected_paths
    assert {row["path"] for row in export_csv_rows(page)} == expected_paths

    page.click("text=Clear")
    page.get_by_label("Status").select_option("error")
    assert links.all_inner_texts() == ["</script>.mp4"]
    page.get_by_label("Path contains").fill("no")
    assert links.count() == 0
    page.click("text=Clear")
    assert links.count() == 100


def test_large_batch_keeps_focus_and_scroll_position(
    open_report, large_batch_report, large_batch_scores
):
    page = open_report(large_batch_report)
    links = page.locator("tbody a")
    page.focus("th >> text=MOS")
    page.keyboard.press("Enter")
    assert links.first.inner_text() == max(large_batch_scores, key=lambda score: score.mos).path
    assert get_focused_text(page) == "MOS"
    page.click("text=Next")
    assert get_focused_text(page) == "Next"

    link = links.nth(60)
    link.scroll_into_view_if_needed()
    scroll_y, link_text = page.evaluate("scrollY"), link.inner_text()
    link.click()
    page.wait_for_selector("text=only the 24 worst")
    page.click("text=All videos")
    page.wait_for_selector("text=101\N{EN DASH}200")
    assert page.evaluate("scrollY") == scroll_y
    assert get_focused_text(page) == link_text


@pytest.fixture(scope="module")
def paginated_report(tmp_path_factory):
    causes = (Cause("judder or freezing", 1),)
    paths = (f"uploads/a-long-directory-name/café-{index:03}.mp4" for index in range(250))
    scores = [create_score(path, causes=causes, width=640, height=360) for path in paths]
    return create_report(tmp_path_factory.mktemp("paginated"), scores)


def test_next_page_is_shown_from_its_first_row(open_report, paginated_report):
    page = open_report(paginated_report)
    page.get_by_role("button", name="Next").last.click()
    first_row = page.locator("tbody tr").first
    assert "100.mp4" in first_row.inner_text()
    expect(first_row).to_be_in_viewport()


@pytest.mark.parametrize("is_video_open", [False, True])
def test_reload_keeps_the_filters_order_and_page(open_report, paginated_report, is_video_open):
    page = open_report(paginated_report)
    page.get_by_label("Path contains").fill("é-")
    page.get_by_label("Cause").select_option("judder or freezing")
    for _ in range(2):
        page.click("th >> text=Video")
    page.click("text=Next")
    if is_video_open:
        page.locator("tbody a").first.click()
        page.wait_for_selector("text=All videos")
    page.reload()
    if is_video_open:
        page.click("text=All videos")
    expect(page.get_by_label("Path contains")).to_have_value("é-")
    expect(page.get_by_label("Cause")).to_have_value("judder or freezing")
    expect(page.locator("tbody a").first).to_contain_text("149.mp4")


def test_phone_viewport_shows_a_path_and_its_cause_together(open_report, paginated_report):
    page = open_report(paginated_report)
    page.set_viewport_size(PHONE_VIEWPORT)
    row = page.locator("tbody tr").nth(3)
    row.locator("a").evaluate("link => link.scrollIntoView({block: 'center'})")
    expect(row.locator("a")).to_be_in_viewport(ratio=1)
    expect(row.locator(".chip")).to_be_in_viewport(ratio=1)


def test_exported_csv_has_a_byte_order_mark_and_is_readable(cli, open_report, paginated_report):
    content = download_export(open_report(paginated_report), "Export CSV")
    assert content.startswith(b"\xef\xbb\xbfpath,")
    (cli.directory / "matches.csv").write_bytes(content)
    cli("report", "matches.csv", "-o", "b.html")
