//! Finding, choosing and mixing devices.

use crate::common::*;
use kernel_runtime::prelude::*;
use kernel_runtime::{DeviceChoice, Error, Event, Graph, HostBuffer, Simulator, Symbol, Tuner};
use kernel_tests::{Outcome, on_both, on_gpu};

#[test]
fn handles_cross_threads() {
    fn shared<T: Send + Sync>() {}
    shared::<(Device, Stream, Event, Graph, Buffer<f32>, HostBuffer<f32>, Symbol<u8>)>();
    shared::<(Tuner, Error)>();
}

#[test]
fn choices_parse_as_people_type_them() {
    for (text, choice) in [
        ("sim", DeviceChoice::Simulator),
        (" SIM\r\n", DeviceChoice::Simulator),
        ("Simulator", DeviceChoice::Simulator),
        ("\t3 ", DeviceChoice::Gpu(3)),
        ("Best", DeviceChoice::Best),
        ("auto ", DeviceChoice::Auto),
    ] {
        assert_eq!(text.parse::<DeviceChoice>().unwrap(), choice);
        assert_eq!(choice.to_string().parse::<DeviceChoice>().unwrap(), choice);
    }
    for bad in ["", "-1", "cpu", "1.0", "99999999999999999999999"] {
        assert_error!(bad.parse::<DeviceChoice>(), NoDevice, format!("`{bad}`"), "`sim`");
    }
}

#[test]
fn the_command_line_names_a_device_in_each_form() {
    let cases: [(&[&str], _); 9] = [
        (&["device=2"], DeviceChoice::Gpu(2)),
        (&["in.png", "--device=sim"], DeviceChoice::Simulator),
        (&["--device", " 1 ", "out.png"], DeviceChoice::Gpu(1)),
        (&[" --Device = SIM"], DeviceChoice::Simulator),
        (&["device=", "4"], DeviceChoice::Gpu(4)),
        (&["device=0", "--device", "best"], DeviceChoice::Best),
        (&["--", "--device=1"], DeviceChoice::Auto),
        (&["device", "--devices=1", "my-device=1"], DeviceChoice::Auto),
        (&[], DeviceChoice::Auto),
    ];
    for (args, choice) in cases {
        assert_eq!(DeviceChoice::from_args(args).unwrap(), choice, "{args:?}");
    }
    assert_error!(DeviceChoice::from_args(["--device"]), NoDevice, "needs a value");
    assert_error!(DeviceChoice::from_args(["device=x"]), NoDevice, "`x`");
}

#[test]
fn a_missing_gpu_is_an_error_that_lists_what_exists() -> Outcome {
    let gpus = Device::list()?;
    let listed = gpus.first().map_or("no GPU (", |gpu| &gpu.name);
    assert_error!(Device::gpu(gpus.len()), NoDevice, format!("no GPU {}", gpus.len()), listed);
    assert_error!(Device::gpu(usize::MAX), NoDevice, "`sim`");
    Ok(())
}

#[test]
fn the_environment_sets_up_the_device() {
    if is_rerun() {
        for _ in 0..2 {
            let device = Device::auto();
            println!("{:?}", device.map(|it| format!("{it} of {}", it.info().memory)));
        }
        return;
    }
    let run = |settings: &[_]| rerun("devices::the_environment_sets_up_the_device", settings);
    let sim = ("KERNEL_DEVICE", " Sim\r\n");
    let text = run(&[sim, ("KERNEL_SIM_ARCH", " SM_80 "), ("KERNEL_SIM_MEMORY", "2 MiB\n")]);
    assert!(text.contains("simulator (sm_80) of 2097152") && !text.contains("note:"), "{text}");
    let text = run(&[sim, ("KERNEL_SIM_ARCH", "8.6"), ("KERNEL_SIM_CHECKS", "OFF")]);
    assert!(text.contains("simulator (sm_86)"), "{text}");
    let text = run(&[sim, ("KERNEL_SIM_CHECKS", "maybe")]);
    assert!(text.contains("KERNEL_SIM_CHECKS is `maybe`, but must be `on` or `off`"), "{text}");
    let text = run(&[("KERNEL_DEVICE", "tpu")]);
    assert!(text.contains("KERNEL_DEVICE: `tpu` is not a device; the choices are"), "{text}");
    let text = run(&[("KERNEL_DEVICE", "77")]);
    assert!(text.contains("there is no GPU 77"), "{text}");
    let text = run(&[("KERNEL_DEVICE", " "), ("CUDA_VISIBLE_DEVICES", "")]);
    assert_eq!(text.matches("so kernels run on the simulator").count(), 1, "{text}");
    assert_eq!(text.matches("simulator (sm_90)").count(), 2, "{text}");
}

