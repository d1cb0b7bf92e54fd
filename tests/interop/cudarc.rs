//! Sharing slices, streams and contexts with cudarc.

use crate::common::{LATE, double_and_add, fails};
use kernel_runtime::interop::cudarc::driver::{CudaContext, sys};
use kernel_runtime::prelude::*;
use kernel_tests::on_gpu;

#[test]
fn the_simulator_says_that_it_has_no_cuda_stream() {
    let device = Device::simulator();
    assert_eq!(device.as_raw(), None);
    fails(device.to_cudarc(), &["the simulator can't share a stream with cudarc"]);
    fails(device.lend(&device.zeros::<u32>(1).unwrap()), &["the simulator can't"]);
}

on_gpu! {
    fn slices_are_arguments_in_order_with_any_of_cudarcs_streams(device) {
        let context = CudaContext::new(0)?;
        let (theirs, third) = (context.new_stream()?, context.new_stream()?);
        let (x, mut y) = (theirs.clone_htod(&[1_u32, 2, 3, 4])?, theirs.alloc_zeros::<u32>(4)?);
        // The slow kernel is on a stream that the next launch knows only through the slice.
        Device::from_cudarc(&third)?.launch(4, double_and_add(0, &x, &mut y))?;
        let other = device.stream()?;
        other.launch(4, double_and_add(LATE, &x, &mut y))?;
        device.launch(2, double_and_add(LATE / 4, &x.slice(2..), &mut y.slice_mut(..2)))?;
        drop(x);
        assert_eq!(third.clone_dtoh(&y)?, [9, 16, 9, 12]);

        let mut ours = device.filled(4, 1)?;
        device.launch(4, double_and_add(0, &y, &mut ours))?;
        assert_eq!(ours.to_vec()?, [11, 18, 11, 14]);
    }

    fn an_empty_slice_is_an_argument_and_a_panic_is_ours_to_report(device) {
        let theirs = device.to_cudarc()?;
        let (none, mut y) = (theirs.null::<u32>()?, theirs.alloc_zeros::<u32>(1)?);
        device.launch(1, double_and_add(0, &none, &mut y))?;
        fails(device.synchronize(), &["the len is 0"]);
    }

    fn a_slice_is_refused_where_nothing_could_order_it(device) {
        let theirs = device.to_cudarc()?;
        let (x, mut y) = (theirs.alloc_zeros::<u32>(1)?, theirs.alloc_zeros::<u32>(1)?);
        let recorded = device.record(|stream| stream.launch(1, double_and_add(0, &x, &mut y)));
        fails(recorded, &["slice of cudarc's while recording"]);
        fails(Device::simulator().launch(1, double_and_add(0, &x, &mut y)), &["the simulator"]);
        fails(Device::from_cudarc(&theirs.context().per_thread_stream()), &["per-thread"]);
    }

    fn an_adopted_slice_is_a_buffer_with_the_same_memory(device) {
        let theirs = CudaContext::new(0)?.new_stream()?;
        let (ones, mut slice) = (device.filled(3, 1)?, theirs.clone_htod(&[1_u32, 2, 3])?);
        let other = device.stream()?;
        other.launch(3, double_and_add(LATE, &ones, &mut slice))?;
        let mut buffer = device.adopt(slice)?;
        let graph = device.record(|stream| stream.launch(3, double_and_add(0, &ones, &mut buffer)))?;
        device.replay(&graph)?;
        assert_eq!(buffer.to_vec()?, [7, 11, 15]);
    }

    fn a_lent_buffer_is_ordered_on_its_own_stream_and_on_another(device) {
        let (before, after) = (device.stream()?, device.stream()?);
        for theirs in [device.to_cudarc()?, CudaContext::new(0)?.new_stream()?] {
            let (ones, mut from, mut to) = (device.filled(2, 1)?, device.filled(2, 5)?, device.zeros(2)?);
            before.launch(2, double_and_add(LATE, &ones, &mut from))?;
            theirs.memcpy_dtod(&device.lend(&from)?, &mut device.lend_mut(&mut to)?)?;
            after.launch(2, double_and_add(0, &ones, &mut to))?;
            assert_eq!(to.to_vec()?, [23, 23]);
        }
    }

    fn either_side_adopts_the_others_stream_and_may_outlive_it(device) {
        let stream = device.stream()?;
        let theirs = stream.to_cudarc()?;
        assert_eq!(stream.as_raw(), Some(theirs.cu_stream() as usize));
        drop(stream);
        let adopted = Device::from_cudarc(&theirs)?;
        assert_eq!(adopted.as_raw(), Some(theirs.cu_stream() as usize));
        drop(theirs);
        let (ones, mut y) = (device.filled(2, 1)?, device.filled(2, 2)?);
        adopted.launch(2, double_and_add(0, &ones, &mut y))?;

        let legacy = Device::from_cudarc(&CudaContext::new(0)?.default_stream())?;
        assert_eq!(legacy.as_raw(), Some(1));
        legacy.launch(2, double_and_add(0, &ones, &mut y))?;
        assert_eq!(y.to_vec()?, [11, 11]);
    }

    fn a_context_that_is_not_primary_is_a_device_of_its_own(device) {
        let context = CudaContext::new_non_primary(0, sys::CUctx_flags::CU_CTX_SCHED_AUTO as u32)?;
        let theirs = context.new_stream()?;
        let adopted = Device::from_cudarc(&theirs)?;
        let (ones, mut y) = (adopted.filled(2, 1)?, theirs.clone_htod(&[3_u32, 4])?);
        adopted.stream()?.launch(2, double_and_add(0, &ones, &mut y))?;
        assert_eq!(theirs.clone_dtoh(&y)?, [7, 9]);
        assert_eq!(adopted.stream()?.to_cudarc()?.context().cu_ctx(), context.cu_ctx());
        let foreign = device.launch(2, double_and_add(0, &device.zeros(2)?, &mut y));
        fails(foreign, &["`y` of kernel `double_and_add`", "Device::from_cudarc"]);
    }

    fn raw_streams_are_adopted_and_ordered(device) {
        let (other, ones, mut y) = (device.stream()?, device.filled(1, 1)?, device.filled(1, 1)?);
        let raw = other.as_raw().ok_or("a GPU has streams")?;
        // SAFETY: `other` outlives it.
        let adopted = unsafe { Device::from_raw_stream(0, raw) }?;
        assert_eq!(adopted.as_raw(), Some(raw));
        for follows in [true, false] {
            device.launch(1, double_and_add(LATE, &ones, &mut y))?;
            let done = device.event()?;
            let ours = device.as_raw().ok_or("a GPU has streams")?;
            // SAFETY: both streams are alive.
            unsafe { if follows { other.follow_raw(ours) } else { device.precede_raw(raw) } }?;
            other.synchronize()?;
            assert!(done.is_done()?);
        }
    }
}
