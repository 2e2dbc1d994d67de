"""report.html in Chromium."""

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from team import HOSTILE, Team, up_to


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    # No name resolves, so neither the page nor the browser reaches anything.
    for flag in ("headless", "no-sandbox", "disable-dev-shm-usage", "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as driver:
        yield driver


def shown(browser, selector):
    return [element for element in browser.find_elements(By.CSS_SELECTOR, selector) if element.is_displayed()]


def open_report(browser, team, width=1100):
    browser.set_window_size(width, 900)
    browser.get((team.folder / "warpsift-out/report.html").as_uri())
    assert browser.get_log("browser") == []
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.execute_script("return document.documentElement.scrollWidth <= innerWidth")


@pytest.mark.parametrize(
    ("fault", "pictured"),
    [("greedy-tie", "logit"), ("ep1-padding", "padding"), ("inherited-block-rewrite", "block")],
)
@pytest.mark.parametrize("width", [1100, 500])
def test_each_family_of_failure_is_pictured_with_its_wrong_cells(browser, tmp_path, fault, pictured, width):
    team = Team(tmp_path)
    (finding, *_) = team.run("fuzz", f"--target=fault:{fault}", "--fail-fast", "--seed=1").findings
    open_report(browser, team, width)
    assert finding["summary"] in shown(browser, ".finding")[0].text
    assert pictured in " ".join(figure.text for figure in shown(browser, "figure"))
    assert shown(browser, "figure .wrong")[0].value_of_css_property("color") != shown(browser, "h2")[
        0
    ].value_of_css_property("color")


def test_a_campaign_shows_coverage_over_time_and_what_was_not_tested(browser, tmp_path):
    team = Team(tmp_path)
    team.run("fuzz", *up_to(3000))
    open_report(browser, team)
    assert shown(browser, "h1")[0].text == "No findings"
    assert shown(browser, "svg .line")[0].rect["width"] > 500
    assert "an empty batch" in shown(browser, "#untested")[0].text
    assert "tie at the cut" not in shown(browser, "#coverage")[0].text
    shown(browser, "#coverage summary")[0].click()
    assert "tie at the cut" in shown(browser, "#coverage")[0].text


def test_a_targets_text_stays_text(browser, tmp_path):
    team = Team(tmp_path)
    team.hostile_report()
    open_report(browser, team)
    assert shown(browser, ".says")[0].text == HOSTILE
    assert browser.find_elements(By.CSS_SELECTOR, "script, img") == []
