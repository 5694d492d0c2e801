//! The requests to make, and what their answers must hold.

pub const INITIALIZE: &str = concat!(
    r#"{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","#,
    r#""capabilities":{"elicitation":{}},"clientInfo":{"name":"load","version":"1"}}}"#,
    "\n"
);
pub const INITIALIZED: &str = "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n";

/// What every request of revision 2026-07-28 carries in place of a handshake.
pub const MODERN_META: &str = concat!(
    r#""_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","#,
    r#""io.modelcontextprotocol/clientCapabilities":{"elicitation":{"form":{}}},"#,
    r#""io.modelcontextprotocol/clientInfo":{"name":"load","version":"1"}},"#
);

/// A way to a server.
pub trait Link: Sized {
    fn send(&mut self, message: &str, case: Option<&Case>);

    /// Replaces `message` with the server's next one.
    fn receive(&mut self, message: &mut Vec<u8>);

    fn is_modern(&self) -> bool {
        false
    }

    /// Waits for news on any of several links, and says which of them now have a message.
    fn ready(_links: &mut [Self]) -> Vec<usize> {
        unreachable!("this transport has one link")
    }

    /// Makes a request that is not timed.
    fn ask(&mut self, request: &str) {
        self.send(request, None);
        let mut message = Vec::new();
        loop {
            self.receive(&mut message);
            let message = String::from_utf8_lossy(&message);
            if id_of(&message).is_some() {
                return assert!(message.contains(r#""result":"#), "refused: {message:.300}");
            }
        }
    }
}

/// One line of a file of cases, whose fields are separated by tabs.
pub struct Case {
    pub method: String,
    /// Of the tool, prompt or resource.
    pub name: String,
    /// The members of `params`, without braces.
    params: String,
    /// What the result must contain.
    expected: String,
    /// The user's answer to a question, if the tool asks one.
    answer: String,
}

pub fn read(path: &str) -> Vec<Case> {
    let case = |line: &str| {
        let fields: Vec<_> = line.split('\t').map(str::to_owned).collect();
        let [method, name, params, expected, answer] = fields.try_into().expect("five fields");
        Case { method, name, params, expected, answer }
    };
    std::fs::read_to_string(path).expect("the cases").lines().map(case).collect()
}

impl Case {
    pub fn request(&self, id: impl std::fmt::Display, modern: bool, more: &str) -> String {
        let Self { method, params, .. } = self;
        let meta = if modern { MODERN_META } else { "" };
        format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":{id},\"method\":\"{method}\",\"params\":{{{meta}{more}{params}}}}}\n"
        )
    }

    /// What to send if `message` is a question, in either era.
    pub fn reply(&self, id: &str, message: &str) -> Option<String> {
        let answer = &self.answer;
        if answer.is_empty() || !message.contains(r#""elicitation/create""#) {
            return None;
        }
        let Some((_, state)) = message.split_once(r#""requestState":""#) else {
            return Some(format!("{{\"jsonrpc\":\"2.0\",\"id\":{id},\"result\":{answer}}}\n"));
        };
        let state = state.split('"').next()?;
        let more = format!(r#""requestState":"{state}","inputResponses":{{"reply":{answer}}},"#);
        Some(self.request(id, true, &more))
    }

    pub fn check(&self, message: &str) {
        let right = message.contains(r#""result":"#)
            && !message.contains(r#""isError":true"#)
            && message.contains(&self.expected);
        assert!(right, "wrong answer: expected {:.100} in {:.400}", self.expected, message.trim());
    }
}

/// The id as it is written. No workload has a member of this name.
pub fn id_of(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once(r#""id":"#)?;
    rest.split([',', '}']).next().map(str::trim)
}