#[test]
fn a_simulator_refuses_settings_that_make_no_sense() {
    assert_error!(Simulator::new().workers(0).build(), Invalid, "worker");
    assert_error!(Simulator::new().arch(52).build(), Invalid, "sm_52", "sm_75");
}

on_gpu! {
    fn a_gpu_is_listed_with_its_limits(device) {
        let info = device.info();
        assert_eq!(&Device::list()?[0], info);
        assert!(info.arch >= 75 && info.memory > 1 << 30 && info.multiprocessors > 0, "{info:?}");
        assert!(info.max_shared_per_block >= 64 << 10 && info.driver >= Some(12000), "{info:?}");
        assert!(device.to_string().contains(&info.name));
        assert!(Device::open(DeviceChoice::Best)?.info().arch >= info.arch);
    }

    fn a_launch_ignores_the_context_that_another_library_left_current(device) {
        use cudarc::driver::{CudaContext, result::ctx};
        let mut x = device.filled(8, 1_u32)?;
        device.launch(8, step(0, 2, 0, &mut x))?;
        let foreign = CudaContext::new_non_primary(0, 0)?;
        for context in [foreign.cu_ctx(), std::ptr::null_mut()] {
            // SAFETY: the context is alive, or is none.
            unsafe { ctx::set_current(context) }?;
            device.launch(8, step(0, 2, 1, &mut x))?;
        }
        assert_eq!(x.to_vec()?, [11; 8]);
    }

    fn two_handles_to_one_gpu_share_buffers(device) {
        let (other, mut x) = (Device::gpu(0)?, device.filled(8, 1_u32)?);
        device.launch(8, step(delay(device), 2, 0, &mut x))?;
        other.launch(8, step(0, 1, 5, &mut x))?;
        assert_eq!(x.to_vec()?, [7; 8]);
    }
}

on_both! {
    fn what_belongs_to_another_device_is_refused(device) {
        let other = Device::simulator();
        let (mut theirs, mut ours) = (other.zeros::<u32>(4)?, device.zeros::<u32>(4)?);
        let launch = device.launch(4, add(0, 1, &theirs, &mut ours));
        assert_error!(launch, WrongDevice, "`x` of kernel `add`", "simulator");
        assert_error!(device.fill(&mut theirs, 1), WrongDevice);
        assert_error!(device.upload_into(&[1; 4], &mut theirs), WrongDevice);
        assert_error!(device.download(&theirs, &mut [0; 4]), WrongDevice);
        assert_error!(device.copy(&other.zeros(4)?, &mut theirs), WrongDevice);
        assert_error!(device.wait(&other.event()?), WrongDevice, "event");
        assert_error!(device.event()?.duration_since(&other.event()?), WrongDevice);
        assert_error!(device.replay(&other.record(|_| Ok::<_, kernel_runtime::Error>(()))?), WrongDevice, "graph");
        assert_eq!((theirs.to_vec()?, ours.to_vec()?), (vec![0; 4], vec![0; 4]));
    }

    fn copies_between_devices_follow_the_work_on_both(device) {
        let mut others = vec![Device::simulator()];
        if is_gpu(device) {
            others.push(Device::gpu(Device::list()?.len() - 1)?);
        }
        for other in others {
            let (mut here, mut there) = (device.filled(1000, 1_u32)?, other.uninit(1000)?);
            device.launch(32, step(delay(device), 2, 1, &mut here))?;
            other.copy(&here, &mut there)?;
            other.launch(32, step(0, 10, 0, &mut there))?;
            other.copy(&there.slice(..500), &mut here.slice_mut(500..))?;
            assert_eq!(here.to_vec()?, [[3; 500], [30; 500]].concat(), "with {other}");
        }
    }

    fn a_new_thread_needs_no_setup(device) {
        let mut x = device.filled(4, 3_u32)?;
        let on_new_thread = std::thread::scope(|scope| {
            scope.spawn(|| device.launch(4, step(0, 2, 0, &mut x))).join().unwrap()?;
            scope.spawn(|| device.stream()?.event()?.synchronize()).join().unwrap()
        });
        on_new_thread?;
        assert_eq!(std::thread::spawn(move || x.to_vec()).join().unwrap()?, [6; 4]);
    }
}
