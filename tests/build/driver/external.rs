//! Operators on another library's stream, which it may be capturing into a graph.

use super::{mocked, take_calls};
use kernel_runtime::dlpack::sys::{DLManagedTensor, DLTensor};
use kernel_runtime::dlpack::{Dtype, Managed, Tensor};
use kernel_runtime::interop::synchronize_external;
use kernel_runtime::{Error, prelude::*};
use kernel_tests::Outcome;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const DRIVER: [(&str, &str); 1] = [("MOCK_DRIVER", "13000")];

/// As the mock numbers them: another library's stream on GPU 0, and two kinds of memory.
const STREAM: usize = 1 << 9 | 1;
const ON_GPU: usize = 1 << 24;
const PINNED: usize = 1 << 32;

static DELETED: AtomicUsize = AtomicUsize::new(0);

fn mock(function: &str, argument: usize) {
    // SAFETY: the library is the mock, whose functions take at most that. It is never unloaded.
    unsafe {
        let mock = Box::leak(Box::new(libloading::Library::new("libcuda.so.1").unwrap()));
        mock.get::<unsafe extern "C" fn(usize)>(function).unwrap()(argument);
    }
}

fn external() -> Result<Device, Error> {
    // SAFETY: the mock's streams never end, and it runs nothing.
    unsafe { Device::external(0, STREAM) }
}

#[kernel]
fn announce(x: &[Slot<u8>]) {
    println!("{}", x[0].get());
}

fn operator(address: usize) -> Result<(), Error> {
    unsafe extern "C" fn delete(_: *mut DLManagedTensor) {
        DELETED.fetch_add(1, SeqCst);
    }
    let device = external()?;
    let dl_tensor = DLTensor {
        data: std::ptr::without_provenance_mut(address),
        device: device.info().into(),
        ndim: 0,
        dtype: u8::DTYPE,
        shape: null_mut(),
        strides: null_mut(),
        byte_offset: 0,
    };
    let mut scalar = DLManagedTensor { dl_tensor, manager_ctx: null_mut(), deleter: Some(delete) };
    // SAFETY: the description outlives the tensor, and the mock reads no memory.
    let mut x =
        unsafe { Tensor::borrow(&device, Managed::from_legacy(NonNull::from(&mut scalar))) }?;
    device.launch(1, announce(&mut x.contiguous_mut()?))
}

#[test]
fn a_call_is_one_launch_and_even_the_first_can_be_captured() -> Outcome {
    mocked("external::a_call_is_one_launch_and_even_the_first_can_be_captured", &DRIVER, || {
        mock("mock_capture", STREAM);
        operator(ON_GPU)?;
        for stream in [STREAM, 0] {
            mock("mock_capture", stream);
            take_calls();
            operator(ON_GPU)?;
            assert_eq!(take_calls(), "k");
        }
        assert_eq!(DELETED.load(SeqCst), 3);
        operator(PINNED)?;
        assert_eq!(take_calls(), "kew");
        Ok(())
    })
}

#[test]
fn a_capture_holds_no_upload_and_no_lasting_scratch() -> Outcome {
    mocked("external::a_capture_holds_no_upload_and_no_lasting_scratch", &DRIVER, || {
        let device = external()?;
        let mut x = device.zeros::<u8>(1)?;
        let replace = |new: u32| device.with_local(|kept| std::mem::replace(kept, new));
        replace(1);
        mock("mock_capture", STREAM);
        assert_eq!([replace(2), replace(3)], [0, 0]);
        let why = device.upload_into(&[1], &mut x).unwrap_err().to_string();
        assert!(why.contains("can't upload while another library captures"), "{why}");
        mock("mock_capture", 0);
        assert_eq!(replace(4), 1);
        Ok(())
    })
}

#[test]
fn a_replays_panic_is_returned_once_and_not_in_a_capture() -> Outcome {
    mocked("external::a_replays_panic_is_returned_once_and_not_in_a_capture", &DRIVER, || {
        external()?;
        // SAFETY: every context has the legacy default stream.
        let on_default_stream = || unsafe { Device::external(0, 1) }.map(drop);
        let reports: [&dyn Fn() -> Result<(), Error>; 3] =
            [&synchronize_external, &|| external().map(drop), &on_default_stream];
        on_default_stream()?;
        for report in reports {
            mock("mock_panic", 0);
            mock("mock_capture", STREAM);
            external()?;
            mock("mock_capture", 0);
            assert!(matches!(report(), Err(Error::Panic(_))));
            report()?;
        }
        Ok(())
    })
}
