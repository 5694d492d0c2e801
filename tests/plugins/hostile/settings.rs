//! Everything that a plugin can learn of its settings, and `wasi:logging`.

use toolcell_sdk::tool;

use self::wasi::config::store;
use self::wasi::logging::logging::{self, Level};

wit_bindgen::generate!({
    generate_all,
    inline: "
        package test:hostile;

        world settings {
            import wasi:config/store@0.2.0-rc.1;
            import wasi:logging/logging@0.1.0-draft;
        }

        package wasi:config@0.2.0-rc.1 {
            interface store {
                variant error { upstream(string), io(string) }
                get: func(key: string) -> result<option<string>, error>;
                get-all: func() -> result<list<tuple<string, string>>, error>;
            }
        }

        package wasi:logging@0.1.0-draft {
            interface logging {
                enum level { trace, debug, info, warn, error, critical }
                log: func(level: level, context: string, message: string);
            }
        }
    ",
});

/// Gives every variable, as the environment and as `wasi:config` have them.
#[tool]
fn all_settings() -> [Vec<(String, String)>; 2] {
    [std::env::vars().collect(), store::get_all().expect("the list can be read")]
}

/// Reads one key of `wasi:config`.
#[tool]
fn setting(key: &str) -> String {
    format!("{:?}", store::get(key).expect("a key can be read"))
}

/// Logs through `wasi:logging`, this many times.
#[tool]
fn wasi_log(text: &str, times: u32) {
    (0..times).for_each(|_| logging::log(Level::Warn, "part", text));
}
