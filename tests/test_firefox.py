"""A short pass over the page in Firefox. It skips without Selenium, Firefox and geckodriver."""

import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import segment
from tests.browser import SQUARES, A, B, C, D, Served, saved

webdriver = pytest.importorskip("selenium.webdriver")
FIREFOX, DRIVER = (
    shutil.which("firefox-esr") or shutil.which("firefox"),
    shutil.which("geckodriver"),
)
pytestmark = pytest.mark.skipif(
    not (FIREFOX and DRIVER), reason="no Firefox or geckodriver on PATH"
)


def launched():
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(Path.cwd()))
    return webdriver.Firefox(options, webdriver.FirefoxService(DRIVER))


def test_the_main_paths_work(picture_file, scratch):
    from selenium.common import StaleElementReferenceException
    from selenium.webdriver.support.wait import WebDriverWait

    picture_file("in/a.png", SQUARES)
    with closing(Served("in")) as server, launched() as driver:
        keys = webdriver.Keys
        wait = WebDriverWait(driver, 30, 0.05, [StaleElementReferenceException]).until

        def find(selector):
            return wait(lambda _: driver.find_element("css selector", selector))

        def shows(selector, text):
            wait(lambda _: find(selector).text == text)

        def act():
            return webdriver.ActionChains(driver, duration=0)

        def at(point, actions=None):
            stage = find(".stage[data-drawn]")
            row, column = (np.add(point, 0.5) - 48) * min(stage.size.values()) / 96
            return (actions or act()).move_to_element_with_offset(stage, int(column), int(row))

        driver.get(server.address)
        shows(".total", "4 regions")
        at(B, at(A).click().key_down(keys.SHIFT)).click().key_up(keys.SHIFT).perform()
        act().send_keys("m", "n", "top", keys.ENTER, keys.ESCAPE, "b").perform()
        at(D, at(C).click_and_hold()).release().send_keys("1", "v").perform()
        shows(".chip small", "2")
        shows(".status", "Saved")
        result = saved()
        assert result.labels[A] == result.labels[B] != result.labels[C] == result.labels[D]
        assert result.classes == {result.labels[A]: "top", result.labels[C]: "top"}

        act().click_and_hold(find("[aria-label='Overlay opacity']")).release().perform()
        find(".menu > button").click()
        find(".list button").click()
        wait(lambda _: any(path.stat().st_size for path in Path().glob("a.labels.png")))
        assert np.array_equal(segment.read_labels("a.labels.png")[0], result.labels)
        act().key_down(keys.CONTROL).send_keys("z").key_up(keys.CONTROL).perform()
        shows(".chip small", "1")

        find("input[type=file]").send_keys(str(picture_file("b.png", SQUARES[::-1])))
        shows("h1", "b.png")
        driver.refresh()
        shows("h1", "b.png")
        shows(".total", "4 regions")
        slider = find("[aria-label='Number of regions']")
        act().click_and_hold(slider).release().perform()
        wait(lambda _: saved("b").n_segments > 4)
        act().send_keys(keys.LEFT).perform()
        shows("h1", "a.png")
