//! Converts between the kernel's objects, which `lib/native.d.ts` describes, and the WIT types.

use rquickjs::{Ctx, FromJs, Object, Result, Value};

use crate::bindings::exports::toolcell::plugin::tools::{Annotations, Outcome, Tool, ToolResult};
use crate::bindings::toolcell::plugin::types::{
    Content, ContentBody, Media, NeedsInput, Question, ResourceBody, ResourceContents, ResourceInfo,
};
use crate::native::Bytes;

pub fn text_result(text: String, is_error: bool) -> Outcome {
    let content = vec![Content { body: ContentBody::Text(text), extra: None }];
    Outcome::Done(ToolResult { content, structured: None, is_error, meta: None })
}

impl<'js> FromJs<'js> for Tool {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        let tool = Object::from_js(ctx, value)?;
        let hints: Object = tool.get("annotations")?;
        Ok(Self {
            name: tool.get("name")?,
            description: tool.get("description")?,
            input_schema: tool.get("inputSchema")?,
            output_schema: tool.get("outputSchema")?,
            annotations: Annotations {
                read_only: hints.get("readOnlyHint")?,
                destructive: hints.get("destructiveHint")?,
                idempotent: hints.get("idempotentHint")?,
                open_world: hints.get("openWorldHint")?,
                title: hints.get("title")?,
            },
            extra: tool.get("extra")?,
        })
    }
}

impl<'js> FromJs<'js> for Outcome {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        if let Some(text) = value.as_string() {
            return Ok(text_result(text.to_string()?, false));
        }
        let outcome = Object::from_js(ctx, value)?;
        let Some(content) = outcome.get("content")? else {
            let questions: Vec<Object> = outcome.get("questions")?;
            return Ok(Self::NeedsInput(NeedsInput {
                questions: questions.iter().map(question).collect::<Result<_>>()?,
                state: Some(outcome.get::<_, String>("state")?.into_bytes()),
            }));
        };
        Ok(Self::Done(ToolResult {
            content,
            structured: outcome.get("structured")?,
            is_error: outcome.get("isError")?,
            meta: outcome.get("meta")?,
        }))
    }
}

fn question(asked: &Object) -> Result<(String, Question)> {
    let question = match &*asked.get::<_, String>("kind")? {
        "elicit" => Question::Elicit(asked.get("params")?),
        "sample" => Question::Sample(asked.get("params")?),
        _ => Question::Roots,
    };
    Ok((asked.get("key")?, question))
}

impl<'js> FromJs<'js> for Content {
    fn from_js(ctx: &Ctx<'js>, value: Value<'js>) -> Result<Self> {
        if let Some(text) = value.as_string() {
            return Ok(Self { body: ContentBody::Text(text.to_string()?), extra: None });
        }
        let block = Object::from_js(ctx, value)?;
        let data = || block.get("data").map(|Bytes(data)| data);
        let media = || Result::Ok(Media { data: data()?, mime_type: block.get("mimeType")? });
        let body = match &*block.get::<_, String>("type")? {
            "text" => ContentBody::Text(block.get("text")?),
            "image" => ContentBody::Image(media()?),
            "audio" => ContentBody::Audio(media()?),
            "resource_link" => ContentBody::Link(ResourceInfo {
                uri: block.get("uri")?,
                name: block.get("name")?,
                description: block.get("description")?,
                mime_type: block.get("mimeType")?,
                extra: block.get("linkExtra")?,
            }),
            _ => ContentBody::Embedded(ResourceContents {
                uri: block.get("uri")?,
                mime_type: block.get("mimeType")?,
                body: match block.get("text")? {
                    Some(text) => ResourceBody::Text(text),
                    None => ResourceBody::Blob(data()?),
                },
            }),
        };
        Ok(Self { body, extra: block.get("extra")? })
    }
}
