"""axe-core's verdict on a page in Playwright."""

from axe_playwright_python.sync_playwright import Axe


def violations(page):
    """Each rule that the page breaks as it now stands, light or dark, with the elements that break it."""
    found = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        for rule in Axe().run(page).response["violations"]:
            found += (f"{scheme}: {rule['id']}: {node['html']}: {node['failureSummary']}" for node in rule["nodes"])
    return found
