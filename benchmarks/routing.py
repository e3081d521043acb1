"""Every benchmark of the decision itself, one after another. It takes --data and --llm."""

import subprocess
import sys

from benchmarks.llm import llm_options


def main() -> None:
    given = llm_options(__doc__, questions=60)
    for name in (
        "rivals",
        "accuracy",
        "conversations",
        "languages",
        "outcomes",
        "signals",
        "speed",
    ):
        print(f"\n== {name}", flush=True)
        llm = ["--llm", given.llm, "--questions", str(given.questions)] if name == "rivals" else []
        command = [sys.executable, "-m", f"benchmarks.{name}", "--data", given.data, *llm]
        subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
