use kernel_runtime::link_cuda;

#[link_cuda]
unsafe extern "C" {}

#[link_cuda(path = "a.cu")]
unsafe extern "C" {}

#[link_cuda(source = "")]
extern "C" {}

#[link_cuda(source = "")]
unsafe extern "C" {
    static COUNT: i32;
}

#[link_cuda(source = "")]
unsafe extern "C" {
    fn generic<T>(x: T);
}

#[link_cuda(source = "")]
unsafe extern "C" {
    #[link_name = "f(); exit"]
    fn text();
}

fn main() {}
