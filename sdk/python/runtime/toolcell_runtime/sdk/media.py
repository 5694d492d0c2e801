"""`Image`, `Audio` and `File`: bytes or a path that a tool returns as content."""

import base64
import mimetypes
import os
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

from mcp import types


class Media:
    _kind: ClassVar[str]
    _default_type: ClassVar[str]
    # Where the SDKs differ from the `mimetypes` module.
    _types_by_ending: ClassVar[dict[str, str]] = {".wav": "audio/wav", ".flac": "audio/flac"}

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        data: bytes | None = None,
        format: str | None = None,
        name: str | None = None,
        annotations: Any = None,
    ) -> None:
        if path is None and data is None:
            raise ValueError("Either path or data must be provided")
        if path is not None and data is not None:
            raise ValueError("Only one of path or data can be provided")
        self.path = Path(path).expanduser() if path else None
        self.data = data
        self.annotations = annotations
        self._name = name
        self._format = format.lower() if format else None

    @property
    def _mime_type(self) -> str:
        if self._format:
            return f"{self._kind}/{self._format}"
        if self.path is None:
            return self._default_type
        known = self._types_by_ending.get(self.path.suffix.lower())
        return known or mimetypes.guess_type(self.path)[0] or "application/octet-stream"

    def _bytes(self) -> bytes:
        return self.path.read_bytes() if self.path else self.data or b""

    def _base64(self) -> str:
        return base64.b64encode(self._bytes()).decode()

    def to_data_uri(self, mime_type: str | None = None) -> str:
        return f"data:{mime_type or self._mime_type};base64,{self._base64()}"

    def to_content(self, mime_type: str | None = None, annotations: Any = None) -> Any:
        model = types.ImageContent if self._kind == "image" else types.AudioContent
        fields = {"data": self._base64(), "mimeType": mime_type or self._mime_type}
        return model.model_validate(
            {"type": self._kind, "annotations": annotations or self.annotations, **fields}
        )


class Image(Media):
    _kind, _default_type = "image", "image/png"
    to_image_content = Media.to_content


class Audio(Media):
    _kind, _default_type = "audio", "audio/wav"
    to_audio_content = Media.to_content


class File(Media):
    _kind, _default_type = "application", "application/octet-stream"

    @property
    def _mime_type(self) -> str:
        if self._format in ("plain", "text"):
            return "text/plain"
        if self._format in ("txt", "csv", "html", "htm", "md", "markdown"):
            return mimetypes.types_map[f".{self._format}"]
        return super()._mime_type

    def _uri(self) -> str:
        if self.path:
            return self.path.resolve().as_uri()
        name = self._name or "resource"
        ending = "" if Path(name).suffix else f".{self._format or 'octet-stream'}"
        return f"file:///{quote(name + ending)}"

    def to_content(self, mime_type: str | None = None, annotations: Any = None) -> Any:
        mime_type = mime_type or self._mime_type
        resource = {"uri": self._uri(), "mimeType": mime_type}
        if mime_type.startswith("text/"):
            try:
                resource["text"] = self._bytes().decode()
            except UnicodeDecodeError:
                resource["text"] = self._bytes().decode("latin-1")
        else:
            resource["blob"] = self._base64()
        fields = {"resource": resource, "annotations": annotations or self.annotations}
        return types.EmbeddedResource.model_validate({"type": "resource", **fields})

    to_resource_content = to_content
