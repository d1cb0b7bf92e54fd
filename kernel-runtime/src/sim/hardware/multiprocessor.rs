//! What one multiprocessor of each architecture can hold. The figures are those of CCCL's
//! `cuda::arch_traits`.

/// The simulated GPU is a small one, because each waiting thread needs a stack on the host.
pub(crate) const MULTIPROCESSORS: u32 = 4;

pub(crate) struct Multiprocessor {
    pub threads: u32,
    blocks: u32,
    shared: usize,
    /// The bytes of shared memory that the driver reserves for each block.
    reserved: usize,
}

impl Multiprocessor {
    pub fn of(arch: u32) -> Self {
        let (threads, blocks, kib) = match arch {
            ..80 => (1024, 16, 64),
            80..86 => (2048, 32, 164),
            86 | 88 => (1536, 16, 100),
            87 => (1536, 16, 164),
            89 | 120.. => (1536, 24, 100),
            101 | 110..120 => (1536, 24, 228),
            107 => (1024, 16, 228),
            _ => (2048, 32, 228),
        };
        Self { threads, blocks, shared: kib << 10, reserved: if arch < 80 { 0 } else { 1024 } }
    }

    /// The shared memory that one block may opt in to.
    pub fn shared_per_block(&self) -> usize {
        self.shared - self.reserved
    }

    /// How many blocks of this many threads and bytes of shared memory run at once.
    pub fn blocks_of(&self, threads: u32, shared: usize) -> u32 {
        let by_shared = self.shared / (shared + self.reserved).max(1);
        (self.threads / threads.next_multiple_of(32).max(32)).min(self.blocks).min(by_shared as u32)
    }
}
