//! What tools, resources and prompts have in common once an attribute has registered them.

/// How a function presents itself.
pub struct About {
    pub name: &'static str,
    pub title: Option<&'static str>,
    pub description: Option<&'static str>,
    /// Its module and line.
    pub position: (&'static str, u32),
}

impl About {
    pub(crate) fn description(&self) -> Option<String> {
        self.description.map(String::from)
    }

    /// The MCP fields that the WIT has no place for.
    pub(crate) fn extra(&self) -> Option<String> {
        let title = serde_json::to_string(self.title?).ok()?;
        Some(format!(r#"{{"title":{title}}}"#))
    }
}

/// Every registered `T` as its author ordered them; the linker's own order is arbitrary.
pub(crate) fn in_source_order<T: inventory::Collect>(about: fn(&T) -> &About) -> Vec<&'static T> {
    // Inserting in place keeps the standard library's sort, several kilobytes, out of every plugin.
    let mut sorted = Vec::new();
    for item in inventory::iter::<T> {
        let index = sorted.partition_point(|other| about(*other).position < about(item).position);
        sorted.insert(index, item);
    }
    sorted
}
