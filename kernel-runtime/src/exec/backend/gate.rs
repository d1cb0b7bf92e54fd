//! Holds a GPU's stream back while the host queues timed work, as NVBench's blocking kernel does.
//!
//! An idle GPU records an event at once, so the time to the next event would include the host's
//! launch call. A gate is a kernel of one thread that spins until the host has queued both events
//! and the work between them.
//!
//! The driver may wait for the GPU inside any call: to load code, under `CUDA_LAUNCH_BLOCKING`, or
//! for a tool. So a gate also opens after a timeout, which `cuStreamWaitValue32` can't do.

use crate::base::Shape;
use crate::driver::{self, Context, HostMemory, Module};
use crate::error::Result;
use kernel_image::contract::abi::Options;
use std::ptr::{self, from_ref};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Relaxed, Release};

const TIMEOUT_NANOSECONDS: u64 = 5_000_000;

/// Gates take these words in turn, so that one thread's gate does not open another's.
const WORDS: usize = 512;

/// What one GPU's gates share.
pub(super) struct Gates {
    kernel: driver::Function,
    /// In host memory that the GPU maps. Each holds the highest ticket that it has let through.
    words: &'static [AtomicU64; WORDS],
    next_ticket: AtomicU64,
}

/// A closed gate. Dropping it opens it.
#[must_use]
pub(crate) struct Gate {
    word: &'static AtomicU64,
    ticket: u64,
}

impl Gates {
    pub fn new(context: Context) -> Result<Self> {
        let module = Module::from_ptx(context, include_str!("gate.ptx"), &Options::NONE)?;
        let kernel = module.function("wait_for_host")?;
        let memory = HostMemory::pinned(context, size_of::<[AtomicU64; WORDS]>())?;
        let words =
            ptr::with_exposed_provenance_mut::<[AtomicU64; WORDS]>(memory.address() as usize);
        std::mem::forget(memory);
        // SAFETY: the memory is new, aligned, large enough and never freed.
        let words = unsafe {
            words.write_bytes(0, 1);
            &*words
        };
        Ok(Self { kernel, words, next_ticket: AtomicU64::new(1) })
    }

    pub fn close(&self, stream: &driver::Stream) -> Result<Gate> {
        let ticket = self.next_ticket.fetch_add(1, Relaxed);
        let gate = Gate { word: &self.words[ticket as usize % WORDS], ticket };
        let values = [gate.word.as_ptr().expose_provenance() as u64, ticket, TIMEOUT_NANOSECONDS];
        let mut parameters = values.each_ref().map(|value| from_ref(value).cast());
        // SAFETY: these are the kernel's parameters, and it only reads the word, which is never freed.
        unsafe { stream.launch(self.kernel, &Shape::ONE_THREAD, &mut parameters) }?;
        Ok(gate)
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.word.fetch_max(self.ticket, Release);
    }
}
