//! Pages of a list.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use rmcp::ErrorData;
use serde_json::{Value, json};

use crate::catalog::{Caller, Index};

/// Large, because some clients never ask for a second page.
const MOST_ITEMS: usize = 1000;
/// Some clients refuse a longer line.
const MOST_BYTES: usize = 4 << 20;

/// The page of `index` at `cursor`, as the result of a list whose items are under `key`.
///
/// A cursor names a plugin and a place in it, so a reload elsewhere moves no item between pages.
pub fn page(
    index: &Index,
    caller: &Caller,
    cursor: Option<String>,
    key: &str,
) -> Result<Value, ErrorData> {
    let read = |cursor: String| {
        serde_json::from_slice::<(String, usize)>(&BASE64.decode(cursor).ok()?).ok()
    };
    let start = cursor.filter(|cursor| !cursor.is_empty()).map_or(Some(Default::default()), read);
    let (plugin, place) = start
        .ok_or_else(|| ErrorData::invalid_params("Invalid cursor: list again without one", None))?;

    let mut rest = index
        .iter(caller)
        .skip_while(|served| (&served.plugin.name, served.index) < (&plugin, place))
        .peekable();
    let (mut items, mut bytes) = (Vec::new(), 0);
    while let Some(served) = rest.next_if(|_| items.len() < MOST_ITEMS && bytes < MOST_BYTES) {
        bytes += served.definition().json.get().len();
        items.push(Value::from(served.listed()));
    }
    let mut page = Value::from_iter([(key, Value::from(items))]);
    if let Some(next) = rest.next() {
        page["nextCursor"] =
            BASE64.encode(json!([next.plugin.name, next.index]).to_string()).into();
    }
    Ok(page)
}
