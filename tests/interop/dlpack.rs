//! DLPack in and out.

use crate::common::{LATE, double_and_add, fails};
use kernel_runtime::dlpack::sys::{self, DLDevice, DLManagedTensorVersioned, DLTensor};
use kernel_runtime::dlpack::{Dtype, Managed, Tensor};
use kernel_runtime::prelude::*;
use kernel_runtime::{DevicePtr, Error};
use kernel_tests::{on_both, on_gpu, seeded};
use rand::RngExt;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

/// Another library: it owns the numbers from 0 on, and hands out tensors over them.
struct Producer {
    device: Device,
    memory: Buffer<u32>,
    deleted: AtomicUsize,
    /// The memory as the last deleter found it.
    left: Mutex<Vec<u32>>,
}

impl Producer {
    fn new(device: &Device, len: u32) -> Result<Arc<Self>, Error> {
        // Streams of its own, so that nothing orders its work with the consumer's.
        let device = device.info().ordinal.map_or_else(|| Ok(Device::simulator()), Device::gpu)?;
        let memory = device.upload(&Vec::from_iter(0..len))?;
        device.synchronize()?;
        Ok(Arc::new(Self { device, memory, deleted: 0.into(), left: Mutex::default() }))
    }

    fn tensor(
        self: &Arc<Self>,
        (shape, strides, offset): (&[i64], &[i64], u64),
        change: impl FnOnce(&mut DLManagedTensorVersioned),
    ) -> Managed {
        type Kept = (Arc<Producer>, Vec<i64>, Vec<i64>);
        unsafe extern "C" fn delete(managed: *mut DLManagedTensorVersioned) {
            // SAFETY: both boxes were leaked below.
            let kept = unsafe { Box::from_raw(Box::from_raw(managed).manager_ctx.cast::<Kept>()) };
            kept.0.deleted.fetch_add(1, SeqCst);
            *kept.0.left.lock().unwrap() = kept.0.memory.to_vec().unwrap();
        }
        let mut kept: Box<Kept> = Box::new((self.clone(), shape.into(), strides.into()));
        let dl_tensor = DLTensor {
            data: self.memory.as_device_ptr().address() as *mut _,
            device: self.device.info().into(),
            ndim: shape.len() as i32,
            dtype: u32::DTYPE,
            shape: kept.1.as_mut_ptr(),
            strides: if strides.is_empty() { null_mut() } else { kept.2.as_mut_ptr() },
            byte_offset: offset * 4,
        };
        let (manager_ctx, deleter) = (Box::into_raw(kept).cast(), Some(delete as _));
        let mut managed =
            DLManagedTensorVersioned { version: [1, 1], manager_ctx, deleter, flags: 0, dl_tensor };
        change(&mut managed);
        // SAFETY: it is valid, but for what a test spoils in a way that the import must notice.
        unsafe { Managed::from_raw(NonNull::from(Box::leak(Box::new(managed)))) }
    }
}

fn import(stream: &Stream, managed: Managed) -> Result<Tensor<u32>, Error> {
    // SAFETY: the producers here have no work in flight, or have ordered it before `stream`.
    unsafe { Tensor::import(stream, managed) }
}

/// Where each element lies, in C order.
fn places(shape: &[usize], strides: &[isize], offset: usize) -> Vec<usize> {
    shape.iter().zip(strides).fold(vec![offset], |outer, (&len, &stride)| {
        let along = |at: usize| (0..len as isize).map(move |i| at.wrapping_add_signed(i * stride));
        outer.into_iter().flat_map(along).collect()
    })
}

