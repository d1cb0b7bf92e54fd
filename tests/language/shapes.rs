//! Launches at the edges of their sizes.

use kernel_runtime::prelude::*;
use kernel_tests::{on_both, on_gpu};

/// Each thread at or past `from` writes its global index.
#[kernel]
fn tail(from: usize, output: &[Slot<u64>]) {
    let i = thread::global_index();
    if let Some(slot) = i.checked_sub(from).and_then(|at| output.get(at)) {
        slot.set(i as u64);
    }
}

#[kernel]
fn grid_size(output: &[Slot<u64>]) {
    if thread::global_index() == 0 {
        output[0].set(grid::size() as u64);
    }
}

const BLOCKS: usize = 22_121_216;

// The simulator needs an optimised build for this many threads, so its twin is in `tests/build`.
on_gpu! {
    fn the_index_is_right_past_32_bits(device) {
        let (from, mut output) = (BLOCKS * 256 - 300, device.zeros(300)?);
        device.launch(Grid::new(BLOCKS, 256), tail(from, &mut output))?;
        assert!(output.to_vec()?.into_iter().eq(from as u64..from as u64 + 300));
        let mut output = device.zeros(1)?;
        device.launch(Grid::new(BLOCKS, 256), grid_size(&mut output))?;
        assert_eq!(output.to_vec()?, [BLOCKS as u64 * 256]);
    }
}

on_both! {
    fn no_threads_do_nothing(device) {
        let mut output = device.upload(&[7])?;
        device.launch(0, tail(0, &mut output))?;
        device.launch(Grid::new(0, 32), tail(0, &mut output))?;
        assert_eq!(output.to_vec()?, [7]);
    }
}
