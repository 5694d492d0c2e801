//! Results as JSON, in the form that a client's revision of MCP understands.

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use rmcp::model::ProtocolVersion;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use super::session::is_modern;
use crate::catalog::Outcome;
use crate::plugin::{Reply, ToolResult, text_block};
use crate::sandbox::bindings::types::{
    Content, ContentBody, Error, Media, ResourceBody, ResourceContents,
};
use crate::sandbox::{FailureKind, Usage};

pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";

#[derive(Serialize)]
pub struct ServerInfo {
    pub name: &'static str,
    pub version: &'static str,
}

pub const TOOLCELL: ServerInfo =
    ServerInfo { name: "toolcell", version: env!("CARGO_PKG_VERSION") };

/// The result of `tools/call`.
pub struct CallResult {
    pub result: ToolResult,
    pub usage: Option<Usage>,
    failure: Option<FailureKind>,
    denials: Vec<String>,
    version: ProtocolVersion,
}

impl CallResult {
    /// As the latest revision with `initialize` has it: every kind of content, and no extra field.
    pub fn plain(outcome: Outcome) -> Self {
        Self::new(outcome, ProtocolVersion::LATEST_WITH_INITIALIZE)
    }

    pub(super) fn new(
        Outcome { reply, usage, denials }: Outcome,
        version: ProtocolVersion,
    ) -> Self {
        let failed = |text| ToolResult {
            content: vec![text_block(text)],
            is_error: true,
            ..ToolResult::default()
        };
        let failure = reply.as_ref().err().map(|failure| failure.kind);
        let mut result = match reply {
            Ok(Reply::Tool(result)) => result,
            Ok(Reply::Refused(Error::Invalid(text) | Error::Failed(text))) => failed(text),
            Ok(_) => failed("The plugin has a question that this client cannot answer.".into()),
            Err(failure) => failed(failure.message),
        };
        if result.is_error && !denials.is_empty() {
            match result.content.first_mut().map(|block| &mut block.body) {
                Some(ContentBody::Text(text)) => *text += &format!("\n{}", denied(&denials)),
                _ => result.content.push(text_block(denied(&denials))),
            }
        }
        let has_text =
            result.content.iter().any(|block| matches!(block.body, ContentBody::Text(_)));
        if let Some(json) = result
            .structured
            .as_ref()
            .filter(|_| !has_text && version < ProtocolVersion::V_2025_06_18)
        {
            result.content.push(text_block(json.get().to_owned()));
        }
        Self { result, usage, failure, denials, version }
    }

    /// About how long its JSON is, so that a large one is not copied while its buffer grows.
    pub(super) fn length(&self) -> usize {
        let blocks = self.result.content.iter().map(|block| match &block.body {
            ContentBody::Text(text) => text.len() + text.len() / 4,
            _ => 0,
        });
        256 + blocks.sum::<usize>()
            + self.result.structured.as_ref().map_or(0, |json| json.get().len())
    }
}

pub(super) fn denied(denials: &[String]) -> String {
    format!(
        "The sandbox denied {}. Only the operator can change what a plugin is granted.",
        denials.join("; and ")
    )
}

impl Serialize for CallResult {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Meta<'a> {
            #[serde(flatten)]
            own: &'a Map<String, Value>,
            #[serde(rename = "toolcell/error", skip_serializing_if = "Option::is_none")]
            failure: Option<&'a str>,
            #[serde(rename = "toolcell/usage", skip_serializing_if = "Option::is_none")]
            usage: Option<Usage>,
            #[serde(rename = "toolcell/denied", skip_serializing_if = "<[_]>::is_empty")]
            denials: &'a [String],
            #[serde(
                rename = "io.modelcontextprotocol/serverInfo",
                skip_serializing_if = "Option::is_none"
            )]
            server: Option<ServerInfo>,
        }
        let Self { result, usage, failure, denials, version } = self;
        let mut object = out.serialize_map(None)?;
        if is_modern(version) {
            object.serialize_entry("resultType", "complete")?;
        }
        object.serialize_entry("content", &Blocks(&result.content, version))?;
        if let Some(structured) = &result.structured {
            object.serialize_entry("structuredContent", structured)?;
        }
        object.serialize_entry("isError", &result.is_error)?;
        let server = is_modern(version).then_some(TOOLCELL);
        let meta = Meta {
            own: &result.meta,
            failure: failure.map(FailureKind::name),
            usage: *usage,
            denials,
            server,
        };
        object.serialize_entry("_meta", &meta)?;
        object.end()
    }
}

