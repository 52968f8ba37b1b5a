// Prints through C's printf, as a Rust program's C or CUDA code does, and dies of SIGKILL.
extern "C" {
    fn printf(format: *const u8, ...) -> i32;
    fn raise(signal: i32) -> i32;
}

fn main() {
    unsafe {
        printf(b"line %d\n\0".as_ptr(), 1);
        printf(b"line %d\n\0".as_ptr(), 2);
        raise(9);
    }
}
