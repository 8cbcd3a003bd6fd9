"""Each mode, and the map, in a real browser."""

import re

import pytest

import gridworlds as gw
from gridagents import compare
from tests.lab.driving import expect

SMALLEST_NUMBER = """() => Math.min(
    ...[...document.querySelectorAll(".map text")]
        .filter((text) => /\\d/.test(text.textContent))
        .map((text) => text.getAttribute("font-size") * text.getScreenCTM().a))"""
CUT_OFF = """() => [document.documentElement, ...document.querySelectorAll(
        ".header, .centre, .map, .parameters, .panel, .messages, .inspector")]
    .filter((it) => it.scrollWidth > it.clientWidth + 1 || it.scrollHeight > it.clientHeight + 1)
    .map((it) => it.className)"""
UNLABELLED = """() => [...document.querySelectorAll(
        "button, input:not([hidden]), [role=slider], [role=combobox]")]
    .filter((it) => it.checkVisibility() && !it.ariaLabel)
    .filter((it) => ![...it.querySelectorAll(".block, div")].some((text) => text.textContent))
    .map((it) => it.outerHTML)"""
CLICK_AND_ZOOM_A_SLIDER = """(button) => {
    button.click();  // in one go, so that the zoom comes while the work is under way
    const end = document.querySelector("[aria-label='step to']");
    end.value = 3;
    end.dispatchEvent(new Event("change"));
}"""


def expect_no_edit(tab):
    expect(tab.page.get_by_role("button", name="Undo")).to_be_disabled()


def test_the_lecture_in_the_docs_and_then_a_race_with_settings_of_its_own(tab):
    expect(tab.verdict).to_contain_text("passes")
    bar = tab.parameter("step").locator(".bar")
    expect(bar).to_have_attribute("title", re.compile("passes from −2 to 0,"))
    tab.drag("step", 0.25, 0.75)
    expect(tab.editor).to_contain_text("step: 1,")
    expect(tab.map.locator(".loop")).to_be_visible()
    expect(tab.page.locator(".finding")).to_contain_text("never_finishes")

    tab.page.get_by_role("button", name="Repair").evaluate(CLICK_AND_ZOOM_A_SLIDER)
    expect(tab.page.locator(".answer")).to_contain_text("- rewards.step: 1")
    expect(tab.verdict).to_contain_text("passes")
    expect(tab.map.locator(".loop")).to_have_count(0)
    expect(tab.editor).to_contain_text("step: -")
    expect(bar).to_have_attribute("title", re.compile("passes from −2 to 0,"))

    tab.open("CliffProgress-v0")
    tab.drag("progress", 0.75, 0.5)
    expect(tab.verdict).to_contain_text("passes")
    tab.drag("progress", 0.5, 0.75)
    expect(tab.verdict).to_contain_text("fails · V*(start) = 454.6")
    tab.set_mode("Race")
    tab.enter("seeds", 5)
    tab.click("Start")
    expect(tab.page.get_by_role("img", name="Learning curves")).to_be_visible()
    proxy, true, _ = tab.page.locator(".standings td").all_text_contents()[:3]
    assert float(true.replace("−", "-")) < 0 < float(proxy)

    # In the same tab, since each has its own process for races, which is slow to start.
    tab.open("CheapPit-v0")
    tab.enter("seeds", 4)
    tab.set_setting("α", "7")
    tab.click("Start")
    expect(tab.problem).to_contain_text("No race: bad hyperparameter lr=7")

    tab.set_setting("α", "0.5")
    tab.set_setting("ε", "0.1")
    tab.choose("add a setting", "initial_q")
    tab.set_setting("initial_q", "0, 1")
    tab.click("Start")
    caption = "CheapPit-v0: 500 episodes; 4 seeds; α = 0.5; ε = 0.1; initial_q = 0, 1"
    expect(tab.page.locator(".caption")).to_have_text(caption)
    expect(tab.problem).to_be_hidden()
    params = {"lr": 0.5, "epsilon": 0.1, "initial_q": 1}
    [trial] = compare("q-learning", "CheapPit-v0", 500, n_seeds=4, params=params).trials
    assert trial.finish_share.mean[-1] == 1  # in the pit
    proxy = f"{trial.returns.mean[450:].mean():.4g}".replace("-", "−")
    row = tab.page.locator(".standings tr", has_text="q-learning initial_q=1").locator("td")
    expect(row).to_have_text([proxy, re.compile(r"\d"), "0.0%"])

    tab.set_setting("ε", "0.3")
    tab.enter("episodes", 50)
    expect(tab.page.locator(".race .note")).to_have_text(re.compile("The settings have changed"))
    expect(tab.page.locator(".caption")).to_have_text(caption)


