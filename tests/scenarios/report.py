"""mpirr report, in a real browser."""

from harness.browser import Browser
from scenarios.export import LAST_MESSAGE, MESSAGES, ODD_FILE, record_timeline, source_line


def make_report(case, ending, stream=0, flags=()):
    record_timeline(case, ending, stream, ending, flags)
    case.mpirr("report", ending)
    return (case.dir / "mpirr-report.html").rename(case.dir / f"{ending}.html")


def pixels_of(page, colour):
    """How much of the diagram has a colour of the style sheet."""
    return page.run(f"""
        const {{pen}} = diagram.painter;
        const rgb = pen.colour("{colour}").match(/\\w\\w/g).map(digits => parseInt(digits, 16));
        const {{data}} = pen.getImageData(0, 0, pen.canvas.width, pen.canvas.height);
        let count = 0;
        for (let at = 0; at < data.length; at += 4)
            count += rgb.every((v, i) => data[at + i] === v);
        return count""")


def point_at_call(page, call):
    return page.point("#timeline", f"diagram.painter.x({call}.right) - 1",
                      f"diagram.painter.y({call}.row)")


def check_words(page):
    assert "crashed with SIGSEGV" in page.text("h1")
    assert ODD_FILE in page.text("#ending table")
    assert "1 message never received" in page.text("#ending")
    assert "<img src=x onerror=hacked=1><!--<script>\\%s\u00e9" in page.text("#program")
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]
    race = page.text("#races li.suspect")
    assert source_line("MPI_ANY_SOURCE") in race and source_line("10 + rank") in race
    assert "1 in the failure's causal past" in race


def check_diagram(page):
    def view():
        return page.evaluate("[diagram.view.left, diagram.view.right - diagram.view.left]")

    expected = {size: list(ends) for size, ends in (MESSAGES | LAST_MESSAGE).items()}
    assert dict(page.evaluate("""diagram.scene.messages.filter(m => m.to).map(m =>
        [m.bytes, [m.sender, m.receiver, m.tag, m.from.site.call, m.to.site.call]])""")) == expected
    for axis in "#axis-time", "#axis-order":
        page.click(axis)
        page.click("#zoom-all")
        assert page.evaluate("diagram.scene.messages.every(m => !m.to || m.from.left < m.to.right)")
        assert page.evaluate("""diagram.scene.rows.every(({calls}) => calls.every(
            (call, i) => call.left < call.right && !(calls[i - 1]?.right >= call.left)))""")
    assert all(pixels_of(page, colour) for colour in ("race", "failure", "send", "collective"))

    last = point_at_call(page, "diagram.scene.rows[0].calls.at(-1)")
    page.hover(last)
    assert ODD_FILE in page.text("#tip") and "from rank 2, tag 5, 52 B" in page.text("#tip")
    page.drag(last, 0)
    assert "MPI_Recv on rank 0" in page.text("#selection") and ODD_FILE in page.text("#selection")

    middle = page.point("#timeline")
    for zoom_in in (lambda: page.key("+"), lambda: page.click("#zoom-in"),
                    lambda: page.control_wheel(middle, -100)):
        _, width = view()
        zoom_in()
        assert view()[1] < width
    left, _ = view()
    page.drag(page.point("#timeline"), 100)
    assert view()[0] < left


def check_race_shown(page):
    page.click("#races button")
    assert "matched rank 1" in page.text("#selection")
    assert "could have matched rank 2" in page.text("#selection")
    assert pixels_of(page, "race")


def check_traffic(page, expected):
    page.hover(page.point("#matrix", "MATRIX_MARGIN + 0.5 * traffic.cell",
                          "MATRIX_MARGIN + 1.5 * traffic.cell"))
    assert page.text("#tip").splitlines() == ["rank 1 to rank 0", expected]


def browser(case):
    crash = make_report(case, "crash")
    hang = make_report(case, "hang", flags=["-g0"])
    long = make_report(case, "finish", 15000)
    with Browser(case.dir) as page:
        page.open(crash)
        check_words(page)
        check_diagram(page)
        check_race_shown(page)
        check_traffic(page, "1 message, 11 B")
        page.click("#by-bytes")
        assert page.text("#busiest tr + tr").split() == ["rank", "1", "rank", "2", "3", "66"]
        page.assert_clean()

        # Without debugging information, a function goes by its symbol.
        page.open(hang)
        assert "0 -> 1 -> 2 -> 0" in page.text("#ending")
        page.hover(point_at_call(page, "diagram.scene.rows[1].calls.at(-1)"))
        assert "<img src=x onerror=hacked=1>" in page.text("#tip")
        assert "never returned" in page.text("#tip")
        page.assert_clean()

        # The race lies far before the part of this run that fits.
        assert long.stat().st_size < 1e6
        page.open(long)
        assert page.text("#outcome").lower() == "finished"
        assert page.evaluate("diagram.scene.calls.length") in range(11900, 12200)
        assert "The page holds" in page.text("#coverage") and not pixels_of(page, "failure")
        assert not pixels_of(page, "race")
        check_race_shown(page)
        check_traffic(page, "15,001 messages, 14.7 KiB")
        page.assert_clean()
