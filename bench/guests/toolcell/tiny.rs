//! Ten tools in as few bytes as may be. The harness makes distinct plugins by overwriting `pxxxx`.

wit_bindgen::generate!({
    inline: "
        package bench:tiny;
        world tiny {
            export pxxxx-add0: func(a: s64, b: s64) -> s64;
            export pxxxx-add1: func(a: s64, b: s64) -> s64;
            export pxxxx-add2: func(a: s64, b: s64) -> s64;
            export pxxxx-add3: func(a: s64, b: s64) -> s64;
            export pxxxx-add4: func(a: s64, b: s64) -> s64;
            export pxxxx-add5: func(a: s64, b: s64) -> s64;
            export pxxxx-add6: func(a: s64, b: s64) -> s64;
            export pxxxx-add7: func(a: s64, b: s64) -> s64;
            export pxxxx-add8: func(a: s64, b: s64) -> s64;
            export pxxxx-add9: func(a: s64, b: s64) -> s64;
        }
    "
});

struct Tiny;

export!(Tiny);

macro_rules! adders {
    ($($name:ident)*) => {
        $(fn $name(a: i64, b: i64) -> i64 {
            a.wrapping_add(b)
        })*
    };
}

impl Guest for Tiny {
    adders! { pxxxx_add0 pxxxx_add1 pxxxx_add2 pxxxx_add3 pxxxx_add4 }
    adders! { pxxxx_add5 pxxxx_add6 pxxxx_add7 pxxxx_add8 pxxxx_add9 }
}