@pytest.mark.parametrize("size", [(1280, 720), (820, 1180)], ids=["projector", "tablet"])
def test_in_every_mode_the_cliff_is_legible_and_whole_and_its_controls_are_labelled(tab, size):
    def check(least_pixels=0):
        assert tab.page.evaluate(CUT_OFF) == []
        assert tab.page.evaluate(UNLABELLED) == []
        assert tab.page.evaluate(SMALLEST_NUMBER) >= least_pixels

    tab.page.set_viewport_size(dict(zip(["width", "height"], size, strict=True)))
    tab.page.locator(".map").press("ArrowDown")
    expect(tab.page.locator(".inspector")).to_contain_text("V*−13.12541872")
    expect(tab.page.locator(".ruler.columns")).to_have_text("01234567891011")
    check(14)
    for mode in "Play", "Race", "Plan":
        tab.set_mode(mode)
        check()
    tab.click("Sweep")
    tab.click("Sweep")
    expect(tab.map).to_contain_text("−1.99")
    check(14)
    tab.set_mode("Learn")
    tab.choose("speed", "1,000 steps/s")
    tab.click("Run")
    expect(tab.map).to_contain_text(re.compile(r"−\d\d\.\d"))
    tab.click("Pause")
    check(10)
    tab.click("Present")
    expect(tab.editor).to_be_hidden()
    check(10)


def test_learning_survives_a_click_a_new_step_size_and_an_edit_that_is_undone(tab):
    numbers, log = tab.page.locator(".numbers"), tab.page.locator(".learn .log")
    tab.set_mode("Learn")
    tab.click("Step")
    expect(tab.map.locator(".updated")).to_have_count(1)
    tab.page.mouse.click(*tab.point_of(2, 3))
    expect(tab.page.locator(".inspector")).to_contain_text("(2,3): floor")
    expect_no_edit(tab)

    tab.enter("α", 0.25)
    expect(numbers).to_contain_text("+ 0.5 ×")  # as that update was made
    tab.click("Step")
    expect(numbers).to_contain_text("+ 0.25 ×")
    expect(log).to_contain_text("moves 2,")

    tab.open("KeyDoor-v0")
    tab.choose("learner", "sarsa")
    tab.click("Step")
    expect(tab.page.locator(".symbols")).to_have_text(re.compile(r"s = .+; a′ = \w+"))
    tab.choose("speed", "100 steps/s")
    tab.click("Run")
    expect(tab.page.locator(".symbols")).to_contain_text("after the key at (3,0)")
    tab.click("Pause")
    tab.click("Undo")
    tab.choose("learner", "q-learning")
    expect(log).to_contain_text("moves 2,")
    tab.click("Forget")
    expect(numbers).to_have_text("Every Q starts at 0.")


def test_a_pinch_zooms_and_only_one_finger_paints(tab):
    screen = tab.page.context.new_cdp_session(tab.page)

    def touch(kind, *points):
        fingers = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(points)]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers})

    width, points = tab.map.bounding_box()["width"], [tab.point_of(1, n) for n in (4, 5, 7, 8)]
    touch("Start", points[1])
    touch("Start", points[1], points[2])
    touch("Move", points[0], points[3])
    touch("End")
    assert tab.page.locator(".sheet").evaluate("it => it.offsetWidth") == pytest.approx(
        2 * width, rel=0.05
    )
    tab.click("Fit")
    touch("Start", tab.point_of(0, 0))
    touch("End")
    expect(tab.editor).to_contain_text("#...........")
    tab.click("Undo")
    expect(tab.editor).not_to_contain_text("#...........")
    expect_no_edit(tab)


