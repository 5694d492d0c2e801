"""The module that componentize-py runs, snapshots, and takes the exports from."""

from toolcell_runtime import snapshot

snapshot.prepare()

from toolcell_runtime.exports import Completions, Loader, Prompts, Resources, Tools

snapshot.seal()

__all__ = ["Completions", "Loader", "Prompts", "Resources", "Tools"]