struct Blocks<'a>(&'a [Content], &'a ProtocolVersion);

impl Serialize for Blocks<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(self.0.iter().map(|content| Block(content, self.1)))
    }
}

pub(super) struct Block<'a>(pub &'a Content, pub &'a ProtocolVersion);

impl Serialize for Block<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self(Content { body, extra }, version) = *self;
        let mut fields = object(extra);
        let mut block = out.serialize_map(None)?;
        match body {
            ContentBody::Text(text) => {
                block.serialize_entry("type", "text")?;
                block.serialize_entry("text", text)?;
            }
            ContentBody::Audio(Media { data, mime_type })
                if *version < ProtocolVersion::V_2025_03_26 =>
            {
                block.serialize_entry("type", "resource")?;
                block.serialize_entry("resource", &json!({ "uri": "toolcell:audio", "mimeType": mime_type, "blob": Base64(data) }))?;
            }
            ContentBody::Image(media) | ContentBody::Audio(media) => {
                block.serialize_entry(
                    "type",
                    if matches!(body, ContentBody::Image(_)) { "image" } else { "audio" },
                )?;
                block.serialize_entry("data", &Base64(&media.data))?;
                block.serialize_entry("mimeType", &media.mime_type)?;
            }
            ContentBody::Link(link) if *version < ProtocolVersion::V_2025_06_18 => {
                let about = link
                    .description
                    .as_ref()
                    .map(|description| format!("\n{description}"))
                    .unwrap_or_default();
                block.serialize_entry("type", "text")?;
                block.serialize_entry("text", &format!("{}: {}{about}", link.name, link.uri))?;
            }
            ContentBody::Link(link) => {
                block.serialize_entry("type", "resource_link")?;
                fields.extend(object(&link.extra));
                let own = [
                    ("uri", Some(&link.uri)),
                    ("name", Some(&link.name)),
                    ("description", link.description.as_ref()),
                    ("mimeType", link.mime_type.as_ref()),
                ];
                fields.extend(
                    own.into_iter()
                        .filter_map(|(key, value)| Some((key.to_owned(), value?.as_str().into()))),
                );
            }
            ContentBody::Embedded(contents) => {
                block.serialize_entry("type", "resource")?;
                block.serialize_entry("resource", &Contents(contents))?;
            }
        }
        fields.iter().try_for_each(|(key, value)| block.serialize_entry(key, value))?;
        block.end()
    }
}

fn object(extra: &Option<String>) -> Map<String, Value> {
    extra
        .as_ref()
        .map(|json| serde_json::from_str(json).expect("it was vetted"))
        .unwrap_or_default()
}

pub(super) struct Contents<'a>(pub &'a ResourceContents);

impl Serialize for Contents<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut contents = out.serialize_map(None)?;
        contents.serialize_entry("uri", &self.0.uri)?;
        if let Some(mime_type) = &self.0.mime_type {
            contents.serialize_entry("mimeType", mime_type)?;
        }
        match &self.0.body {
            ResourceBody::Text(text) => contents.serialize_entry("text", text)?,
            ResourceBody::Blob(bytes) => contents.serialize_entry("blob", &Base64(bytes))?,
        }
        contents.end()
    }
}

struct Base64<'a>(&'a [u8]);

impl Serialize for Base64<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&Base64Display::new(self.0, &BASE64_STANDARD))
    }
}
