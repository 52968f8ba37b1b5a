// A trim from a method in a module.
extern "C" {
    fn malloc_trim(pad: usize) -> i32;
}

mod prover {
    pub struct Pool(pub i32);
    impl Pool {
        #[inline(never)]
        pub fn release(&mut self) {
            self.0 += unsafe { super::malloc_trim(0) }; // release
        }
    }
}

fn main() {
    let mut pool = prover::Pool(0);
    pool.release();
    println!("{}", pool.0 >= 0);
}
