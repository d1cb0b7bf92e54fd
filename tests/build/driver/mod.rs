//! The runtime under drivers and GPUs that no one machine has, played by `mock_driver.c`.

mod external;

use crate::project::repository;
use kernel_runtime::prelude::*;
use kernel_runtime::{Error, ptx};
use kernel_tests::Outcome;
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Runs the test `name` again under the mock, once with each of `settings`, and there calls `body`.
fn mocked(name: &str, settings: &[(&str, &str)], body: fn() -> Outcome) -> Outcome {
    if std::env::var_os("MOCK_DRIVER").is_some() {
        return body();
    }
    let folder = tempfile::tempdir()?;
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o"]).arg(folder.path().join("libcuda.so.1"));
    assert!(cc.arg(repository().join("tests/build/mock_driver.c")).status()?.success());
    for (variable, value) in settings {
        let mut test = Command::new(std::env::current_exe()?);
        test.args(["--exact", &format!("driver::{name}")]).env_remove("KERNEL_DEVICE");
        test.env("LD_LIBRARY_PATH", folder.path()).env("MOCK_DRIVER", "13000");
        let output = test.env(variable, value).output()?;
        let text = String::from_utf8(output.stdout)?;
        assert!(output.status.success() && text.contains("1 passed"), "{variable}={value}: {text}");
    }
    Ok(())
}

#[test]
fn the_toolkits_stub_is_an_error() -> Outcome {
    mocked("the_toolkits_stub_is_an_error", &[("MOCK_STUB", "1")], || {
        let why = Device::auto().unwrap_err().to_string();
        assert!(why.contains("stub") && why.contains("LD_LIBRARY_PATH"), "{why}");
        Ok(())
    })
}

#[test]
fn an_integrated_gpu_may_take_more_than_it_calls_free() -> Outcome {
    let settings = [("MOCK_INTEGRATED", "1"), ("MOCK_DRIVER", "13000")];
    mocked("an_integrated_gpu_may_take_more_than_it_calls_free", &settings, || {
        let result = Device::gpu(0)?.uninit::<u8>(8 << 30);
        match std::env::var_os("MOCK_INTEGRATED") {
            Some(_) => assert_eq!(result?.len(), 8 << 30),
            None => assert!(matches!(result, Err(Error::OutOfMemory { .. }))),
        }
        Ok(())
    })
}

#[kernel]
fn newer_from_sm_89(x: &[Slot<u8>]) {
    if arch::at_least::<89>() {
        // SAFETY: it is no instruction.
        unsafe { ptx!(".version 8.4", simulator {}) };
        x[0].set(1);
    }
}

#[test]
fn a_variant_that_is_too_new_for_the_driver_yields_to_an_older_one() -> Outcome {
    let settings = [("MOCK_DRIVER", "12020"), ("MOCK_DRIVER", "12040")];
    mocked("a_variant_that_is_too_new_for_the_driver_yields_to_an_older_one", &settings, || {
        let device = Device::gpu(0)?;
        let info = device.kernel_info(&newer_from_sm_89(&mut device.zeros(1)?))?;
        assert_eq!(info.arch, Some(if device.info().driver == Some(12040) { 89 } else { 75 }));
        Ok(())
    })
}

#[test]
fn the_callers_context_stays_current() -> Outcome {
    mocked("the_callers_context_stays_current", &[("MOCK_DRIVER", "13000")], || {
        use cudarc::driver::sys::{cuCtxGetCurrent, cuCtxSetCurrent};
        for (callers, ordinal) in [(0, 1), (1, 1), (2, 0), (2, 1), (1, 0)] {
            let check = |step: &str| {
                let mut current = std::ptr::null_mut();
                // SAFETY: the mock takes any number for a context.
                _ = unsafe { cuCtxGetCurrent(&mut current) };
                assert_eq!(current.addr(), callers, "after {step} on GPU {ordinal}");
            };
            // SAFETY: as above.
            _ = unsafe { cuCtxSetCurrent(std::ptr::without_provenance_mut(callers)) };
            let device = Device::gpu(ordinal)?;
            let (stream, mut x, pinned) =
                (device.stream()?, device.zeros(8)?, device.pinned::<u8>(8)?);
            check("allocating");
            for stream in [&stream, &stream, &device] {
                stream.launch(1, newer_from_sm_89(&mut x))?;
                check("a launch");
            }
            device.event()?.synchronize()?;
            check("a wait");
            drop((x, pinned, stream, device));
            check("dropping");
        }
        Ok(())
    })
}

