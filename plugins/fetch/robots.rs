//! The rules of a robots.txt, as in RFC 9309.

use percent_encoding::percent_decode_str;

use crate::PRODUCT;

/// Whether this plugin may fetch `path`, which includes its query.
pub fn allows(robots_txt: &str, path: &str) -> bool {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    let path = decode(path);
    let rules = rules_for(PRODUCT, robots_txt).or_else(|| rules_for("*", robots_txt));
    let matching =
        rules.into_iter().flatten().filter(|(pattern, _)| matches(&decode(pattern), &path));
    // The longest pattern decides, and of two as long, the one that allows.
    let decisive = matching.max_by_key(|&(pattern, allow)| (pattern.len(), allow));
    path == "/robots.txt" || decisive.is_none_or(|(_, allow)| allow)
}

/// Each pattern addressed to `agent` and whether it allows; `None` if no group names that agent.
fn rules_for<'a>(agent: &str, robots_txt: &'a str) -> Option<Vec<(&'a str, bool)>> {
    let mut rules = None;
    let (mut addressed, mut in_heading) = (false, false);
    for line in robots_txt.trim_start_matches('\u{feff}').split(['\r', '\n']) {
        let Some((key, value)) = line.split('#').next().and_then(|line| line.split_once(':'))
        else {
            continue;
        };
        let (key, value) = (key.trim().to_ascii_lowercase(), value.trim());
        if key == "user-agent" {
            addressed = (addressed && in_heading) || value.eq_ignore_ascii_case(agent);
            in_heading = true;
        } else if key == "allow" || key == "disallow" {
            in_heading = false;
        } else {
            continue;
        }
        if addressed {
            let rules = rules.get_or_insert_with(Vec::new);
            if !in_heading && !value.is_empty() {
                rules.push((value, key == "allow"));
            }
        }
    }
    rules
}

/// A pattern matches a path's beginning. `*` stands for anything, and a final `$` for the end.
fn matches(pattern: &str, path: &str) -> bool {
    let whole = pattern.strip_suffix('$').map_or_else(|| format!("{pattern}*"), String::from);
    let mut pieces = whole.split('*');
    let Some(rest) = pieces.next().and_then(|first| path.strip_prefix(first)) else {
        return false;
    };
    let Some(last) = pieces.next_back() else {
        return rest.is_empty();
    };
    let rest = pieces.try_fold(rest, |rest, piece| Some(rest.split_once(piece)?.1));
    rest.is_some_and(|rest| rest.ends_with(last))
}

#[cfg(test)]
mod tests {
    use super::allows;

    #[test]
    fn the_longest_matching_rule_decides() {
        let rules = "\u{feff}User-agent: *\r\nDisallow: /a # why\r\nAllow: /a/open\r\n\
                     Disallow: /*.pdf$\r\nDisallow: /*?*id=\r\nDisallow: /café\r\nDisallow: /x$";
        for path in ["/", "/a/open/1", "/b.pdf.html", "/b?page=1", "/xy"] {
            assert!(allows(rules, path), "{path}");
        }
        for path in ["/a", "/about", "/b/c.pdf", "/b?page=1&id=2", "/caf%C3%A9", "/x"] {
            assert!(!allows(rules, path), "{path}");
        }
    }

    #[test]
    fn a_group_that_names_this_plugin_replaces_the_general_one() {
        let general = "User-agent: *\nDisallow: /\n";
        let own = "User-agent: Toolcell-Fetch\nUser-agent: other\nDisallow:\n";
        assert!(!allows(general, "/page"));
        assert!(allows(&format!("{general}{own}"), "/page"));
        assert!(allows(&format!("{own}{general}"), "/page"));
    }

    #[test]
    fn rules_for_others_do_not_apply() {
        assert!(allows("User-agent: other\nDisallow: /", "/page"));
        assert!(allows("", "/page"));
    }
}
