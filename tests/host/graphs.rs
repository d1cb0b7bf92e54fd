//! Recording, replaying and updating.

use crate::common::*;
use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use kernel_tests::on_both;

/// Library code, which does not know whether it is being recorded.
fn add_twice(stream: &Stream, amount: u32, x: &mut Buffer<u32>) -> Result<(), Error> {
    let (mut scratch, mut total) = (stream.uninit(x.len())?, stream.zeros::<u32>(x.len())?);
    stream.launch(x.len(), add(0, amount, &*x, &mut scratch))?;
    stream.launch(x.len(), add(0, amount, &scratch, &mut total))?;
    stream.copy(&total, x)
}

on_both! {
    fn a_graph_runs_only_when_replayed_and_borrows_nothing(device) {
        let mut x = device.zeros::<u32>(40)?;
        let graph = device.record(|stream| add_twice(stream, 2, &mut x))?;
        assert_eq!(x.to_vec()?, [0; 40]);
        device.replay(&graph)?;
        assert_eq!(x.to_vec()?, [4; 40]);
        device.fill(&mut x, 100)?;
        device.replay(&graph)?;
        device.replay(&graph)?;
        drop(graph);
        assert_eq!(x.to_vec()?, [108; 40]);
    }

    fn work_on_the_parent_joins_the_graph_and_work_elsewhere_is_refused(device) {
        let (mut x, other) = (device.zeros::<u32>(4)?, device.stream()?);
        let graph = device.record(|stream| {
            device.launch(4, step(0, 2, 1, &mut x))?;
            add_twice(device, 1, &mut x)?;
            stream.launch(4, step(0, 10, 0, &mut x))?;
            assert_error!(device.synchronize(), Invalid, "while recording");
            assert_error!(other.launch(4, step(0, 0, 0, &mut x)), Invalid, "another stream");
            assert_error!(other.fill(&mut x, 9), Invalid, "another stream");
            assert_error!(other.upload_into(&[9; 4], &mut x), Invalid, "another stream");
            assert_eq!(other.upload(&[1_u8])?.len(), 1);
            // Other threads are not recording.
            std::thread::scope(|scope| scope.spawn(|| device.synchronize()).join().unwrap())
        })?;
        assert!(!device.is_recording());
        for wanted in [0, 30, 630] {
            assert_eq!(x.to_vec()?, [wanted; 4]);
            device.replay(&graph)?;
        }
        device.synchronize()?;
    }

    fn a_closure_may_have_any_error_that_ours_converts_to(device) {
        let parse = || -> kernel_tests::Outcome { Ok("x".parse::<u8>().map(drop)?) };
        assert!(device.record(|_| parse()).unwrap_err().is::<std::num::ParseIntError>());
        assert!(device.time(parse).unwrap_err().is::<std::num::ParseIntError>());
        device.record(|_| Ok::<_, Error>(()))?.update(|_| Ok::<_, Box<dyn std::error::Error>>(()))?;
        assert_error!(device.time(|| Err(Error::Invalid("why".into()))), Invalid, "why");
    }

    fn a_graph_keeps_its_inputs_alive(device) {
        let (x, mut y) = (device.filled(256, 1_u32)?, device.uninit(256)?);
        let graph = device.record(|stream| stream.launch(256, add(0, 1, &x, &mut y)))?;
        drop(x);
        let _reused = device.filled(256, 77_u32)?;
        device.replay(&graph)?;
        assert_eq!(y.to_vec()?, [2; 256]);
    }

    fn each_replay_makes_its_buffers_anew(device) {
        let mut made = None;
        let graph = device.record(|stream| {
            let mut all = (stream.zeros(2)?, stream.upload(&[1, 2])?, stream.filled(9000, 3_u64)?);
            stream.launch(2, step(0, 1, 10, &mut all.0))?;
            stream.launch(2, step(0, 1, 10, &mut all.1))?;
            stream.launch(1, step(0, 1, 10, &mut all.2.slice_mut(8999..).cast_mut()?))?;
            made = Some(all);
            Ok::<_, Error>(())
        })?;
        let (zeros, uploaded, filled) = made.unwrap();
        assert_eq!((zeros.to_vec()?, uploaded.to_vec()?), (vec![0, 0], vec![1, 2]));
        device.replay(&graph)?;
        device.replay(&graph)?;
        assert_eq!((zeros.to_vec()?, uploaded.to_vec()?), (vec![10, 10], vec![11, 12]));
        assert_eq!(filled.slice(8998..).to_vec()?, [3, 13 + (10 << 32)]);
    }

    fn an_update_changes_later_replays_only(device) {
        let (mut x, mut y) = (device.zeros::<u32>(4)?, device.zeros::<u32>(300)?);
        let mut graph = device.record(|it| it.launch(4, step(delay(device), 10, 1, &mut x)))?;
        device.replay(&graph)?;
        device.replay(&graph)?;
        graph.update(|stream| stream.launch(4, step(0, 10, 2, &mut x)))?;
        device.replay(&graph)?;
        graph.update(|stream| stream.launch(300, step(0, 10, 3, &mut y)))?;
        device.replay(&graph)?;
        graph.update(|stream| add_twice(stream, 1, &mut y))?;
        device.replay(&graph)?;
        assert_error!(graph.update(|it| it.launch(-1, step(0, 0, 0, &mut y))), Launch);
        device.replay(&graph)?;
        assert_eq!((x.to_vec()?, y.to_vec()?), (vec![112; 4], vec![7; 300]));
    }

    fn replays_on_several_streams_are_ordered(device) {
        let (a, b, mut x) = (device.stream()?, device.stream()?, device.zeros::<u32>(4)?);
        let graph = device.record(|it| it.launch(4, step(delay(device), 10, 1, &mut x)))?;
        a.replay(&graph)?;
        b.launch(4, step(0, 10, 2, &mut x))?;
        device.replay(&graph)?;
        b.replay(&graph)?;
        assert_eq!(x.to_vec()?, [1211; 4]);
    }

    fn threads_replay_one_graph_without_a_race(device) {
        let mut x = device.zeros::<u32>(4)?;
        let graph = device.record(|it| it.launch(4, step(delay(device) / 500, 1, 1, &mut x)))?;
        let work = || {
            let stream = device.stream()?;
            (0..50).try_for_each(|_| stream.replay(&graph))
        };
        std::thread::scope(|scope| {
            [(); 4].map(|()| scope.spawn(work)).into_iter().try_for_each(|it| it.join().unwrap())
        })?;
        assert_eq!(x.to_vec()?, [200; 4]);
    }

    fn a_panic_in_a_replay_goes_to_the_stream_that_replayed(device) {
        let (stream, mut x) = (device.stream()?, device.zeros::<u32>(2)?);
        let graph = device.record(|stream| {
            launch_failure(stream, 0, 10, &mut x)?;
            stream.launch(2, step(0, 1, 1, &mut x))
        })?;
        for _ in 0..2 {
            stream.replay(&graph)?;
            Stream::synchronize(device)?;
            assert_eq!(tag_of(stream.synchronize()), 10);
            assert_eq!(x.to_vec()?, [10, 0]);
        }
    }

    fn a_graph_can_be_part_of_another(device) {
        let mut x = device.zeros::<u32>(4)?;
        let inner = device.record(|stream| stream.launch(4, step(0, 10, 1, &mut x)))?;
        let outer = device.record(|stream| {
            stream.replay(&inner)?;
            stream.launch(4, step(0, 10, 2, &mut x))?;
            stream.replay(&inner)
        })?;
        drop(inner);
        device.replay(&outer)?;
        assert_eq!(x.to_vec()?, [121; 4]);
    }

    fn a_replay_stays_away_from_what_the_host_has_borrowed(device) {
        let (mut input, mut output) = (device.pinned::<u32>(4)?, device.pinned::<u32>(4)?);
        let graph = device.record(|stream| {
            let mut x = stream.uninit(4)?;
            stream.copy(&input, &mut x)?;
            stream.launch(4, step(delay(device), 2, 0, &mut x))?;
            stream.copy(&x, &mut output)
        })?;
        for value in 1..3 {
            let mut writing = input.write()?;
            writing.fill(value);
            assert_error!(device.replay(&graph), Invalid, "still borrowed");
            drop(writing);
            let _reading = input.read()?;
            device.replay(&graph)?;
            let result = output.read()?;
            assert_error!(device.replay(&graph), Invalid, "still borrowed");
            assert_eq!(*result, [2 * value; 4]);
        }
    }

    fn a_recording_refuses_what_needs_results(device) {
        let (mut x, mut escaped) = (device.zeros::<u32>(4)?, None);
        let event = device.event()?;
        device.record(|stream| {
            assert!(stream.is_recording() && device.is_recording());
            assert_error!(stream.synchronize(), Invalid, "recording");
            assert_error!(stream.event(), Invalid, "recording");
            assert_error!(stream.wait(&event), Invalid, "recording");
            assert_error!(stream.download(&x, &mut [0; 4]), Invalid, "recording");
            stream.fill(&mut x, 1)?;
            assert_error!(x.to_vec(), Invalid, "being recorded");
            escaped = Some(stream.clone());
            Ok::<_, Error>(())
        })?;
        assert_error!(escaped.unwrap().fill(&mut x, 2), Invalid, "finished");
        assert_eq!(x.to_vec()?, [0; 4]);
    }
}
