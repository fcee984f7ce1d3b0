"""mpirr report, in a real browser."""

from harness import processes
from harness.browser import Browser, webdriver
from scenarios.export import LAST_MESSAGE, MESSAGES, ODD_FILE, record_timeline, source_line

KEYS = webdriver.Keys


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


def point_at_call(page, call, offset=-1):
    page.point(".legend")
    return page.point("#timeline", f"diagram.painter.x({call}.right) + {offset}",
                      f"diagram.painter.y({call})")


def selected(page):
    return page.evaluate("[diagram.selected.row.rank, diagram.selected.number]")


def calls_in_view(page):
    return set(page.evaluate("diagram.scene.calls.filter(call => diagram.isInView(call)).map("
                             "call => `${call.row.rank} ${call.number}`)"))


def await_redraw(page, condition):
    """The page hears of a new size some frames later."""
    processes.wait_until(lambda: page.evaluate(
        f"{condition} && diagram.painter.width === byId('timeline').clientWidth"), "a redraw")


def check_words(page):
    assert "crashed with SIGSEGV" in page.text("h1")
    assert ODD_FILE in page.text("#ending h3 + table")
    assert "1 message never received" in page.text("#ending")
    assert "<img src=x onerror=hacked=1><!--<script>\\%s\u00e9" in page.text("#program")
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]
    race = page.text("#races li.suspect")
    assert source_line("MPI_ANY_SOURCE") in race and source_line("10 + rank") in race
    assert "1 in the failure's causal past" in race
    assert "MPI_ANY_SOURCE, 1, WORLD" in page.text("#races .source .here")


def check_last_message(page):
    assert "From rank 2, tag 5, 52 B, sent at" in page.text("#ending")
    assert "received from rank 2, tag 5, 52 B; sent by MPI_Send at" in page.text("#selection")
    assert page.evaluate("diagram.scene.lastMessage.from.left >= diagram.view.left")

    page.click("#ending p button")
    receive = selected(page)
    page.key(KEYS.ENTER)
    assert "sent to rank 0, tag 5, 52 B; received by MPI_Recv at" in page.text("#selection")
    send = selected(page)
    page.key(KEYS.LEFT)
    assert selected(page) == [2, send[1] - 1] and "never received" in page.text("#selection")
    page.key(KEYS.UP)
    assert selected(page)[0] == 1
    page.key(KEYS.HOME)
    assert selected(page)[1] == 0
    page.key("f")
    assert selected(page) == receive
    for _ in range(6):
        page.key("+")
    assert page.evaluate("diagram.isInView(diagram.selected)")

    page.key("f")
    page.key(KEYS.ESCAPE)
    page.drag(point_at_call(page, "diagram.scene.lastCallOf(0)", 17), 0)
    assert "Its last call: rank 0 crashed" in page.text("#selection")
    page.hover(point_at_call(page, "diagram.scene.lastCallOf(0)", -5))
    assert not page.evaluate("byId('tip').hidden")
    page.perform(page.actions().key_down(KEYS.SHIFT).send_keys(KEYS.LEFT).key_up(KEYS.SHIFT))
    assert page.evaluate("byId('tip').hidden")


def cross_colours(page):
    """Of each rank that has a cross, read from its disc above the arms."""
    return dict(page.run("""
        byId("zoom-all").click();
        diagram.select();
        diagram.draw();
        const {painter} = diagram, {pen} = painter, radius = painter.barHeight / 2 + 1;
        return diagram.scene.calls.filter(call => call.endsBadly).map(call => {
            const at = [painter.x(call.right) + radius + 7, painter.y(call) - 0.7 * radius];
            const {data} = pen.getImageData(...at.map(v => v * devicePixelRatio), 1, 1);
            return [call.row.rank, data[0] > 2 * data[1] ? "red" : "grey"];
        })"""))


