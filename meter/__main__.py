"""Build the meter and serve it on loopback."""

import argparse
import time
from contextlib import suppress

from meter.build import ROOT, build
from meter.serve import serving

SCREENSHOT = ROOT / "docs" / "images" / "meter.png"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./scripts/meter", description=__doc__)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--port", type=int, default=8765, help="0 takes any free one")
    action.add_argument("--build-only", action="store_true", help="write build/meter, and stop")
    action.add_argument("--screenshot", action="store_true", help="retake docs/images/meter.png")
    options = parser.parse_args()

    site = build(ROOT / "build" / "meter")
    if options.build_only:
        print(f"Built {site}. Any static host can serve it.")
    elif options.screenshot:
        from meter.browser import screenshot

        with serving(site) as address:
            screenshot(address, SCREENSHOT)
        print(f"Wrote {SCREENSHOT}")
    else:
        with suppress(KeyboardInterrupt), serving(site, options.port) as address:
            print(f"The meter is at {address} (Ctrl+C stops it)", flush=True)
            while True:
                time.sleep(60)


if __name__ == "__main__":
    main()
