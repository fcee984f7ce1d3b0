"""Headless Chromium, driven by Selenium. It has no network."""

import json
import os
import shutil

from . import Skip, processes

try:
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service
    from selenium.webdriver.common.by import By
except ImportError:
    raise Skip("Selenium is not installed") from None

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
         "--disable-background-networking", "--disable-component-update", "--disable-sync",
         "--disable-extensions", "--disable-dev-shm-usage", "--no-proxy-server",
         "--remote-debugging-pipe", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--window-size=1300,1400"]


class Browser:
    def __init__(self, folder):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        driver = shutil.which("chromedriver")
        if not program or not driver:
            raise Skip("chromium or chromedriver is not installed")
        options = webdriver.ChromeOptions()
        options.binary_location = program
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in *FLAGS, *as_root, f"--user-data-dir={folder}/chromium":
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE", "performance": "ALL"})
        options.ignore_local_proxy_environment_variables()
        service = Service(driver, service_args=[f"--log-path={folder}/chromedriver.log"],
                          env=os.environ | {"HOME": str(folder)})
        self.driver = webdriver.Chrome(service=service, options=options)
        self.driver.set_script_timeout(processes.TIMEOUT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()

    def open(self, path):
        self.driver.get("about:blank")
        for log in "browser", "performance":
            self.driver.get_log(log)  # reading a log empties it
        self.driver.get(path.as_uri())
        self.settle()

    def run(self, statements):
        return self.driver.execute_script(statements)

    def evaluate(self, expression):
        return self.run(f"return {expression}")

    def settle(self):
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def text(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector).get_property("innerText")

    def point(self, selector, x="box.width / 2", y="box.height / 2"):
        """Scrolls to an element. The offsets into it are JavaScript."""
        return self.run(f"""
            const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{block: "nearest"}});
            const box = node.getBoundingClientRect();
            return [box.left + {x}, box.top + {y}].map(Math.floor)""")

    def actions(self, point=None):
        chain = webdriver.ActionChains(self.driver, duration=0)
        if point:
            chain.w3c_actions.pointer_action.move_to_location(*point)
            chain.w3c_actions.key_action.pause()
        return chain

    def perform(self, chain):
        chain.perform()
        self.settle()

    def hover(self, point):
        self.perform(self.actions(point))

    def drag(self, point, distance):
        self.perform(self.actions(point).click_and_hold().move_by_offset(distance, 0).release())

    def click(self, selector):
        self.driver.find_element(By.CSS_SELECTOR, selector).click()
        self.settle()

    def key(self, key):
        self.perform(self.actions().send_keys(key))

    def command(self, name, **parameters):
        """One of Chromium's own protocol."""
        result = self.driver.execute_cdp_cmd(name, parameters)
        self.settle()
        return result

    def be_phone(self, width):
        self.command("Emulation.setDeviceMetricsOverride", width=width, height=700,
                     deviceScaleFactor=1, mobile=True)

    def tap(self, point):
        self.command("Input.dispatchTouchEvent", type="touchStart",
                     touchPoints=[{"x": point[0], "y": point[1]}])
        self.command("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def control_wheel(self, point, distance):
        self.perform(self.actions().key_down(webdriver.Keys.CONTROL))
        chain = self.actions()
        chain.w3c_actions.wheel_action.scroll(*point, delta_y=distance)
        self.perform(chain)
        self.perform(self.actions().key_up(webdriver.Keys.CONTROL))

    def assert_clean(self):
        """Insists that the page raised no error and asked for nothing but itself."""
        errors = self.driver.get_log("browser")
        assert not errors, errors
        events = [json.loads(entry["message"])["message"]
                  for entry in self.driver.get_log("performance")]
        requests = [event["params"]["request"]["url"] for event in events
                    if event["method"] == "Network.requestWillBeSent"]
        assert requests == [self.driver.current_url], requests
