//! Events, timing, awaiting and printing.

use crate::common::*;
use kernel_runtime::prelude::*;
use kernel_tests::{on_both, on_gpu};
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

#[kernel]
fn chatter(tag: u32) {
    println!("line {} of {tag}", thread::global_index());
}

struct Signal(SyncSender<()>);

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        _ = self.0.try_send(());
    }
}

/// The least that an executor can be. It polls again only when woken, with a new waker each time.
fn block_on<F: Future + Send>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    loop {
        let (sender, woken) = sync_channel(1);
        let waker = Waker::from(Arc::new(Signal(sender)));
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        woken.recv_timeout(Duration::from_secs(60)).expect("the future was never woken");
    }
}

on_both! {
    fn an_event_can_be_awaited(device) {
        let mut x = device.filled(4, 1_u32)?;
        let result = block_on(async {
            device.launch(4, step(delay(device), 2, 0, &mut x))?;
            let early = device.event()?;
            device.launch(4, step(delay(device), 2, 0, &mut x))?;
            device.event()?.await?;
            assert!(early.is_done()?);
            early.await?;
            assert_eq!(x.to_vec()?, [4; 4]);
            launch_failure(device, delay(device), 10, &mut x)?;
            device.event()?.await
        });
        assert_eq!(tag_of(result), 10);
    }

    fn a_future_can_move_to_another_executor_or_be_dropped(device) {
        let mut x = device.zeros::<u32>(4)?;
        let mut idle = Context::from_waker(Waker::noop());
        launch_failure(device, delay(device), 10, &mut x)?;
        let (mut dropped, mut moved) = (device.event()?, device.event()?);
        assert!(std::pin::Pin::new(&mut dropped).poll(&mut idle).is_pending());
        assert!(std::pin::Pin::new(&mut moved).poll(&mut idle).is_pending());
        drop(dropped);
        assert_eq!(tag_of(block_on(moved)), 10);
    }

    fn events_time_the_work_between_them(device) {
        let (mut x, other) = (device.zeros::<u32>(4)?, device.stream()?);
        let start = device.event()?;
        device.launch(4, step(delay(device), 1, 1, &mut x))?;
        let middle = device.event()?;
        other.launch(4, step(delay(device), 1, 1, &mut x))?;
        other.wait(&middle)?;
        let end = other.event()?;
        let (first, both) = (middle.duration_since(&start)?, end.duration_since(&start)?);
        let least = Duration::from_nanos(delay(device) * 9 / 10);
        assert!(first > least && both > first && both > 2 * least, "{first:?} {both:?}");
        assert_eq!(start.duration_since(&end)?, Duration::ZERO);
        assert!(device.time(|| device.launch(4, step(delay(device), 1, 1, &mut x)))? > least);
    }

    fn streams_of_any_priority_keep_their_order(device) {
        let mut x = device.zeros::<u32>(4)?;
        let streams = [0, 1, 255].map(|priority| device.stream_with_priority(priority));
        for (digit, stream) in (1..).zip(&streams) {
            stream.clone()?.launch(4, step(delay(device) / u64::from(digit), 10, digit, &mut x))?;
        }
        assert_eq!(x.to_vec()?, [123; 4]);
    }

    fn prints_arrive_once_by_the_next_wait(device) {
        if is_rerun() {
            let graph = device.record(|stream| stream.launch(Grid::new(1, 3), chatter(2)))?;
            device.launch(Grid::new(1, 3), chatter(1))?;
            device.synchronize()?;
            println!("after 1");
            device.replay(&graph)?;
            device.event()?.synchronize()?;
            println!("after 2");
            device.synchronize()?;
            device.stream()?.launch(Grid::new(1, 3), chatter(3))?;
            println!("after 3");
            return Ok(());
        }
        let text = rerun_on(device, "streams::prints_arrive_once_by_the_next_wait", &[]);
        for tag in 1..=3 {
            let (before, after) = text.split_once(&format!("after {tag}")).expect(&text);
            let count = |text: &str| text.matches(&format!(" of {tag}\n")).count();
            assert_eq!((count(before), count(after)), (3, 0), "{text}");
        }
    }
}

on_gpu! {
    fn the_log_has_the_size_that_is_set(device) {
        if is_rerun() {
            device.launch(Grid::new(1, 100), chatter(1))?;
            device.synchronize()?;
            device.launch(Grid::new(1, 2), chatter(2))?;
            device.set_print_buffer(1 << 16)?;
            device.launch(Grid::new(1, 100), chatter(3))?;
            return Ok(device.synchronize()?);
        }
        let small = [("KERNEL_PRINT_BUFFER", " 1K ")];
        let text = rerun("streams::the_log_has_the_size_that_is_set", &small);
        let [first, second, third] = [1, 2, 3].map(|tag| text.matches(&format!(" of {tag}\n")).count());
        assert!(0 < first && first < 100 && (second, third) == (2, 100), "{text}");
        let dropped = (100 - first).to_string();
        assert!(text.lines().any(|it| it.contains("dropped") && it.contains(&dropped)), "{text}");
    }
}
