//! Unwritten memory that a kernel reaches through `&[T]` and `&mut T`.

use crate::simulator::violation;
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, ViolationKind};
use kernel_tests::{Outcome, on_both};

#[kernel]
fn combine<T: Pod>(x: &[T], y: &mut Exclusive<T>, f: impl Fn(T, T) -> T) {
    y.iter_mut().for_each(|(i, y)| *y = f(x[i], *y));
}

#[kernel]
fn set_all_but<T: Pod + Send>(skipped: usize, value: T, y: &mut Exclusive<T>) {
    y.iter_mut().filter(|(i, _)| *i != skipped).for_each(|(_, y)| *y = value);
}

#[track_caller]
fn first_unwritten<T: Pod>(buffer: &Buffer<T>) -> Option<usize> {
    match buffer.to_vec() {
        Ok(_) => None,
        Err(Error::Violation(bug)) if bug.kind == ViolationKind::Unwritten => bug.index,
        Err(other) => panic!("{other}"),
    }
}

#[test]
fn adding_to_unwritten_memory_shows() -> Outcome {
    let device = Device::simulator();
    let (mut singles, mut doubles, mut integers) =
        (device.uninit(9)?, device.uninit(1)?, device.uninit(9)?);
    device.launch(9, combine(&device.filled(9, 1.0_f32)?, &mut singles, |x, y| y + x))?;
    device.launch(1, combine(&device.filled(1, 1.0_f64)?, &mut doubles, |x, y| x * y))?;
    device.launch(9, combine(&device.filled(9, 1_u32)?, &mut integers, |x, y| x + y))?;
    assert_eq!([first_unwritten(&singles), first_unwritten(&doubles)], [Some(0); 2]);
    assert!(integers.to_vec()?.iter().all(|&sum| sum > 1 << 30));
    Ok(())
}

#[test]
fn an_element_that_was_lent_but_not_written_is_still_unwritten() -> Outcome {
    let device = Device::simulator();
    let mut y = device.uninit(100)?;
    device.launch(100, set_all_but(99, 7_u32, &mut y))?;
    assert_eq!(first_unwritten(&y), Some(99));
    device.launch(100, set_all_but(0, 8, &mut y))?;
    assert_eq!(first_unwritten(&y), None);
    Ok(())
}

#[test]
fn a_value_that_is_the_pattern_by_chance_is_written() -> Outcome {
    let device = Device::simulator();
    let around = Vec::from_iter(0x7FFA_7FD0..0x7FFA_7FE0_u32);
    let (mut words, mut bytes) = (device.uninit(16)?, device.uninit(64)?);
    device.launch(16, combine(&device.upload(&around)?, &mut words, |x, _| x))?;
    assert_eq!(words.to_vec()?, around);
    let lone = [[0, 0x7FFA_7FDB_u32], [0; 2]].repeat(4);
    let lone: &[u8] = bytemuck::cast_slice(&lone);
    device.launch(64, combine(&device.upload(lone)?, &mut bytes, |x, _| x))?;
    assert_eq!(bytes.to_vec()?, lone);
    Ok(())
}

#[test]
fn what_comes_of_an_unwritten_input_is_unwritten() -> Outcome {
    let device = Device::simulator();
    let (mut x, mut y) = (device.uninit::<f32>(40)?, device.zeros(40)?);
    device.fill(&mut x.slice_mut(..32), 1.0)?;
    device.launch(40, combine(&x, &mut y, |x, _| 2.0 * x + 1.0))?;
    assert_eq!(first_unwritten(&y), Some(32));
    Ok(())
}

#[test]
fn a_read_of_an_unwritten_page_is_reported_at_once() -> Outcome {
    if !cfg!(all(unix, debug_assertions)) {
        kernel_tests::skip("only a dev build on Unix guards unwritten pages");
        return Ok(());
    }
    let device = Device::simulator();
    for (len, written) in [(3, 0), (40_000, 1 << 14)] {
        let (mut x, mut y) = (device.uninit::<u32>(len)?, device.zeros(len)?);
        device.fill(&mut x.slice_mut(..written), 1)?;
        device.launch(len, combine(&x, &mut y, |x, _| x / 2))?;
        let bug = violation(&device);
        assert_eq!(
            (bug.kind, bug.buffer.as_deref(), bug.index),
            (ViolationKind::Unwritten, Some("x"), Some(written))
        );
        device.fill(&mut x, 4)?;
        device.launch(len, combine(&x, &mut y, |x, _| x / 2))?;
        assert_eq!(y.to_vec()?, vec![2; len]);
    }
    Ok(())
}

#[kernel]
fn sum_of_first(len: usize, cache: &[u32], sum: &[Slot<u32>]) {
    sum[0].set(cache[..len].iter().sum());
}

on_both! {
    fn a_cache_may_fill_over_time(device) {
        let (mut cache, mut sum) = (device.uninit(5000)?, device.uninit(1)?);
        for len in (0..5000).step_by(700) {
            device.launch(1, sum_of_first(len, &cache, &mut sum))?;
            assert_eq!(sum.to_vec()?, [2 * len as u32]);
            device.launch(700, set_all_but(usize::MAX, 2, &mut cache.slice_mut(len..5000.min(len + 700))))?;
        }
    }
}
