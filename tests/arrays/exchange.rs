//! NumPy's files and DLPack's tensors.

use crate::cases::{counting, refusal, same};
use kernel_array::prelude::*;
use kernel_runtime::dlpack::Tensor;
use kernel_tests::on_both;
use std::sync::Arc;

/// A file as NumPy writes it.
fn npy(dtype: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': {shape}, }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), data].concat()
}

on_both! {
    fn npy_files_are_read_and_written(device) {
        let name = format!("kernel array {} {:?}.npy", std::process::id(), device.info().ordinal);
        let path = std::env::temp_dir().join(name);
        let a = counting(device, (3, 4));
        for view in [a.view(), a.t(), a.slice(s![..;-1, ..;2]), a.slice(s![..0, ..])] {
            view.write_npy(&path)?;
            same(&Array2::read_npy(device, &path)?, &*view.to_ndarray()?);
        }

        std::fs::write(&path, npy(">u2", "True", "(2, 2)", &[0, 1, 0, 2, 0, 3, 1, 0]))?;
        let read = ArrayD::<u16>::read_npy(device, &path)?;
        assert_eq!((read.strides(), read.to_vec()?), (&[1, 2][..], vec![1, 3, 2, 256]));
        assert!(refusal(Array2::<f32>::read_npy(device, &path)).contains(">u2"));
        assert!(refusal(Array1::<u16>::read_npy(device, &path)).contains("ndim"));
        std::fs::write(&path, npy("<u2", "False", "(1000000, 1000000)", &[0; 8]))?;
        assert!(refusal(Array2::<u16>::read_npy(device, &path)).contains("8 bytes are too few"));
        std::fs::remove_file(&path)?;
        assert!(refusal(Array2::<u16>::read_npy(device, &path)).starts_with(&*path.to_string_lossy()));
    }

    fn npy_files_of_any_real_type_are_converted(device) {
        let name = format!("kernel array as {} {:?}.npy", std::process::id(), device.info().ordinal);
        let path = std::env::temp_dir().join(name);
        for (kind, big_endian, wanted) in [
            ("f2", &[0xc1, 0][..], -2.5),
            ("f4", &(-2.5_f32).to_be_bytes(), -2.5),
            ("f8", &0.1_f64.to_be_bytes(), 0.1),
            ("b1", &[1], 1.0),
            ("i1", &[0xfe], -2.0),
            ("i2", &(-300_i16).to_be_bytes(), -300.0),
            ("i4", &(-70_000_i32).to_be_bytes(), -70_000.0),
            ("i8", &(-5_000_000_000_i64).to_be_bytes(), -5e9),
            ("u1", &[0xfe], 254.0),
            ("u2", &60_000_u16.to_be_bytes(), 6e4),
            ("u4", &4_000_000_000_u32.to_be_bytes(), 4e9),
            ("u8", &10_000_000_000_000_000_000_u64.to_be_bytes(), 1e19),
        ] {
            for (order, data) in [('>', big_endian.to_vec()), ('<', big_endian.iter().rev().copied().collect())] {
                std::fs::write(&path, npy(&format!("{order}{kind}"), "False", "(2,)", &data.repeat(2)))?;
                assert_eq!(Array1::<f64>::read_npy_as(device, &path)?.to_vec()?, [wanted; 2], "{order}{kind}");
            }
        }
        std::fs::remove_file(&path)?;
    }

    fn strided_tensors_come_in_as_views(device) {
        let source = Arc::new(counting(device, (3, 4)).slice_move(s![..;-1, 1..;2]).reversed_axes().into_tensor());
        // SAFETY: the export waits for the work, and nothing uses the source while the import lives.
        let mut tensor = unsafe { Tensor::<i32>::import(device, source.export(None)?) }?;
        let view = ArrayView::<_, Ix2>::from_tensor(device, &tensor)?;
        assert_eq!((view.strides(), view.to_vec()?), (&[2, -4][..], vec![9, 5, 1, 11, 7, 3]));
        assert!(refusal(ArrayView::<_, Ix1>::from_tensor(device, &tensor)).contains("[2, 3]"));
        ArrayViewMut::<_, Ix2>::from_tensor(device, &mut tensor)?.slice_mut(s![1, ..]).fill(-1)?;
        drop(tensor);
        assert_eq!(source.memory().to_vec()?, [0, 1, 2, -1, 4, 5, 6, -1, 8, 9, 10, -1]);

        let mut repeated = Tensor::strided(device.upload(&[1, 2, 3])?, &[2, 2], &[0, 1], 1)?;
        assert_eq!(ArrayView::<_, IxDyn>::from_tensor(device, &repeated)?.to_vec()?, [2, 3, 2, 3]);
        assert!(refusal(ArrayViewMut::<_, Ix2>::from_tensor(device, &mut repeated)).contains("overlap"));
        assert_eq!(counting(device, (3, 4)).slice_move(s![3.., 1..]).into_tensor().shape(), [0, 3]);
    }
}
