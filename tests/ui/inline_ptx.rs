use kernel_runtime::ptx;

fn main() {
    let (mut x, byte) = (0_u32, 0_u8);
    unsafe {
        ptx!("add.u32 {0}, {0}, {1};", inout(reg) x);
        ptx!("nanosleep.u32 1;", in(reg) x);
        ptx!("{ .reg .b32 t;");
        ptx!("mov.u32 {}, 1;", out(freg) x);
        ptx!("mov.u32 {}, 1;", out(reg) x, options(pure));
        ptx!("mov.u32 {}, 1;", out(reg) x, options(nostack));
        ptx!("nanosleep.u32 {};", in(reg) byte);
        ptx!("nanosleep.u32 {};", const 1.5_f32);
    }
}

fn safe() {
    ptx!("exit;");
}
