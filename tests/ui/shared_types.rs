use kernel_runtime::{export_cuda, link_cuda};

struct Point(u8, u32);

#[link_cuda(source = "")]
unsafe extern "C" {
    fn takes_a_slice(values: &[f32]);
}

#[export_cuda]
fn second(point: Point) -> u32 {
    u32::from(point.0) + point.1
}

fn main() {}
