//! Buffers, slices, casts and host memory.

use crate::common::*;
use bytemuck::{CheckedBitPattern, NoUninit, Zeroable};
use kernel_runtime::prelude::*;
use kernel_runtime::{Access, Arg, DevicePtr, Element, Error, Simulator};
use kernel_tests::{Outcome, on_both, seeded};
use rand::RngExt;
use std::fmt::Debug;

#[derive(Clone, Copy, Debug, PartialEq, NoUninit, CheckedBitPattern)]
#[repr(u8)]
enum Suit {
    Hearts = 3,
    Spades = 9,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(1024))]
struct Page([u32; 256]);

#[kernel]
fn classify(x: &[bool], suits: &mut Exclusive<Suit>) {
    for (i, suit) in suits.iter_mut() {
        *suit = if x[i] { Suit::Hearts } else { *suit };
    }
}

/// Fills all but the ends, so that the start is not aligned to more than an element.
fn check_fill<T: Element + PartialEq + Debug>(device: &Device, old: T, new: T) -> Outcome {
    for len in [3, 1000, (100_000 / size_of::<T>()) + 3] {
        let mut buffer = device.filled(len, old)?;
        device.fill(&mut buffer.slice_mut(1..len - 1), new)?;
        let expected = |i| if i == 0 || i == len - 1 { old } else { new };
        let wrong = buffer.to_vec()?.into_iter().enumerate().find(|&(i, it)| it != expected(i));
        assert_eq!(wrong, None, "{buffer:?}");
    }
    Ok(())
}

/// An argument type of another crate, which reaches all but a buffer's first element.
struct Tail<'a>(&'a Buffer<u32>);

// SAFETY: the access is exactly the elements in the raw value.
unsafe impl Arg<[u32]> for Tail<'_> {
    fn bind(&self) -> ((DevicePtr<u32>, usize), Access<'_>) {
        let access = self.0.access().narrow(4..4 * self.0.len());
        ((access.as_device_ptr(), self.0.len() - 1), access)
    }
}