#[kernel]
fn xor_windows(from: &[u8], reach: u32, to: &[Slot<u8>]) {
    let at = thread::global_index();
    to[at].set((0..reach as usize).fold(from[at], |all, step| all ^ from[at + step + 1]));
}

#[test]
fn each_launch_gets_the_verdict_for_its_own_arguments_and_grid() -> Outcome {
    let name = "each_launch_gets_the_verdict_for_its_own_arguments_and_grid";
    mocked(name, &[("MOCK_DRIVER", "13000")], || {
        static VERDICT: AtomicU64 = AtomicU64::new(0);
        let device = Device::gpu(0)?;
        let (from, mut to) = (device.zeros(128)?, device.zeros(128)?);
        // SAFETY: the library is the mock, whose variable has this type.
        unsafe {
            let mock = libloading::Library::new("libcuda.so.1")?;
            **mock.get::<*mut *mut u64>("mock_verdict")? = VERDICT.as_ptr();
        }
        let launches = [(64, 0, 2), (63, 0, 2), (64, 0, 2), (64, 1, 2), (64, 1, 1), (64, 1, 2)];
        for (len, reach, blocks) in launches.into_iter().flat_map(|launch| [launch; 3]) {
            device
                .launch(Grid::new(blocks, 32), xor_windows(&from.slice(..len), reach, &mut to))?;
            let fits = (reach + blocks * 32) as usize <= len;
            assert_eq!(
                VERDICT.load(Relaxed),
                u64::from(fits),
                "{blocks} blocks, reach {reach}, length {len}"
            );
        }
        Ok(())
    })
}

/// The mock's log since the last call.
fn take_calls() -> String {
    let mut log = [0_u8; 1 << 12];
    // SAFETY: the library is the mock, whose function has this signature, and the log fits.
    unsafe {
        let mock = libloading::Library::new("libcuda.so.1").unwrap();
        mock.get::<unsafe extern "C" fn(*mut u8)>("mock_take_calls").unwrap()(log.as_mut_ptr());
    }
    std::ffi::CStr::from_bytes_until_nul(&log).unwrap().to_str().unwrap().into()
}

#[test]
fn a_profile_queues_work_behind_a_gate_and_never_waits_at_one() -> Outcome {
    let name = "a_profile_queues_work_behind_a_gate_and_never_waits_at_one";
    mocked(name, &[("MOCK_DRIVER", "13000")], || {
        let device = Device::gpu(1)?;
        let (mut x, pinned) = (device.zeros(8)?, device.pinned::<u8>(8)?);
        let launch = |x: &mut Buffer<u8>| device.launch(Grid::new(1, 256), newer_from_sm_89(x));
        let graph = device.record(|_| (0..33).try_for_each(|_| launch(&mut x)))?;
        let profile = device.profile(|| {
            take_calls();
            launch(&mut x)?;
            device.fill(&mut x, 1)?;
            assert_eq!(take_calls(), "gEKEgEFE");
            device.copy(&pinned, &mut x)?;
            device.upload_into(&[0; 8], &mut x)?;
            device.download(&x, &mut [0; 8])?;
            assert_eq!(take_calls(), "eceeceecwew");
            device.replay(&graph)?;
            assert_eq!(take_calls(), format!("gE{}gEKE", "KE".repeat(32)));
            Ok::<_, Error>(())
        })?;
        assert!(take_calls().bytes().all(|call| call == b'w'));
        launch(&mut x)?;
        assert_eq!(take_calls(), "k");

        let row = &profile.rows()[0];
        assert_eq!((&*row.name, row.count, row.time.as_millis()), ("newer_from_sm_89", 34, 34));
        let kernel = row.kernel.as_ref().unwrap();
        assert_eq!((kernel.registers, kernel.occupancy.fraction), (Some(40), 0.5));
        let table = profile.to_string();
        let expected = [
            "Share    Time  Count    Mean  GB/s  Block  Registers  Occupancy  Name",
            "89.5%  34.0ms     34   1.0ms          256         40        50%  newer_from_sm_89",
            " 2.6%   1.0ms      1   1.0ms   0.0                               fill",
        ];
        assert_eq!(Vec::from_iter(table.lines().skip(1).take(3)), expected, "{table}");
        Ok(())
    })
}
