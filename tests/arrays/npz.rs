//! NumPy's archives, and what a failed write leaves behind.

use crate::cases::{Input, counting, edgy_float, refusal, same_floats, shape};
use kernel_array::prelude::*;
use kernel_array::{NpzReader, NpzWriter};
use kernel_tests::{on_both, seeded};
use std::fs;

/// NumPy wrote these, in `data/make.py`.
const STORED: &[u8] = include_bytes!("data/stored.npz");
const COMPRESSED: &[u8] = include_bytes!("data/compressed.npz");

on_both! {
    fn numpys_own_archives_are_read(device) {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("a.npz");
        for bytes in [STORED, COMPRESSED] {
            fs::write(&path, bytes)?;
            let mut npz = NpzReader::open(&path)?;
            assert_eq!(npz.names(), ["table", "mask", "größe", "none", "words", "arr_0"]);
            let table: Array2<f32> = npz.by_name(device, "table")?;
            assert_eq!((table.strides(), table.to_vec()?), (&[1, 2][..], vec![0.0, 1.0, 2.0, 3.0, 4.0, 5.0]));
            assert_eq!(npz.by_name::<bool, Ix1>(device, "mask.npy")?.to_vec()?, [true, false]);
            assert_eq!(npz.by_name::<f64, Ix0>(device, "größe")?.get(())?, 2.5);
            assert_eq!(npz.by_name::<u8, IxDyn>(device, "none")?.shape(), [0, 3]);
            assert_eq!(npz.by_name_as::<u64, Ix1>(device, "arr_0")?.to_vec()?, [0, 1, 2, 3, 4]);

            let error = refusal(npz.by_name::<u8, Ix1>(device, "words"));
            assert!(error.contains("a.npz: array `words`") && error.contains("<U1"), "{error}");
            assert!(refusal(npz.by_name::<u8, Ix1>(device, "x")).contains("no array `x`, only [\"table\""));
        }
    }

    fn a_damaged_archive_is_refused(device) {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("a.npz");
        fs::write(&path, &COMPRESSED[..COMPRESSED.len() / 2])?;
        assert!(refusal(NpzReader::open(&path)).contains("a.npz: "));

        let mut bytes = STORED.to_vec();
        bytes[STORED.windows(4).position(|it| it == 5_f32.to_le_bytes()).unwrap()] ^= 1;
        fs::write(&path, bytes)?;
        assert!(refusal(NpzReader::open(&path)?.by_name::<f32, Ix2>(device, "table")).contains("checksum"));
    }

    fn views_of_any_layout_are_written_and_read_back(device) {
        let (folder, rng) = (tempfile::tempdir()?, &mut seeded(1));
        let arrays: Vec<_> = (0..12).map(|_| {
            let shape = shape(rng, device);
            Input::new(device, rng, &shape, edgy_float)
        }).collect::<Result<_, _>>()?;
        let paths = ["stored.npz", "compressed.npz"].map(|name| folder.path().join(name));
        for (mut npz, path) in [NpzWriter::create(&paths[0])?, NpzWriter::create_compressed(&paths[1])?].into_iter().zip(&paths) {
            for (at, array) in arrays.iter().enumerate() {
                npz.add_array(&at.to_string(), &array.view())?;
            }
            assert!(refusal(npz.add_array("0", &arrays[1].view())).ends_with("already has an array `0`"));
            npz.finish()?;
            let mut npz = NpzReader::open(path)?;
            for (at, array) in arrays.iter().enumerate() {
                same_floats(&npz.by_name(device, &at.to_string())?, &array.model);
            }
        }
        assert!(paths[1].metadata()?.len() < paths[0].metadata()?.len());
    }

    fn a_failed_write_leaves_the_old_file_and_no_other(device) {
        let folder = tempfile::tempdir()?;
        let (path, a) = (folder.path().join("old"), counting(device, 3));
        fs::write(&path, "old")?;
        let failing = || a.select(Axis(0), &Array::from_elem(device, 1, 3)?);
        assert!(refusal(failing()?.write_npy(&path)).contains("index 3"));

        let mut npz = NpzWriter::create(&path)?;
        npz.add_array("a", &a)?;
        assert!(refusal(npz.add_array("b", &failing()?)).contains("index 3"));
        drop(npz);

        let mut npz = NpzWriter::create(&path)?;
        refusal(npz.add_array(&"too long".repeat(9000), &a));
        assert!(refusal(npz.finish()).contains("could not be written"));
        assert_eq!((fs::read_to_string(&path)?, fs::read_dir(&folder)?.count()), ("old".into(), 1));
        assert!(refusal(NpzWriter::create(folder.path().join("no/a.npz"))).contains("a.npz: "));
    }
}

#[cfg(unix)]
#[test]
fn a_write_follows_a_link_and_keeps_the_permissions() -> kernel_tests::Outcome {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let (device, folder) = (kernel_runtime::Device::simulator(), tempfile::tempdir()?);
    let [file, link] = ["file", "link"].map(|name| folder.path().join(name));
    fs::write(&file, "old")?;
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640))?;
    symlink(&file, &link)?;
    counting(&device, 3).write_npy(&link)?;
    assert_eq!(Array1::<i32>::read_npy(&device, &file)?.to_vec()?, [0, 1, 2]);
    assert!(link.is_symlink() && file.metadata()?.permissions().mode() & 0o777 == 0o640);
    Ok(())
}