on_both! {
    fn random_data_comes_back_whole(device) {
        let mut random = seeded(1);
        // Around the size at which an upload starts to wait, and enough to reuse its staging.
        for len in [1, 255, 8191, 8192, 8192, 8192, 8192, 8192, 8193, 100_000] {
            let data: Vec<u64> = (0..len).map(|_| random.random()).collect();
            let (from, mut to) = (device.upload(&data)?, device.uninit(len)?);
            device.copy(&from, &mut to)?;
            let mut back = vec![0; len];
            device.download(&to, &mut back)?;
            assert!(back == data && from.to_vec()? == data, "length {len}");
        }
    }

    fn empty_buffers_and_launches_do_nothing(device) {
        let (mut empty, mut x) = (device.zeros::<u32>(0)?, device.upload(&[1_u32, 2])?);
        device.launch(0, fail(0, 9, &mut x))?;
        device.launch((4, 0), fail(0, 9, &mut x))?;
        device.launch(Grid::new(0, 256), fail(0, 9, &mut x))?;
        device.launch(Grid::new(4, 0), fail(0, 9, &mut x))?;
        device.launch(64, add(0, 1, &device.upload(&[])?, &mut empty))?;
        device.fill(&mut empty, 7)?;
        device.fill(&mut x.slice_mut(2..), 7)?;
        device.copy(&empty, &mut x.slice_mut(1..1))?;
        device.copy(&device.pinned(0)?, &mut empty)?;
        device.upload_into(&[], &mut empty)?;
        device.download(&empty, &mut [])?;
        device.replay(&device.record(|stream| stream.fill(&mut empty, 7))?)?;
        assert_eq!((empty.to_vec()?, x.to_vec()?), (vec![], vec![1, 2]));
        assert_eq!(device.managed::<u8>(0)?.write()?.len(), 0);
        assert_eq!(device.filled(5, ())?.to_vec()?, [(); 5]);
    }

    fn a_fill_repeats_an_element_of_any_size(device) {
        check_fill(device, 1_u8, 200)?;
        check_fill(device, 0_u16, 0x1234)?;
        check_fill(device, -0.0_f32, 1.5)?;
        check_fill(device, 0.25_f64, std::f64::consts::PI)?;
        check_fill(device, 0x0102_0304_0102_0304_u64, u64::MAX)?;
        check_fill(device, [1_u8, 2, 3], [4, 4, 5])?;
        check_fill(device, [1_u8, 2, 1, 2, 1, 2], [1, 2, 3, 4, 1, 2])?;
        check_fill(device, [7_u32; 5000], std::array::from_fn(|i| i as u32))?;
        check_fill(device, Suit::Spades, Suit::Hearts)?;

        let mut bytes = device.zeros::<u8>(9)?;
        device.fill(&mut bytes.slice_mut(1..).cast_mut()?, [1_u8, 2, 3, 4])?;
        assert_eq!(bytes.to_vec()?, [0, 1, 2, 3, 4, 1, 2, 3, 4]);
    }

    fn zeros_are_zeros_in_reused_memory(device) {
        for _ in 0..4 {
            drop(device.filled(4096, u32::MAX)?);
            assert_eq!(device.zeros::<u32>(4096)?.to_vec()?, [0; 4096]);
        }
    }

    fn bools_and_enums_are_elements(device) {
        let mut suits = device.filled(3, Suit::Spades)?;
        device.launch(3, classify(&device.upload(&[true, false, true])?, &mut suits))?;
        assert_eq!(suits.to_vec()?, [Suit::Hearts, Suit::Spades, Suit::Hearts]);
        assert_eq!(suits.cast::<u8>()?.to_vec()?, [3, 9, 3]);
    }

    fn over_aligned_elements_are_aligned(device) {
        let mut kept = Vec::new();
        for len in [0, 1, 2, 3] {
            kept.push(device.zeros::<u8>(1)?);
            let pages = device.filled(len, Page([5; 256]))?;
            assert_eq!(pages.as_device_ptr().address() % 1024, 0);
            assert_eq!(pages.to_vec()?, vec![Page([5; 256]); len]);
            assert_eq!(device.pinned::<Page>(len)?.read()?.as_ptr().addr() % 1024, 0);
        }
    }

    fn slices_and_splits_are_arguments(device) {
        let mut x = device.upload(&[1_u32, 2, 3, 4, 5, 6, 7])?;
        let (left, mut right) = x.split_at_mut(3);
        device.launch(2, add(0, 10, &left.slice(1..), &mut right.slice_mut(..=1)))?;
        assert_eq!(x.to_vec()?, [1, 2, 3, 12, 13, 6, 7]);
        for (i, mut chunk) in x.chunks_mut(3).enumerate() {
            device.launch(3, step(0, 0, i as u32, &mut chunk))?;
        }
        let chunks: Result<Vec<_>, _> = x.chunks(4).map(|chunk| chunk.to_vec()).collect();
        assert_eq!(chunks?, [vec![0, 0, 0, 1], vec![1, 1, 2]]);
    }

    fn other_crates_add_argument_types(device) {
        let (mut x, mut y) = (device.upload(&[1_u32, 2, 3])?, device.uninit(2)?);
        device.launch(3, step(delay(device), 2, 0, &mut x))?;
        let stream = device.stream()?;
        stream.launch(2, add(0, 1, &Tail(&x), &mut y))?;
        assert_eq!(y.to_vec()?, [5, 7]);
    }

    fn casts_check_size_and_alignment(device) {
        let mut x = device.filled(3, 1.0_f32)?;
        device.launch(3, step(0, 1, 1 << 31, &mut x.cast_mut()?))?;
        assert_eq!(x.to_vec()?, [-1.0; 3]);
        assert_eq!(x.slice(..1).cast::<u8>()?.to_vec()?, (-1.0_f32).to_le_bytes());
        assert_error!(x.cast::<u64>(), Invalid, "12 bytes", "u64");
        assert_error!(x.slice(1..).cast::<u64>(), Invalid, "byte 4", "alignment is 8");
        assert_error!(x.cast::<()>(), Invalid, "size is 0");
    }

    fn lengths_must_match(device) {
        let (x, mut y) = (device.zeros::<u8>(3)?, device.filled(4, 1_u8)?);
        assert_error!(device.copy(&x, &mut y), Invalid, "3 elements", "holds 4");
        assert_error!(device.upload_into(&[0; 5], &mut y), Invalid, "5 elements");
        assert_error!(device.download(&y, &mut [0; 2]), Invalid, "holds 2");
        assert_eq!(y.to_vec()?, [1; 4]);
    }

    fn too_much_memory_is_an_error_and_the_device_lives_on(device) {
        assert_error!(device.zeros::<u64>(usize::MAX / 4), Invalid, "overflows");
        assert_error!(device.pinned::<u16>(usize::MAX), Invalid, "overflows");
        let _held = device.uninit::<u8>(64 << 20)?;
        for size in [device.info().memory, 1 << 60] {
            let (result, line) = (device.uninit::<u8>(size), line!());
            let place = format!("{}:{line}", file!());
            assert_error!(&result, OutOfMemory, "CUDA error code=2(CUDA_ERROR_OUT_OF_MEMORY)", place);
            let Err(Error::OutOfMemory { requested, free: Some(free), .. }) = result else {
                panic!("{result:?}")
            };
            assert!(requested == size && 0 < free && free < size, "{requested} {free}");
        }
        assert_eq!(device.filled(2, 1_u8)?.to_vec()?, [1, 1]);
    }

    fn a_buffer_reaches_past_4_gib(device) {
        const FAR: usize = (1 << 30) + 5;
        let mut x = device.uninit::<u32>(FAR + 4)?;
        device.fill(&mut x.slice_mut(..16), 1)?;
        device.upload_into(&[5, 6, 7, 8], &mut x.slice_mut(FAR..))?;
        device.launch(4, step(0, 2, 0, &mut x.slice_mut(FAR..)))?;
        assert_eq!(x.slice(FAR..).to_vec()?, [10, 12, 14, 16]);
        assert_eq!(x.slice(..16).to_vec()?, [1; 16]);
        if is_gpu(device) {
            device.fill(&mut x, 9)?;
            assert_eq!(x.slice(FAR..).to_vec()?, [9; 4]);
        }
        drop(x);
        device.trim()?;
    }

    fn the_host_waits_for_work_on_its_buffers(device) {
        for mut host in [device.pinned::<u32>(64)?, device.managed(64)?] {
            assert_eq!(*host.read()?, [0; 64]);
            host.write()?.fill(2);
            let mut x = device.uninit(64)?;
            device.launch(64, add(delay(device), 1, &host, &mut x))?;
            host.write()?.fill(100);
            device.launch(64, step(delay(device), 2, 0, &mut x))?;
            device.copy(&x, &mut host)?;
            assert_eq!(*host.read()?, [6; 64]);
            device.launch(64, step(delay(device), 1, 1, &mut host))?;
            assert_eq!(*host.read()?, [7; 64]);

            device.launch(64, step(delay(device), 0, 0, &mut x))?;
            device.copy(&host, &mut x)?;
            drop(host);
            assert_eq!(x.to_vec()?, [7; 64]);
        }
    }

    fn an_upload_is_done_with_its_source_even_if_that_is_pinned(device) {
        for len in [16, 1 << 20] {
            let (mut host, mut x) = (device.pinned::<u32>(len)?, device.zeros(len)?);
            host.write()?.fill(1);
            device.launch(1, step(delay(device), 0, 0, &mut x.slice_mut(..1)))?;
            device.upload_into(&host.read()?, &mut x)?;
            host.write()?.fill(2);
            assert_eq!(x.slice(len - 16..).to_vec()?, [1; 16]);
        }
    }

    fn a_forgotten_host_borrow_keeps_the_device_away(device) {
        let mut host = device.pinned::<u32>(4)?;
        std::mem::forget(host.write()?);
        assert_error!(device.fill(&mut host, 1), Invalid, "still borrowed");
    }
}

