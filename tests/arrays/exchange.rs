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