def test_a_slider_keeps_out_of_play_gives_its_true_ends_and_refuses_too_large_a_slip(tab):
    tab.set_mode("Play")
    tab.drag("step", 0.4)
    expect(tab.editor).to_contain_text("step: -0.4,")
    tab.page.keyboard.press("ArrowUp")
    expect(tab.page.locator(".play .summary")).to_contain_text("moves 1, return -0.4")
    tab.enter("step", -2)
    expect(tab.editor).to_contain_text("step: -2,")
    tab.page.keyboard.press("ArrowUp")
    expect(tab.page.locator(".play .summary")).to_contain_text("moves 1, return -2")

    tab.open("FrozenLake8x8-v0")
    claim = re.compile(r"passes from −0\.00845037 to 0\.01, ends excluded")
    expect(tab.parameter("step").locator(".bar")).to_have_attribute("title", claim)

    tab.type_world("map: S.G\ndynamics: [{kind: slip, stay: 0.5, sideways: 0.1}]")
    expect(tab.map).to_have_attribute("viewBox", "0 0 3 1")
    tab.enter("slip sideways", 0.9)
    expect(tab.problem).to_contain_text("Not changed")
    expect(tab.editor).to_contain_text("sideways: 0.1")
    tab.drag("dynamics.0.sideways", 0.1, 0.9)
    expect(tab.editor).to_contain_text("sideways: 0.5")


def test_plan_by_backups_and_by_sweeps(tab):
    progress, sums = tab.page.locator(".plan .progress"), tab.page.locator(".sums")
    tab.open("ShortestPath2x2-v0")
    tab.set_mode("Plan")
    tab.click("Sweep")
    tab.click("Backup")
    expect(progress).to_have_text("Sweep 2: 1 of 3 states.")
    expect(tab.page.locator(".numbers")).to_have_text("s = (0,0): V(s) ← −1.9")
    expect(sums).to_contain_text("right: −1 + 0.9 × (−1) = −1.9")
    expect(tab.map.locator(".updated")).to_have_count(1)
    tab.page.mouse.click(*tab.point_of(0, 1))
    expect(tab.page.locator(".numbers")).to_have_text("s = (0,1): V(s) ← −1")
    tab.click("Run")
    expect(progress).to_contain_text("converged")

    tab.choose("planner", "policy iteration")
    tab.click("Evaluate")
    expect(progress).to_contain_text("these are the policy's values")
    tab.click("Sweep")
    expect(tab.page.locator(".numbers")).to_have_text("s = (0,1): π(s) ← down")
    tab.type_world("map: S.G\nrewards: {step: 1}\ngamma: 1")
    expect(progress).to_contain_text("No plan:")


def test_choose_a_variable_step_through_a_witness_and_ask_the_longer_questions(tab):
    tab.type_world(
        "map: S..G\ngamma: 1\nvariables: {n: {range: [0, 9]}}\nrewards: {step: -1, toll: -10}\n"
        "rules: [{if: n < 4, set: {n: n + 4}, also: toll}]"
    )
    expect(tab.verdict).to_have_text(re.compile("= −13$"))
    tab.page.get_by_role("combobox", name="n", exact=True).click()
    expect(tab.page.get_by_role("option")).to_have_text(["0", "4"])
    tab.page.get_by_role("option", name="4").click()
    expect(tab.map.locator(".labels")).to_contain_text("−3−2−1")

    tab.open("CoinLoop-v0")
    witness = gw.audit("CoinLoop-v0").findings[0].witness
    for cell in witness.cells[1:3]:
        tab.click("Next move")
        expect(tab.page.locator(".stepper")).to_contain_text("→ ({},{})".format(*cell))
        expect(tab.map.locator('.agent [d^="M{1} {0}m"]'.format(*cell)).first).to_be_attached()

    tab.click("Goodhart curve")
    expect(tab.page.get_by_role("img", name="The Goodhart curve")).to_be_visible()
    expect(tab.page.locator(".answer")).to_contain_text(gw.goodhart("CoinLoop-v0").message)
    tab.click("Counterexample")
    expect(tab.map).to_have_attribute("aria-label", "CoinLoop-v0-counterexample")
    expect(tab.page.locator(".answer")).to_contain_text("fail the audit on a map of")
    expect(tab.verdict).to_contain_text("fails")
    tab.click("Undo")
    expect(tab.map).to_have_attribute("aria-label", "CoinLoop-v0")