#[test]
#[should_panic(expected = "2..9 is not within a buffer of 8")]
fn a_slice_past_the_end_panics() {
    Device::simulator().zeros::<u8>(8).unwrap().slice(2..=8);
}

#[test]
fn the_simulator_reports_a_download_of_what_nothing_wrote() -> Outcome {
    let device = Simulator::new().checks(true).build()?;
    let (mut x, mut host) = (device.uninit::<u32>(8)?, device.pinned(8)?);
    device.fill(&mut x.slice_mut(..5), 1)?;
    assert_eq!(x.slice(..5).to_vec()?, [1; 5]);
    assert_error!(x.to_vec(), Violation, "5", format!("{}:{}", file!(), line!()));
    device.copy(&x, &mut host)?;
    assert_error!(host.read().map(drop), Violation, "5");
    assert_eq!(Simulator::new().checks(false).build()?.uninit::<u8>(3)?.to_vec()?.len(), 3);
    Ok(())
}

#[test]
fn a_dropped_buffer_makes_room() -> Outcome {
    let device = Simulator::new().memory(1000).build()?;
    let x = device.zeros::<u8>(600)?;
    assert_eq!(device.free_memory()?, 400);
    assert_error!(device.zeros::<u8>(600), OutOfMemory, "asked for 600 bytes, and 400 are free");
    drop(x);
    assert_eq!(device.zeros::<u8>(1000)?.len(), 1000);
    Ok(())
}