def check_phone(page):
    page.be_phone(380)
    await_redraw(page, "diagram.painter.width < 380")
    page.click("#go-failure")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert page.evaluate("[...document.querySelectorAll('.at span, .range')].every("
                         "node => node.getClientRects().length === 1)")
    assert page.run("""
        const box = document.body.appendChild(make("p", makeProse("ranks 100-300")));
        box.style.width = "9ch";
        const range = new Range();
        range.selectNodeContents(box.querySelector(".word"));
        const lines = range.getClientRects().length;
        box.remove();
        return lines""") == 1
    assert page.evaluate("byId('races').scrollWidth <= byId('races').clientWidth")
    assert page.evaluate("""diagram.scene.calls.filter(call => call.endsBadly).every(
        call => diagram.painter.x(call.right) + MARK_ROOM <= diagram.painter.width)""")
    page.tap(point_at_call(page, "diagram.scene.lastMessage.from", -4))
    processes.wait_until(lambda: "sent to rank 0, tag 5" in page.text("#selection"), "the tap")
    page.command("Emulation.clearDeviceMetricsOverride")
    await_redraw(page, "diagram.painter.width > 380")


def check_printing(page):
    """From dark mode. The page hears of a change of media some frames later."""
    def background():
        return page.evaluate("diagram.painter.pen.colour('card')").strip()

    page.command("Emulation.setEmulatedMedia",
                 features=[{"name": "prefers-color-scheme", "value": "dark"}])
    processes.wait_until(lambda: background() != "#ffffff", "the dark colours")
    page.run("addEventListener('beforeprint', () => "
             "window.printed = diagram.painter.pen.colour('card').trim())")
    page.command("Page.printToPDF")
    assert page.evaluate("window.printed") == "#ffffff"
    processes.wait_until(lambda: background() != "#ffffff", "the dark colours again")
    page.command("Emulation.setEmulatedMedia", features=[])


def check_deadlock(page, size):
    assert selected(page)[0] == 0 and "it waits for rank 1" in page.text("#selection")
    assert page.evaluate("diagram.scene.cycle.filter(call => diagram.isInView(call)).map("
                         "call => call.awaited.row.rank)") == [*range(1, size), 0]
    page.run("document.querySelectorAll('#ending .buttons button')[2].click()")
    assert selected(page)[0] == 2 and page.evaluate("document.activeElement.id") == "timeline"
    page.click("#axis-time")
    assert page.evaluate("""diagram.scene.cycle.every(call => call.right === diagram.scene.last &&
        diagram.painter.barOf(call)[1] > 10)""")


def check_axes_keep_place(page):
    view, calls = page.evaluate("diagram.view"), calls_in_view(page)
    page.click("#axis-time")
    assert calls_in_view(page) & calls
    page.click("#axis-order")
    assert page.evaluate("diagram.view") == view


def check_axes_beside_pause(page):
    """The clock is made up: a tick for each step, and a long pause just before the last calls. The
    ranks' calls can end at one tick, on either side of the view."""
    before, after = page.run("""
        const {scene} = diagram;
        const pause = scene.focusCall.lastStep - 20;
        const time = step => 1000 * step + (step > pause ? 1e9 : 0);
        for (const call of scene.calls)
            [call.start, call.end] = [time(call.firstStep), time(call.lastStep)];
        const count = () => scene.calls.filter(
            ({right}) => right >= diagram.view.left && right <= diagram.view.right).length;
        diagram.showEnd();
        diagram.zoom(4);
        const before = count();
        byId("axis-time").click();
        const after = count();
        byId("axis-order").click();
        return [before, after]""")
    assert 10 < before <= after <= before + 2 * 3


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
        processes.wait_until(lambda: view()[1] < width, "the zoom")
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
    case.mpirr("report", "crash", "-o", "bare.html", "--no-source")
    quoted = "MPI_ANY_SOURCE, 1, WORLD"
    assert quoted in crash.read_text() and quoted not in (case.dir / "bare.html").read_text()
    hang = make_report(case, "hang", flags=["-g0"])
    long = make_report(case, "finish", 15000)
    with Browser(case.dir) as page:
        page.open(crash)
        check_words(page)
        check_last_message(page)
        check_diagram(page)
        check_race_shown(page)
        check_traffic(page, "1 message, 11 B")
        page.click("#by-bytes")
        assert page.text("#busiest tr + tr").split() == ["rank", "1", "rank", "2", "3", "66"]
        assert page.evaluate("!byId('key-failure').hidden && !byId('matrix').hidden")
        crosses = cross_colours(page)
        assert crosses.pop(0) == "red" and "red" not in crosses.values()
        check_phone(page)
        check_printing(page)
        page.assert_clean()

        # Without debugging information, a function goes by its symbol.
        page.open(hang)
        assert "0 -> 1 -> 2 -> 0" in page.text("#ending")
        page.hover(point_at_call(page, "diagram.scene.rows[1].calls.at(-1)"))
        assert "<img src=x onerror=hacked=1>" in page.text("#tip")
        assert "never returned" in page.text("#tip")
        check_deadlock(page, 3)
        page.assert_clean()

        # The race lies far before the part of this run that fits.
        assert long.stat().st_size < 1e6
        page.open(long)
        assert page.text("#outcome").lower() == "finished"
        assert page.evaluate("diagram.scene.calls.length") in range(11900, 12200)
        assert "The page holds" in page.text("#coverage") and not pixels_of(page, "failure")
        assert not pixels_of(page, "race") and page.evaluate("byId('key-failure').hidden")
        check_axes_keep_place(page)
        check_axes_beside_pause(page)
        check_race_shown(page)
        check_traffic(page, "15,001 messages, 14.7 KiB")
        page.assert_clean()


