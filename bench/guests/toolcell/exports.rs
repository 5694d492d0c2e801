//! Small tools of the exports kind.

wit_bindgen::generate!({
    inline: "
        package bench:tools;
        world tools {
            export add: func(a: s64, b: s64) -> s64;
            export echo: func(text: string) -> string;
        }
    "
});

struct Tools;

export!(Tools);

impl Guest for Tools {
    fn add(a: i64, b: i64) -> i64 {
        a.wrapping_add(b)
    }

    fn echo(text: String) -> String {
        text
    }
}
