//! Gives stack to the kernels whose need the driver can't work out: those that recurse or call
//! through pointers. No other kernel pays for it.

use super::Function;
use crate::base::lock;
use crate::error::{Error, Result};
use crate::exec::allocation::{Allocation, Mode};
use crate::exec::backend::Backing;
use crate::exec::copy;
use crate::exec::queue::Queue;
use kernel_image::Stack;
use kernel_image::contract::abi::{MAX_LOCAL_BYTES, STACK_LIMIT};
use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

/// With no setting a kernel has room for this many levels of recursion, within these bytes. The
/// driver sets that aside for every thread that can run at once, so it can't be generous.
const LEVELS: usize = 256;
const DEFAULT_BYTES: RangeInclusive<usize> = 8 << 10..=64 << 10;

/// The driver keeps some of a thread's local memory for itself.
const MOST_BYTES: usize = MAX_LOCAL_BYTES as usize - 1024;

#[derive(Default)]
pub(crate) struct Stacks(Mutex<State>);

#[derive(Default)]
struct State {
    setting: Option<usize>,
    kernels: Vec<(Arc<Function>, Stack)>,
}

impl Stacks {
    /// For a kernel that has just been loaded.
    pub fn provide(&self, function: &Arc<Function>, queue: &Arc<Queue>) -> Result<()> {
        let Some(stack) = function.variant.and_then(|variant| variant.stack) else { return Ok(()) };
        let mut state = lock(&self.0);
        let default =
            (LEVELS * stack.frame as usize).clamp(*DEFAULT_BYTES.start(), *DEFAULT_BYTES.end());
        let mut bytes = state.setting.unwrap_or(default + stack.fixed as usize);
        // On a crowded GPU a smaller stack may still do.
        while let Err(error) = grant(function, stack, bytes, queue) {
            if !error.is_driver_out_of_memory() || state.setting.is_some() || bytes <= 1024 {
                return Err(error);
            }
            bytes /= 2;
        }
        state.kernels.push((function.clone(), stack));
        Ok(())
    }

    pub fn set(&self, bytes: usize, queue: &Arc<Queue>) -> Result<()> {
        if bytes > MOST_BYTES {
            return Err(Error::Invalid(format!(
                "a stack must be at most {MOST_BYTES} bytes, not {bytes}"
            )));
        }
        let mut state = lock(&self.0);
        // Other compilers' kernels get the bytes as they are.
        let mut total = bytes;
        for (function, stack) in &state.kernels {
            total = total.max(grant(function, *stack, bytes, queue)?);
        }
        // Only now that each kernel has its new limit may the stack shrink.
        queue.backend.gpu().map_or(Ok(()), |gpu| gpu.context.set_stack_size(total))?;
        state.setting = Some(bytes);
        Ok(())
    }
}

/// Lets a kernel recurse within `bytes`, and gives the whole stack that it then needs.
fn grant(function: &Function, stack: Stack, bytes: usize, queue: &Arc<Queue>) -> Result<usize> {
    let besides = function.resources.local.unwrap_or(0) + stack.margin as usize;
    let limit = if stack.frame == 0 { 0 } else { bytes.min(MOST_BYTES.saturating_sub(besides)) };
    let total = (limit + besides).min(MOST_BYTES);
    if let Some((gpu, code)) = queue.backend.gpu().zip(function.code) {
        if gpu.context.stack_size()? < total {
            gpu.context.set_stack_size(total)?;
        }
        if stack.frame != 0 {
            let (address, size) = code.variable(STACK_LIMIT)?;
            let variable = Allocation::of(queue, Backing::Borrowed, address, size);
            copy::write(queue, &(limit as u32).to_le_bytes(), variable.whole(Mode::Replace))?;
            // Launches on other streams do not wait for this write.
            queue.stream.synchronize()?;
        }
    }
    function.stack_limit.store(limit, Relaxed);
    Ok(total)
}
