"""Run the notebooks against a server, and save their outputs and the LLM's replies.

A prompt that this model has a recorded reply to is not sent again.
"""

import argparse
import os
import shutil
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent


def execute(notebook: nbformat.NotebookNode, **variables: str) -> nbformat.NotebookNode:
    client = NotebookClient(notebook, record_timing=False, resources={"metadata": {"path": FOLDER}})
    return client.execute(env={**os.environ, **variables})


def warnings_in(notebook: nbformat.NotebookNode) -> list[str]:
    """A failed LLM call shows here too, since the Pipeline logs it and carries on."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return [output.text for output in outputs if output.get("name") == "stderr"]


def save(path: Path, url: str, model: str) -> None:
    """Replies are recorded as they come, so a run that fails need not be paid for twice."""
    with tempfile.TemporaryDirectory() as used:
        notebook = execute(nbformat.read(path, 4), LLM_URL=url, LLM_MODEL=model, LLM_RECORD_TO=used)
        if warnings := warnings_in(notebook):
            raise SystemExit(f"{path.name} was not saved, because it warned:\n{warnings[0]}")
        for recording in Path(used).iterdir():  # this drops the replies that it no longer needs
            shutil.copy(recording, FOLDER / "replies")
    nbformat.write(notebook, path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llm", required=True, help="an OpenAI-protocol server's URL")
    parser.add_argument("--model", required=True, help="the model's name, which the pages show")
    options = parser.parse_args()
    for path in sorted(FOLDER.glob("*.ipynb")):
        save(path, options.llm, options.model)
        print(f"Saved {path.name}")


if __name__ == "__main__":
    main()
