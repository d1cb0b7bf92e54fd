//! Where a kernel's panic goes, and what it stops.

use crate::common::*;
use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use kernel_tests::{on_both, on_gpu};

#[kernel]
fn write_wild(address: kernel_runtime::DevicePtr<u32>) {
    // SAFETY: none. The test wants the fault, in a process of its own.
    unsafe { address.as_ptr().write_volatile(1) }
}

#[track_caller]
fn upstream_tag<T: std::fmt::Debug>(result: Result<T, Error>) -> usize {
    match result {
        Err(Error::Upstream(cause)) => tag_of::<()>(Err(*cause)),
        other => panic!("expected a failure upstream, got {other:?}"),
    }
}

on_both! {
    fn a_panic_skips_the_kernels_behind_it_and_is_reported_once(device) {
        let (mut x, mut y) = (device.zeros::<u32>(4)?, device.zeros::<u32>(4)?);
        for tag in [10, 11] {
            launch_failure(device, 0, tag, &mut x)?;
            device.launch(4, add(0, 1, &x, &mut y))?;
            launch_failure(device, 0, 99, &mut y)?;
            assert_eq!(tag_of(y.to_vec()), tag);
            assert_eq!(y.to_vec()?, [0; 4]);
        }
        device.launch(4, add(0, 1, &x, &mut y))?;
        assert_eq!(y.to_vec()?, [12, 1, 1, 1]);
    }

    fn every_kind_of_wait_reports_a_panic(device) {
        let (mut x, mut host) = (device.zeros::<u32>(4)?, device.pinned::<u32>(4)?);
        let stream = device.stream()?;
        launch_failure(&stream, delay(device), 10, &mut x)?;
        assert_eq!(tag_of(stream.synchronize()), 10);
        launch_failure(&stream, delay(device), 11, &mut x)?;
        assert_eq!(tag_of(device.synchronize()), 11);
        launch_failure(&stream, delay(device), 12, &mut x)?;
        assert_eq!(tag_of(stream.event()?.synchronize()), 12);
        launch_failure(&stream, delay(device), 13, &mut x)?;
        assert_eq!(tag_of(device.download(&x, &mut [0; 4])), 13);
        launch_failure(&stream, delay(device), 14, &mut x)?;
        stream.copy(&x, &mut host)?;
        assert_eq!(tag_of(host.read().map(drop)), 14);
        launch_failure(&stream, delay(device), 15, &mut x)?;
        let event = stream.event()?;
        let polled = std::iter::repeat_with(|| event.is_done()).find(|it| !matches!(it, Ok(false)));
        assert_eq!(tag_of(polled.unwrap()), 15);
        device.synchronize()?;
    }

    fn an_unrelated_stream_is_untouched(device) {
        let (a, b) = (device.stream()?, device.stream()?);
        let (input, mut x, mut y) = (a.filled(4, 1_u32)?, a.zeros(4)?, b.zeros(4)?);
        launch_failure(&a, 0, 10, &mut x)?;
        b.launch(4, add(delay(device), 1, &input, &mut y))?;
        assert_eq!(y.to_vec()?, [2; 4]);
        // Overwriting a failed kernel's output uses none of it.
        b.fill(&mut x, 3)?;
        b.launch(4, add(0, 1, &x, &mut y))?;
        assert_eq!(y.to_vec()?, [4; 4]);
        assert_eq!(tag_of(a.synchronize()), 10);
    }

    fn streams_that_use_a_failed_kernels_output_fail_too(device) {
        let (a, b, c) = (device.stream()?, device.stream()?, device.stream()?);
        let (mut x, mut y, mut z) = (a.zeros::<u32>(4)?, b.zeros(4)?, c.zeros(4)?);
        launch_failure(&a, delay(device), 10, &mut x)?;
        b.copy(&x, &mut y)?;
        c.launch(4, add(0, 1, &y, &mut z))?;
        // The first stream recovers before the others are asked.
        assert_eq!(tag_of(a.synchronize()), 10);
        assert_eq!(upstream_tag(z.to_vec()), 10);
        assert_eq!(upstream_tag(b.synchronize()), 10);
        assert_eq!(z.to_vec()?, [0; 4]);
        c.launch(4, add(0, 1, &x, &mut z))?;
        assert_eq!(z.to_vec()?, [11, 1, 1, 1]);
    }

    fn a_failure_passes_through_an_event_and_into_a_graph(device) {
        let (a, b) = (device.stream()?, device.stream()?);
        let (mut x, mut y) = (a.zeros::<u32>(4)?, b.zeros::<u32>(4)?);
        let graph = b.record(|b| b.launch(4, add(0, 1, &x, &mut y)))?;
        launch_failure(&a, delay(device), 10, &mut x)?;
        b.wait(&a.event()?)?;
        b.launch(4, step(0, 1, 1, &mut y))?;
        assert_eq!(upstream_tag(b.synchronize()), 10);
        assert_eq!(tag_of(a.synchronize()), 10);
        launch_failure(&a, delay(device), 11, &mut x)?;
        b.replay(&graph)?;
        assert_eq!(upstream_tag(b.synchronize()), 11);
        assert_eq!(tag_of(a.synchronize()), 11);
        assert_eq!(y.to_vec()?, [0; 4]);
    }

    fn a_device_reports_each_streams_panic_in_turn(device) {
        let (a, b) = (device.stream()?, device.stream()?);
        launch_failure(&a, 0, 10, &mut a.zeros(1)?)?;
        launch_failure(&b, 0, 11, &mut b.zeros(1)?)?;
        assert_eq!([tag_of(device.synchronize()), tag_of(device.synchronize())], [10, 11]);
        device.synchronize()?;
    }

    fn sixteen_threads_each_get_their_own_panics(device) {
        let shared = device.filled(8, 1_u32)?;
        let work = |id: usize| -> Result<(), Error> {
            let stream = device.stream()?;
            for round in 0..12 {
                let (tag, mut y) = (1000 * (id + 1) + round, stream.uninit(8)?);
                stream.launch(8, add(0, tag as u32, &shared, &mut y))?;
                if (id + round).is_multiple_of(3) {
                    launch_failure(&stream, 0, tag, &mut y)?;
                    assert_eq!(tag_of(y.to_vec()), tag);
                } else {
                    assert_eq!(y.to_vec()?, [tag as u32 + 1; 8]);
                }
            }
            Ok(())
        };
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..16).map(|id| scope.spawn(move || work(id))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })?;
    }

    fn a_panic_that_nobody_waited_for_is_printed(device) {
        if is_rerun() {
            let (mut x, mut y) = (device.zeros(1)?, device.zeros(1)?);
            launch_failure(&device.stream()?, 0, 4321, &mut x)?;
            assert_eq!(tag_of(x.to_vec()), 4321);
            launch_failure(device, 0, 1111, &mut y)?;
            assert_eq!(tag_of(device.synchronize()), 1111);
            launch_failure(device, 0, 8765, &mut y)?;
            return Ok(());
        }
        let text = rerun_on(device, "failures::a_panic_that_nobody_waited_for_is_printed", &[]);
        assert_eq!(text.matches("ended before any call waited").count(), 2, "{text}");
        assert!(text.contains("index is 4321") && text.contains("index is 8765"), "{text}");
    }

    fn a_stream_that_is_never_dropped_speaks_at_exit(device) {
        if is_rerun() {
            let (failed, unfinished, clean) = (device.stream()?, device.stream()?, device.stream()?);
            let mut x = device.zeros(1)?;
            clean.launch(1, step(0, 1, 1, &mut x))?;
            clean.synchronize()?;
            unfinished.launch(1, step(0, 1, 1, &mut x))?;
            launch_failure(&failed, 0, 4321, &mut x)?;
            // This waits for the kernel and does not report its failure.
            clean.fill(&mut x, 0)?;
            clean.synchronize()?;
            std::mem::forget((failed, unfinished, clean));
            return Ok(());
        }
        let text = rerun_on(device, "failures::a_stream_that_is_never_dropped_speaks_at_exit", &[]);
        assert_eq!(text.matches("index is 4321").count(), 1, "{text}");
        assert_eq!(text.matches("kernels that no call waited for").count(), 1, "{text}");
    }
}

on_gpu! {
    fn a_fault_that_kills_the_context_says_so(device) {
        if is_rerun() {
            device.launch(Grid::new(1, 1), write_wild(kernel_runtime::DevicePtr::new(256)))?;
            let (result, line) = (device.synchronize(), line!());
            assert!(matches!(&result, Err(Error::Driver(it)) if it.is_fatal()), "{result:?}");
            let start = "CUDA error code=700(CUDA_ERROR_ILLEGAL_ADDRESS) in cuStreamSynchronize";
            assert_error!(result, Driver, start, format!("{}:{line}", file!()), "must restart");
            assert_error!(device.zeros::<u8>(1), Driver, "must restart");
            return Ok(());
        }
        rerun("failures::a_fault_that_kills_the_context_says_so", &[]);
    }
}
