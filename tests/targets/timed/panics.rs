// Rust for --time: a panic that passes through timed functions, a method and a trait's.
mod prover {
    pub struct Guard<T>(pub T);

    impl<T> Drop for Guard<T> {
        #[inline(never)]
        fn drop(&mut self) {
            println!("dropped");
        }
    }

    impl Guard<u64> {
        #[inline(never)]
        pub fn check(&self) -> u64 {
            assert!(self.0 % 4 != 0);
            self.0
        }
    }

    #[inline(never)]
    pub fn commit(value: u64) -> u64 {
        Guard(value).check() + 1
    }
}

fn main() {
    std::panic::set_hook(Box::new(|_| println!("panicked")));
    let count = 100 * std::env::args().count() as u64;
    let results = (0..count).map(|i| std::panic::catch_unwind(|| prover::commit(i)).unwrap_or(0));
    println!("{}", results.sum::<u64>());
}