def ring(case):
    (case.dir / "my input.txt").write_text("planted\n")
    case.record("--hang-timeout", "1", command=case.command("deadlock"), status=124)
    case.mpirr("report", "record", "-o", "ring.html")
    case.record(command=case.command("threads", ranks=2), dir="threads")
    case.mpirr("report", "threads", "-o", "threads.html")
    case.run([case.build / "bench/traces", "farm", "300", "3000", "wide"])
    case.mpirr("report", "wide", "-o", "wide.html")
    case.record(command=case.command(program=case.compile("counter.c"), ranks=2), dir="silent")
    case.mpirr("report", "silent", "-o", "silent.html")
    case.record(command=case.command("polls", program=case.compile("explained.c"), ranks=2),
                dir="polls")
    case.mpirr("report", "polls", "-o", "polls.html")
    with Browser(case.dir) as page:
        page.open(case.dir / "silent.html")
        assert "No point-to-point messages" in page.text("#traffic")
        assert page.evaluate("byId('matrix').hidden")
        assert "one-sided calls, whose order is not searched" in page.text("#races")
        page.assert_clean()

        page.open(case.dir / "polls.html")
        assert "A poll that failed might have succeeded" in page.text("#races")

        page.open(case.dir / "ring.html")
        assert page.evaluate("diagram.scene.messages.filter(m => m.to && !m.hasArrow).length") == 4
        assert pixels_of(page, "send")
        check_deadlock(page, case.ranks)
        assert "one-sided" not in page.text("#races") and "poll" not in page.text("#races")
        assert page.evaluate("[traffic.heat(2), traffic.heat(4)]") == [page.evaluate("PALEST"), 1]
        assert "MPI_Recv(&level" in page.text("#ending .source .here")
        files = page.text("#files")
        assert "my input.txt\tread\t8 B" in files and "<b>result.txt\twritten" in files
        page.assert_clean()

        page.open(case.dir / "threads.html")
        assert page.evaluate("diagram.scene.lines.map(line => line.label.trim())") == [
            "rank 0", "main.1", "main.2", "rank 1", "main.1", "main.2"]
        page.assert_clean()

        # The rows that are left out are still named as the other ends of messages.
        page.open(case.dir / "wide.html")
        assert "of 300 ranks" in page.text("#coverage")
        assert page.evaluate("diagram.scene.messages.some(m => m.from && m.to && "
                             "diagram.isInView(m.to))")
        page.run("diagram.showCalls(diagram.scene.lastCallOf(0))")
        assert "sent to rank 299, tag 2, 8 B; received by MPI_Recv at" in page.text("#selection")
        page.run("diagram.showCalls(diagram.scene.rows.at(-1).calls[0])")
        assert page.evaluate("""(y => y > 0 && y < byId("selection").getBoundingClientRect().top)(
            byId("timeline").getBoundingClientRect().top + diagram.painter.y(diagram.selected))""")
        page.assert_clean()
