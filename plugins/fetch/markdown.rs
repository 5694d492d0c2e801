//! From a page of HTML to its main content in Markdown.

use htmd::element_handler::{Context, ContextKind, HandlerResult, Handlers};
use htmd::node::Node;
use htmd::options::{NestingDepthLimit, Options};
use htmd::{Element, HtmlToMarkdown};
use toolcell_sdk::Result;
use url::Url;

/// Elements that hold nothing to read, or that are the same on every page of a site.
const SKIPPED: [&str; 7] = ["head", "script", "style", "template", "svg", "iframe", "nav"];

/// The conversion recurses, and a plugin's stack is small. Chrome nests no deeper either.
const MAX_DEPTH: usize = 512;

pub fn from_html(html: &str, url: &Url) -> Result<String> {
    let builder = || HtmlToMarkdown::builder().scripting_enabled(false);
    let tree = builder().build().html_to_tree(html)?;
    let root = tree.root();
    let find =
        |tag| root.find(|node| node.tag_name() == Some(tag) && node.attr("hidden").is_none());
    let base = find("base").and_then(|base| url.join(&base.attr("href")?).ok());
    let base = base.unwrap_or_else(|| url.clone());

    let converter = builder()
        .options(Options {
            ul_bullet_spacing: 1,
            ol_number_spacing: 1,
            pad_table_cells: false,
            bare_pre_as_code_block: true,
            nesting_depth_limit: NestingDepthLimit::Error(MAX_DEPTH),
            ..Options::default()
        })
        .skip_tags(SKIPPED.into())
        .add_handler(vec!["a", "img"], move |handlers: &dyn Handlers, element: &Element| {
            link(handlers, element, &base)
        })
        .build();
    let convert = |node: &Node| {
        converter.convert(node).map_err(|error| {
            format!("Cannot convert {url} ({error}): fetch it with raw set to true")
        })
    };
    let mut markdown = find("main").as_ref().map(convert).transpose()?.unwrap_or_default();
    if markdown.trim().is_empty() {
        markdown = convert(&root)?;
    }
    if markdown.trim().is_empty() {
        return Ok(
            "[This page has no text without JavaScript. Set raw to true for its HTML.]".into()
        );
    }
    let title = find("head").and_then(|head| head.find(|node| node.tag_name() == Some("title")));
    Ok(match title.as_ref().map(convert).transpose()? {
        Some(title) if !title.trim().is_empty() && !markdown.starts_with("# ") => {
            format!("# {}\n\n{markdown}", title.trim())
        }
        _ => markdown,
    })
}

/// A link or picture with an absolute URL, which the model can fetch as it stands.
fn link(handlers: &dyn Handlers, element: &Element, base: &Url) -> Option<HandlerResult> {
    let (mark, target, text) = if element.tag == "img" {
        let alt = element.node.attr("alt").map(|alt| alt.replace('[', "\\[").replace(']', "\\]"));
        ("!", element.node.attr("src"), alt.unwrap_or_default())
    } else {
        let inline = Context { kind: ContextKind::Inline, ..element.context };
        ("", element.node.attr("href"), handlers.walk_children_content(element.node, inline))
    };
    // Inline data and scripts are long, and lead nowhere.
    let target = target.and_then(|target| base.join(&target).ok());
    let target = target.filter(|target| !matches!(target.scheme(), "data" | "javascript"));
    let label = Vec::from_iter(text.split_whitespace()).join(" ");
    let Some(target) = target.filter(|_| !element.context.literal && !label.is_empty()) else {
        return Some(text.into());
    };
    let target = target.as_str().replace('(', "%28").replace(')', "%29");
    let space = |present: bool| if present { " " } else { "" };
    let (before, after) = (space(text.starts_with(' ')), space(text.ends_with(' ')));
    Some(format!("{before}{mark}[{label}]({target}){after}").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn convert(html: &str) -> Result<String> {
        from_html(html, &"https://site.test/docs/page".parse().unwrap())
    }

    #[test]
    fn keeps_the_title_and_the_main_content() {
        let html = "<title>Th&eacute;</title><style>p {}</style><header>Log in</header>\
                    <main><nav>Home</nav><h2>Brew</h2><ul><li>Boil<li><b>Wait</b></ul>\
                    <script>track()</script></main><footer>Legal</footer>";
        assert_eq!(convert(html).unwrap(), "# Thé\n\n## Brew\n\n* Boil\n* **Wait**");
    }

    #[test]
    fn links_are_made_absolute() {
        let html = "<p><a href='../a_(b)'>one </a>and <img src=c.png alt=two> \
                    <img src='data:image/png;base64,AAAA' alt=three></p>";
        assert_eq!(
            convert(html).unwrap(),
            "[one](https://site.test/a_%28b%29) and ![two](https://site.test/docs/c.png) three"
        );
        let based = convert("<base href=/v2/><a href=next>on</a>").unwrap();
        assert_eq!(based, "[on](https://site.test/v2/next)");
    }

    #[test]
    fn a_page_that_cannot_be_converted_points_to_raw() {
        assert!(convert("<main></main><script>draw()</script>").unwrap().contains("raw"));
        assert!(convert(&"<div>".repeat(MAX_DEPTH + 1)).unwrap_err().message().contains("raw"));
    }
}
