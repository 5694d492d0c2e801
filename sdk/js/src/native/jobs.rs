//! The engine's queue of promise jobs.

use rquickjs::{Ctx, Error, Result, qjs};

use crate::engine::STACK_LIMIT;

/// How many jobs run between two looks at whether the call was cancelled.
const BATCH: usize = 256;

/// Runs a batch of jobs, and tells whether there may be more. A job's exception is thrown on.
pub fn run(ctx: Ctx) -> Result<bool> {
    for _ in 0..BATCH {
        if !run_one(&ctx)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Empties the queue without running any script.
///
/// QuickJS has no call for that. But with no stack to use, each job fails before its first instruction.
pub fn discard(ctx: Ctx) {
    // SAFETY: the context is alive, and so is its runtime.
    let limit_stack = |size: usize| unsafe {
        qjs::JS_SetMaxStackSize(qjs::JS_GetRuntime(ctx.as_raw().as_ptr()), size as _)
    };
    limit_stack(1);
    while !matches!(run_one(&ctx), Ok(false)) {
        ctx.catch();
    }
    limit_stack(STACK_LIMIT);
}

fn run_one(ctx: &Ctx) -> Result<bool> {
    let mut context = ctx.as_raw().as_ptr();
    // SAFETY: the context is alive, and it is the only one that a job can belong to.
    match unsafe { qjs::JS_ExecutePendingJob(qjs::JS_GetRuntime(context), &mut context) } {
        ..0 => Err(Error::Exception),
        ran => Ok(ran > 0),
    }
}
