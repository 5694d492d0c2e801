//! Getting a page: redirects, robots.txt and statuses.

use toolcell_sdk::Result;
use toolcell_sdk::http::Response;
use url::{Position, Url};

use crate::robots;

const MAX_REDIRECTS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Robots {
    Obey,
    Ignore,
}

/// Sends one request.
type Get<'a> = &'a dyn Fn(&Url) -> Result<Response>;

/// The page's final URL and its successful response.
pub fn page(url: Url, robots: Robots, get: Get) -> Result<(Url, Response)> {
    let (url, response) = follow_redirects(url, &|url| {
        if robots == Robots::Obey {
            check_robots(url, get)?;
        }
        get(url)
    })?;
    match response.status {
        200..300 => Ok((url, response)),
        status => {
            Err(format!("Cannot fetch {url}: the server answered with status {status}").into())
        }
    }
}

/// The host follows none itself, so that it can judge each hop against the grants.
fn follow_redirects(mut url: Url, get: Get) -> Result<(Url, Response)> {
    for _ in 0..=MAX_REDIRECTS {
        if !matches!(url.scheme(), "http" | "https") {
            return Err(format!("Cannot fetch {url}: only http:// and https:// URLs work").into());
        }
        if !url.username().is_empty() || url.password().is_some() {
            return Err(
                "Cannot fetch a URL that holds a user name or password: leave them out".into()
            );
        }
        let response = get(&url)?;
        let (301..=303 | 307 | 308, Some(location)) =
            (response.status, response.header("location"))
        else {
            return Ok((url, response));
        };
        url = url.join(location).map_err(|error| {
            format!("{url} redirects to {location:?}, which is not a URL: {error}")
        })?;
    }
    Err(format!("Gave up at {url} after {MAX_REDIRECTS} redirects").into())
}

fn check_robots(url: &Url, get: Get) -> Result<()> {
    let (_, rules) = follow_redirects(url.join("/robots.txt")?, get)
        .map_err(|error| format!("Cannot fetch {url}: {}", error.message()))?;
    let path = &url[Position::BeforePath..Position::AfterQuery];
    let reason = match rules.status {
        200..300 if !robots::allows(&String::from_utf8_lossy(&rules.body), path) => {
            "forbids it".into()
        }
        status @ (401 | 403 | 500..) => format!("cannot be read (status {status})"),
        _ => return Ok(()),
    };
    Err(format!("Did not fetch {url}: the site's robots.txt {reason}. The user can still get the page with the fetch prompt").into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::response;

    fn visit(url: &str, robots: Robots) -> Result<String, String> {
        let get = |url: &Url| {
            let redirect = |location| response(302, &[("location", location)], "");
            Ok(match (url.host_str().unwrap(), url.path()) {
                ("strict.test", "/robots.txt") => response(200, &[], "User-agent: *\nDisallow: /"),
                ("broken.test", "/robots.txt") => response(503, &[], ""),
                (_, "/old/page") => redirect("../page?from=old"),
                (_, "/away") => redirect("https://strict.test/page"),
                (_, "/local") => redirect("file:///notes.txt"),
                (_, "/loop") => redirect("/loop"),
                (_, "/page") => response(200, &[], "found"),
                _ => response(404, &[], ""),
            })
        };
        match page(url.parse().unwrap(), robots, &get) {
            Ok((url, _)) => Ok(url.into()),
            Err(error) => Err(error.message().into()),
        }
    }

    #[test]
    fn follows_a_relative_redirect() {
        let reached = visit("https://open.test/old/page", Robots::Obey);
        assert_eq!(reached.unwrap(), "https://open.test/page?from=old");
    }

    #[test]
    fn each_failure_names_its_cause() {
        for (url, cause) in [
            ("https://open.test/missing", "status 404"),
            ("https://open.test/loop", "after 10 redirects"),
            ("https://open.test/local", "only http"),
            ("https://open.test/away", "robots.txt forbids it"),
            ("https://broken.test/page", "status 503"),
            ("https://me:secret@open.test/page", "user name or password"),
        ] {
            let error = visit(url, Robots::Obey).unwrap_err();
            assert!(error.contains(cause), "{url}: {error}");
        }
    }

    #[test]
    fn robots_txt_can_be_ignored() {
        assert!(visit("https://strict.test/page", Robots::Ignore).is_ok());
    }
}
