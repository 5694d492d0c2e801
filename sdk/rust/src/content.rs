//! Making content, and the results that hold it.

use serde::Serialize;

use crate::bindings::types::{Media, ResourceContents, ResourceInfo};
use crate::{Content, ContentBody, ResourceBody, Result, ToolResult};

impl Content {
    /// Plain text.
    pub fn text(text: impl Into<String>) -> Self {
        ContentBody::Text(text.into()).into()
    }

    /// A picture: the bytes of its file, and a type such as `image/png`.
    pub fn image(data: impl Into<Vec<u8>>, mime_type: &str) -> Self {
        ContentBody::Image(media(data.into(), mime_type)).into()
    }

    /// A sound: the bytes of its file, and a type such as `audio/wav`.
    pub fn audio(data: impl Into<Vec<u8>>, mime_type: &str) -> Self {
        ContentBody::Audio(media(data.into(), mime_type)).into()
    }

    /// A resource sent whole, as text or as bytes.
    pub fn resource(uri: &str, mime_type: &str, body: impl Into<ResourceBody>) -> Self {
        let contents = ResourceContents {
            uri: uri.into(),
            mime_type: Some(mime_type.into()),
            body: body.into(),
        };
        ContentBody::Embedded(contents).into()
    }

    /// A resource that the client may read if it wants to.
    pub fn link(uri: &str, name: &str) -> Self {
        let info = ResourceInfo {
            uri: uri.into(),
            name: name.into(),
            description: None,
            mime_type: None,
            extra: None,
        };
        ContentBody::Link(info).into()
    }
}

fn media(data: Vec<u8>, mime_type: &str) -> Media {
    let mime_type = mime_type.into();
    Media { data, mime_type }
}

impl From<ContentBody> for Content {
    fn from(body: ContentBody) -> Self {
        Self { body, extra: None }
    }
}

impl ToolResult {
    /// A value as JSON text, and as structured content too if it is an object. One that
    /// serializes to a string is plain text.
    pub fn json(value: &impl Serialize) -> Result<Self> {
        Self::from_json_text(serde_json::to_string(value)?)
    }

    fn from_json_text(json: String) -> Result<Self> {
        Ok(match json.as_bytes().first() {
            Some(b'"') => serde_json::from_str::<String>(&json)?.into(),
            Some(b'{') => Self { structured: Some(json.clone()), ..json.into() },
            _ => json.into(),
        })
    }
}

impl From<Vec<Content>> for ToolResult {
    fn from(content: Vec<Content>) -> Self {
        Self { content, structured: None, is_error: false, meta: None }
    }
}

impl From<Content> for ToolResult {
    fn from(content: Content) -> Self {
        vec![content].into()
    }
}

impl From<()> for ToolResult {
    fn from((): ()) -> Self {
        Vec::new().into()
    }
}

impl From<Vec<u8>> for ResourceBody {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Blob(bytes)
    }
}

impl From<&[u8]> for ResourceBody {
    fn from(bytes: &[u8]) -> Self {
        Self::Blob(bytes.into())
    }
}

/// Lets a `String` or a `&str` stand for each of these types.
macro_rules! from_text {
    ($($target:ty: $make:expr;)*) => {$(
        impl From<String> for $target {
            fn from(text: String) -> Self {
                $make(text).into()
            }
        }

        impl From<&str> for $target {
            fn from(text: &str) -> Self {
                text.to_owned().into()
            }
        }
    )*};
}

from_text! {
    Content: Content::text;
    ToolResult: Content::text;
    ResourceBody: ResourceBody::Text;
    crate::prompts::Conversation: crate::Message::user;
}
