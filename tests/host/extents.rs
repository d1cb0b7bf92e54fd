//! What a launch by extent runs, and what each thread of it owns.

use kernel_runtime::prelude::*;
use kernel_runtime::{Error, Simulator};
use kernel_tests::{Outcome, on_both};

#[kernel]
fn count_threads(count: &[Slot<u32>]) {
    count[0].atomic_add(1);
}

fn position() -> [u32; 3] {
    <[usize; 3]>::from(thread::global_index_3d()).map(|it| it as u32)
}

#[kernel]
fn sign_first(out: &mut Exclusive<[u32; 3]>) {
    if let Some(own) = out.get_mut() {
        *own = position();
    }
}

/// Not inlined, so that it reads the extent outside the entry.
#[inline(never)]
fn sign_chunks(out: &mut Exclusive<[u32; 3], 2>) {
    out.iter_mut().for_each(|(_, own)| *own = position());
}

#[kernel]
fn sign_all(out: &mut Exclusive<[u32; 3], 2>) {
    sign_chunks(out);
}

fn check_owners(device: &Device, grid: Grid, [w, h, d]: [usize; 3]) -> Result<(), Error> {
    const NOBODY: [u32; 3] = [u32::MAX; 3];
    let (all, at) = (w * h * d, |i: usize| [i % w, i / w % h, i / w / h].map(|it| it as u32));
    let mut out = device.filled(2 * all + 1000, NOBODY)?;
    device.launch(grid, sign_first(&mut out))?;
    let wanted = (0..out.len()).map(|i| if i < all { at(i) } else { NOBODY });
    assert!(wanted.eq(out.to_vec()?), "{grid:?}");
    device.replay(&device.record(|stream| stream.launch(grid, sign_all(&mut out)))?)?;
    assert!((0..out.len()).map(|i| at(i / 2 % all)).eq(out.to_vec()?), "{grid:?}");
    Ok(())
}

on_both! {
    fn a_thread_owns_the_element_at_its_position_in_the_extent(device) {
        check_owners(device, (100, 50).into(), [100, 50, 1])?;
        check_owners(device, (33, 5, 3).into(), [33, 5, 3])?;
        check_owners(device, (1, 300).into(), [1, 300, 1])?;
        check_owners(device, 1000.into(), [1000, 1, 1])?;
        check_owners(device, Grid::covering((20, 9), (16, 4)), [20, 9, 1])?;
        check_owners(device, Grid::covering(20, (8, 2, 2)), [20, 1, 1])?;
        check_owners(device, Grid::new((2, 3), (5, 7)), [10, 21, 1])?;
    }

    fn an_extent_that_fits_in_a_block_runs_exactly(device) {
        for (x, y, z) in [(1, 1, 1), (33, 1, 1), (255, 1, 1), (256, 1, 1), (3, 5, 1), (7, 3, 11)] {
            let mut count = device.zeros(1)?;
            device.launch((x, y, z), count_threads(&mut count))?;
            assert_eq!(count.to_vec()?, [x * y * z]);
        }
    }
}

#[test]
fn the_simulator_has_each_architectures_limits() -> Outcome {
    for (arch, threads, blocks) in [
        (75, 1024, 16),
        (80, 2048, 32),
        (86, 1536, 16),
        (89, 1536, 24),
        (90, 2048, 32),
        (107, 1024, 16),
        (120, 1536, 24),
    ] {
        let device = Simulator::new().arch(arch).build()?;
        let mut count = device.zeros(1)?;
        let mut fit = |size| device.occupancy(&count_threads(&mut count), size, 0);
        let found = [fit(512)?, fit(32)?].map(|it| it.blocks_per_multiprocessor);
        assert_eq!(
            (device.info().max_threads_per_multiprocessor, found),
            (threads, [threads / 512, blocks])
        );
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_simulators_limits_are_those_of_the_gpu() -> Outcome {
    let gpu = Device::gpu(0)?;
    let limits = |device: &Device| -> Result<_, Error> {
        let mut count = device.zeros(1)?;
        let shapes = [(32, 0), (96, 0), (1024, 0), (64, 8 << 10), (64, 57 << 10)];
        let fit = shapes
            .map(|(threads, shared)| device.occupancy(&count_threads(&mut count), threads, shared));
        let fit = fit
            .into_iter()
            .map(|it| Ok(it?.blocks_per_multiprocessor))
            .collect::<Result<Vec<_>, Error>>()?;
        Ok((device.info().max_threads_per_multiprocessor, device.info().max_shared_per_block, fit))
    };
    assert_eq!(limits(&Simulator::new().arch(gpu.info().arch).build()?)?, limits(&gpu)?);
    Ok(())
}
