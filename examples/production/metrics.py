"""Route each line of standard input, and serve /metrics on loopback until the input ends."""

import argparse
import sys

from prometheus_client import start_http_server

from lag_router import Config, Router


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=9464, help="0 takes any free one")
    router = Router(Config(telemetry={"metrics": True})).load()
    server, _ = start_http_server(parser.parse_args().port, addr="127.0.0.1")
    print(f"http://127.0.0.1:{server.server_port}/metrics", flush=True)
    for line in sys.stdin:
        decision = router.route(line)
        print(decision.route, decision.tier, flush=True)


if __name__ == "__main__":
    main()
