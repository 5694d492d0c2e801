"""The module that componentize-py runs, snapshots, and takes the exports from."""

from toolcell_runtime import snapshot

archive = snapshot.prepare()

from toolcell_runtime.exports import Completions, Loader, Prompts, Resources, Tools

snapshot.seal(archive)

__all__ = ["Completions", "Loader", "Prompts", "Resources", "Tools"]
