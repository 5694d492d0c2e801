//! The `resources` export.

use crate::bindings::Plugin;
use crate::bindings::resources::{self, Outcome};
use crate::bindings::types::{self, ResourceContents, ResourceInfo};
use crate::blanks::Blank;
use crate::registry::{About, in_source_order};
use crate::template::{self, Part};
use crate::{Context, Error, Filled, ResourceBody, Result};

/// What `#[resource]` registers.
pub struct Resource {
    pub about: About,
    pub uri: &'static str,
    pub parts: &'static [Part],
    pub mime_type: Option<&'static str>,
    pub blanks: &'static [Blank],
    pub read: fn(&Filled, &Context) -> Result<ResourceBody>,
}

inventory::collect!(Resource);

impl Resource {
    pub(crate) fn listed_as(uri: &str) -> Option<&'static Self> {
        inventory::iter::<Self>().find(|resource| resource.uri == uri)
    }

    /// The templates, or else the resources with a fixed URI.
    fn all(templates: bool) -> impl Iterator<Item = &'static Self> {
        let resources = in_source_order(|resource: &Self| &resource.about).into_iter();
        resources.filter(move |resource| resource.blanks.is_empty() != templates)
    }

    fn definition(&self) -> ResourceInfo {
        ResourceInfo {
            uri: self.uri.into(),
            name: self.about.name.into(),
            description: self.about.description(),
            mime_type: self.mime_type.map(String::from),
            extra: self.about.extra(),
        }
    }
}

impl resources::Guest for Plugin {
    fn list_resources() -> Result<Vec<ResourceInfo>, String> {
        Ok(Resource::all(false).map(Resource::definition).collect())
    }

    fn list_templates() -> Result<Vec<ResourceInfo>, String> {
        Ok(Resource::all(true).map(Resource::definition).collect())
    }

    fn read_resource(uri: String, context: types::Context) -> Result<Outcome, types::Error> {
        // A fixed URI wins over any template that it also fits.
        let (resource, filled) = Resource::all(false)
            .chain(Resource::all(true))
            .find_map(|resource| Some((resource, template::fit(resource.parts, &uri)?)))
            .ok_or(Error::NotFound)?;
        let context = Context::from(context);
        let body = (resource.read)(&filled, &context);
        Ok(match context.open_questions() {
            Some(questions) => Outcome::NeedsInput(questions),
            None => Outcome::Done(vec![ResourceContents {
                uri,
                mime_type: resource.mime_type.map(String::from),
                body: body?,
            }]),
        })
    }
}
