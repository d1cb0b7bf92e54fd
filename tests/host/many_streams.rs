//! Many streams that share one buffer.

use crate::common::*;
use crate::overhead::allocated_bytes;
use kernel_runtime::Error;
use kernel_runtime::prelude::*;
use kernel_tests::{Outcome, on_both};

fn streams(device: &Device, count: usize) -> Result<Vec<Stream>, Error> {
    (0..count).map(|_| device.stream()).collect()
}

on_both! {
    fn a_write_follows_each_of_many_readers_and_a_read_each_of_many_writers(device) {
        warm_up(device)?;
        let (streams, last) = (streams(device, 70)?, device.stream()?);
        let (mut x, mut y) = (device.filled(1, 5_u32)?, device.zeros::<u32>(70)?);
        for (i, (stream, mut own)) in streams.iter().zip(y.chunks_mut(1)).enumerate() {
            stream.launch(1, add(if i == 0 { delay(device) } else { 0 }, i as u32, &x, &mut own))?;
        }
        last.fill(&mut x, 0)?;
        last.synchronize()?;
        let mut sums = [0; 70];
        device.download(&y, &mut sums)?;
        assert!((5..75).eq(sums));
    }

    fn a_failure_reaches_the_end_of_a_long_chain(device) {
        warm_up(device)?;
        let (streams, mut x) = (streams(device, 40)?, device.zeros::<u32>(1)?);
        let mut y = device.zeros(1)?;
        launch_failure(&streams[0], delay(device), 7, &mut x)?;
        for (i, stream) in streams.iter().enumerate().skip(1) {
            match i {
                // These pass the failure on with no kernel of their own.
                10..30 => stream.copy(&x, &mut y).and_then(|()| stream.copy(&y, &mut x))?,
                _ => stream.launch(1, step(0, 1, 1, &mut x))?,
            }
        }
        for stream in streams[1..].iter().rev() {
            let Err(Error::Upstream(cause)) = stream.synchronize() else { panic!("it went on") };
            assert_eq!(tag_of(Err::<(), _>(*cause)), 7);
        }
        assert_eq!(tag_of(streams[0].synchronize()), 7);
        assert_eq!(x.to_vec()?, [7]);
    }
}

#[test]
fn a_chain_of_streams_takes_memory_in_proportion() -> Outcome {
    let bytes_for = |count| -> Result<isize, Error> {
        let device = Device::simulator();
        let (streams, mut x) = (streams(&device, count)?, device.zeros::<u32>(1)?);
        let before = allocated_bytes();
        streams.iter().try_for_each(|stream| stream.launch(1, step(0, 1, 1, &mut x)))?;
        let bytes = allocated_bytes() - before;
        assert_eq!(x.to_vec()?, [count as u32]);
        Ok(bytes)
    };
    let (_, few, many) = (bytes_for(1)?, bytes_for(100)?, bytes_for(1000)?);
    assert!(many < 12 * few, "{few} bytes for 100 streams, and {many} for 1,000");
    Ok(())
}
