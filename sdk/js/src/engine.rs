//! The one QuickJS context of an instance, and calls into its kernel.

use rquickjs::function::IntoArgs;
use rquickjs::{
    CatchResultExt, CaughtError, Context, Ctx, FromJs, Function, Object, Persistent, Runtime,
};

use crate::modules::{self, Modules};

/// How much of the stack in linear memory scripts may use before they get a `RangeError`. That
/// must happen before the host's stack of 1.5 MiB runs out, which is a trap. A script's call takes
/// about 260 bytes of the one and 550 of the other.
pub const STACK_LIMIT: usize = 600 * 1024;

struct Engine {
    /// The exports of `lib/kernel/main.js`.
    kernel: Persistent<Object<'static>>,
    context: Context,
}

thread_local! {
    static ENGINE: Engine = Engine::start().expect("the engine starts");
}

impl Engine {
    fn start() -> rquickjs::Result<Self> {
        let runtime = Runtime::new()?;
        runtime.set_max_stack_size(STACK_LIMIT);
        runtime.set_loader(Modules, Modules);
        let context = Context::full(&runtime)?;
        let kernel = context.with(|ctx| {
            let module = modules::builtin::declare(&ctx, "toolcell:/kernel/main.js")?;
            rquickjs::Result::Ok(Persistent::save(&ctx, module.eval()?.0.namespace()?))
        })?;
        runtime.set_host_promise_rejection_tracker(Some(Box::new(
            |ctx, promise, reason, handled| {
                // This fails only when the stack is used up, and then only a log line is lost.
                let _ = call_within::<_, ()>(&ctx, "trackRejection", (promise, reason, handled))
                    .catch(&ctx);
            },
        )));
        Ok(Self { kernel, context })
    }
}

/// Calls a function of the kernel from outside the engine. The kernel throws its errors as text.
pub fn call<A, R>(name: &str, arguments: A) -> Result<R, String>
where
    A: for<'js> IntoArgs<'js>,
    R: for<'js> FromJs<'js>,
{
    ENGINE.with(|engine| {
        engine.context.with(|ctx| {
            call_within(&ctx, name, arguments).catch(&ctx).map_err(|error| match &error {
                CaughtError::Value(text) => text.get().unwrap_or_else(|_| error.to_string()),
                _ => error.to_string(),
            })
        })
    })
}

/// Calls a function of the kernel from code that the engine is running.
pub fn call_within<'js, A: IntoArgs<'js>, R: FromJs<'js>>(
    ctx: &Ctx<'js>,
    name: &str,
    arguments: A,
) -> rquickjs::Result<R> {
    let kernel = ENGINE.with(|engine| engine.kernel.clone()).restore(ctx)?;
    kernel.get::<_, Function>(name)?.call(arguments)
}
