//! Kernels that start while the one before is still running.

use kernel_runtime::Simulator;
use kernel_runtime::prelude::*;
use kernel_tests::{Outcome, on_both};

/// Each element becomes the one before it, plus one. It panics on reaching `limit`.
#[kernel(dependent_launch)]
fn shift(from: &[u32], to: &[Slot<u32>], limit: u32) {
    let (own, at) = (shared![usize; 256], thread::global_index());
    own[thread::rank() as usize % 256].set((at + to.len() - 1) % to.len());
    block::sync();
    let value = from[own[thread::rank() as usize % 256].get()] + 1;
    assert!(value != limit, "reached {limit}");
    to[at].set(value);
}

on_both! {
    fn each_sees_all_of_the_one_before_and_stops_after_its_panic(device) {
        let (len, steps) = if device.info().ordinal.is_some() { (1 << 16, 200) } else { (512, 4) };
        for limit in [0, 3] {
            let (mut x, mut y) = (device.zeros(len)?, device.zeros(len)?);
            let graph = device.record(|stream| {
                (0..steps / 2).try_for_each(|_| {
                    stream.launch(Grid::covering(len, 256), shift(&x, &mut y, limit))?;
                    stream.launch(Grid::covering(len, 256), shift(&y, &mut x, limit))
                })
            })?;
            device.replay(&graph)?;
            let error = device.synchronize().err().map(|error| error.to_string());
            assert_eq!(error.is_some_and(|it| it.contains("reached 3")), limit == 3);
            assert!(x.to_vec()? == vec![if limit == 3 { 2 } else { steps }; len]);
        }
    }
}

#[test]
fn only_sm_90_and_later_wait_and_give_up_the_read_only_cache() -> Outcome {
    for arch in [89, 90] {
        let device = Simulator::new().arch(arch).build()?;
        let (x, mut y) = (device.zeros(1)?, device.zeros(1)?);
        let code = device.kernel_info(&shift(&x, &mut y, 0))?.ptx.ok_or("it has no PTX")?;
        assert_eq!(
            code.contains("griddepcontrol.wait; griddepcontrol.launch_dependents;"),
            arch == 90
        );
        assert_eq!(code.contains("ld.global.nc"), arch == 89);
    }
    Ok(())
}