on_both! {
    fn a_kernel_works_in_place_and_the_deleter_comes_after_it(device) {
        let producer = Producer::new(device, 8)?;
        let mut tensor = import(device, producer.tensor((&[2, 3], &[], 1), |_| {}))?;
        assert_eq!((tensor.shape(), tensor.strides()), (&[2, 3][..], &[3, 1][..]));
        let (ones, other) = (device.filled(6, 1)?, device.stream()?);
        other.launch(6, double_and_add(LATE, &ones, &mut tensor.contiguous_mut()?))?;
        assert_eq!(producer.deleted.load(SeqCst), 0);
        drop(tensor);
        assert_eq!(producer.deleted.load(SeqCst), 1);
        assert_eq!(*producer.left.lock().unwrap(), [0, 3, 5, 7, 9, 11, 13, 7]);
    }

    fn a_borrowed_tensor_is_ordered_before_its_streams_later_work(device) {
        let producer = Producer::new(device, 4)?;
        let managed = producer.tensor((&[4], &[], 0), |it| it.deleter = None);
        // SAFETY: the producer has no work in flight, and reads only after a wait for the stream.
        let mut tensor = unsafe { Tensor::<u32>::borrow(device, managed) }?;
        let (ones, other) = (device.filled(4, 1)?, device.stream()?);
        other.launch(4, double_and_add(LATE, &ones, &mut tensor.contiguous_mut()?))?;
        drop(tensor);
        Stream::synchronize(device)?;
        assert_eq!(producer.memory.to_vec()?, [1, 3, 5, 7]);
    }

    fn any_strides_reach_the_producers_elements(device) {
        let (producer, mut random) = (Producer::new(device, 200)?, seeded(6));
        for _ in 0..100 {
            let axes = random.random_range(0..4);
            let shape: Vec<i64> = (0..axes).map(|_| random.random_range(0..5)).collect();
            let strides: Vec<i64> = (0..axes).map(|_| random.random_range(-9..10)).collect();
            let tensor = import(device, producer.tensor((&shape, &strides, 100), |_| {}))?;
            let memory = tensor.memory().to_vec()?;
            let found = places(tensor.shape(), tensor.strides(), tensor.offset());
            let found: Vec<_> = found.into_iter().map(|at| memory[at] as usize).collect();
            let shape: Vec<_> = shape.iter().map(|&len| len as usize).collect();
            let strides: Vec<_> = strides.iter().map(|&by| by as isize).collect();
            let wanted = places(&shape, &strides, 100);
            assert_eq!(found, wanted, "{tensor:?}");
            let span = wanted.iter().max().zip(wanted.iter().min());
            assert_eq!(memory.len(), span.map_or(0, |(high, low)| high - low + 1));
            assert_eq!(tensor.contiguous().is_ok(), wanted.is_sorted_by(|a, b| a + 1 == *b));
        }
        assert_eq!(producer.deleted.load(SeqCst), 100);
    }

    fn a_bad_tensor_says_what_is_wrong_and_is_still_deleted(device) {
        let producer = Producer::new(device, 8)?;
        type Spoil = fn(&mut DLManagedTensorVersioned);
        let cases: [(Spoil, &[&str]); 8] = [
            (|it| it.dl_tensor.dtype = f64::DTYPE, &["wrong dtype", "float64", "uint32"]),
            (|it| it.dl_tensor.dtype.lanes = 4, &["wrong dtype", "uint32x4"]),
            (|it| it.dl_tensor.device = DLDevice { device_type: sys::CUDA, device_id: 9 }, &["wrong device", "GPU 9"]),
            (|it| it.dl_tensor.device.device_type = 10, &["wrong device", "type 10"]),
            (|it| it.dl_tensor.byte_offset = 2, &["wrong layout", "aligned to 4"]),
            (|it| it.dl_tensor.data = null_mut(), &["wrong layout", "0x0"]),
            (|it| it.dl_tensor.ndim = -1, &["wrong layout", "-1 axes"]),
            (|it| it.version = [2, 0], &["DLPack 2.0"]),
        ];
        for (spoil, parts) in cases {
            fails(import(device, producer.tensor((&[4], &[], 0), spoil)), parts);
        }
        fails(import(device, producer.tensor((&[2, -3], &[], 0), |_| {})), &["[2, -3]"]);
        fails(import(device, producer.tensor((&[3], &[i64::MAX], 0), |_| {})), &["overflows"]);
        fails(import(device, producer.tensor((&[1 << 40; 2], &[0; 2], 0), |_| {})), &["overflows"]);
        let turned = import(device, producer.tensor((&[2, 3], &[1, 2], 0), |_| {}))?;
        fails(turned.contiguous(), &["wrong layout", "[1, 2]", "[3, 1]"]);
        assert_eq!(producer.deleted.load(SeqCst), 11);
    }

    fn what_must_not_be_written_is_not(device) {
        let producer = Producer::new(device, 8)?;
        for (flags, why) in [(sys::READ_ONLY, "read-only"), (sys::IS_COPIED, "a copy")] {
            let mut tensor = import(device, producer.tensor((&[8], &[], 0), |it| it.flags = flags))?;
            assert_eq!(tensor.contiguous()?.to_vec()?[7], 7);
            fails(tensor.memory_mut(), &[why]);
            fails(tensor.contiguous_mut(), &[why]);
            // SAFETY: nothing uses the export.
            fails(unsafe { Arc::new(tensor).export(None) }?.into_legacy(), &["read-only"]);
        }
    }

    fn imports_that_overlap_may_only_be_read(device) {
        let producer = Producer::new(device, 8)?;
        let part = |len, offset| import(device, producer.tensor((&[len], &[], offset), |_| {}));
        let (mut low, middle, mut high) = (part(4, 0)?, part(1, 3)?, part(4, 4)?);
        fails(low.memory_mut(), &["overlaps", "this one is written"]);
        high.memory_mut()?;
        drop(middle);
        let kept = low.into_memory()?;
        fails(part(1, 3), &["overlaps", "that one is written"]);
        drop(kept);
        part(1, 3)?;
    }

    fn an_export_is_ordered_before_its_consumer_and_outlives_its_tensor(device) {
        let consumer = device.stream()?;
        let (ones, mut memory) = (device.filled(6, 1)?, device.upload(&[0, 1, 2, 3, 4, 5])?);
        let address = memory.as_device_ptr().address();
        device.launch(6, double_and_add(LATE, &ones, &mut memory))?;
        let tensor = Arc::new(Tensor::strided(memory, &[2, 2], &[-3, 1], 4)?);
        // SAFETY: the stream is alive, and only the import below uses the export.
        let managed = unsafe { Managed::from_legacy(tensor.export(consumer.as_raw())?.into_legacy()?) };
        assert_eq!(managed.tensor()?.data as u64, address + 16);
        let alive = Arc::downgrade(&tensor);
        drop(tensor);
        // SAFETY: it came from `into_raw`.
        let back = import(&consumer, unsafe { Managed::from_raw(managed.into_raw()) })?;
        assert_eq!((back.strides(), back.offset()), (&[-3, 1][..], 3));
        assert_eq!(back.memory().to_vec()?, [3, 5, 7, 9, 11]);
        assert_eq!(alive.strong_count(), 1);
        drop(back);
        assert_eq!(alive.strong_count(), 0);
    }

    fn a_layout_must_fit_its_buffer(device) {
        let six = || device.zeros::<u32>(6);
        fails(Tensor::new(six()?, &[2, 2]), &["does not have 6 elements"]);
        fails(Tensor::strided(six()?, &[2], &[-1], 0), &["leaves a buffer of 6"]);
        fails(Tensor::strided(six()?, &[2, 3], &[3, 1], 1), &["leaves a buffer of 6"]);
        fails(Tensor::strided(six()?, &[2, 3], &[1], 0), &["one stride for each axis"]);
        assert_eq!(Tensor::new(six()?, &[3, 1, 2])?.strides(), [2, 2, 1]);
    }

    fn an_export_that_waits_reports_a_panic(device) {
        let (short, mut memory) = (device.zeros(1)?, device.zeros(2)?);
        device.launch(2, double_and_add(0, &short, &mut memory))?;
        // SAFETY: nothing uses the export.
        fails(unsafe { Arc::new(Tensor::from(memory)).export(None) }, &["out of bounds"]);
    }
}

on_gpu! {
    fn a_host_address_is_refused_on_a_gpu(device) {
        let host = vec![0_u32; 4];
        let first = DevicePtr::<u32>::new(host.as_ptr() as u64);
        // SAFETY: the vector owns the memory.
        let tensor = unsafe { Tensor::from_raw_parts(device, first, &[4], None, true, host) };
        fails(tensor, &["wrong device", "the CPU"]);
    }
}
