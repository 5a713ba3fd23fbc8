"""A phone at the table: a page of 360 px in Chromium, with its own cookies and storage."""

from playwright.sync_api import expect

# It waits for the element, but not for the page's pause after a tap, which a finger would have to.
PRESS = """async (selectors) => {
  for (const selector of selectors) {
    const usable = () => document.querySelector(`:is(${selector}):not([aria-disabled=true])`);
    for (const end = Date.now() + 60000; !usable()?.checkVisibility(); ) {
      if (Date.now() > end) throw new Error(`there is no ${selector}`);
      await new Promise((resolve) => setTimeout(resolve, 5));
    }
    usable().click();
  }
}"""


class Phone:
    def __init__(self, browser, link, **options):
        options = {"viewport": {"width": 360, "height": 740}, "has_touch": True} | options
        self.page, self.errors = browser.new_context(**options).new_page(), []
        self.page.on("pageerror", self.errors.append)
        self.page.on("console", self._note)
        self.page.goto(link)

    def _note(self, message):
        # Chromium also logs each refusal and each lost connection, which the page deals with.
        is_handled = "net::ERR_" in message.text or " 409 " in message.text
        if message.type in ("error", "warning") and not is_handled:
            self.errors.append(message.text)

    def __call__(self, selector):
        return self.page.locator(selector)

    def press(self, *selectors):
        self.page.evaluate(PRESS, selectors)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def sees(self, text, where="#live"):
        expect(self(where)).to_contain_text(text)

    def is_told(self, text):
        self.sees(text, "#status")

    def score(self, player, box, points):
        self.press(self.cell(player, box), f'#points [data-points="{points}"]')

    def key_in(self, points):
        """A turn of Greed, for whoever of this phone's players is next."""
        self.press("[data-do=enter]")
        self("#keypad input").fill(str(points))
        self.press("#keypad .primary")

    @staticmethod
    def cell(player, box):
        return f'tr[data-box={box}] [aria-label^="{player},"]'

    @staticmethod
    def seat(number):
        return f'[data-seat="{number}"]'
