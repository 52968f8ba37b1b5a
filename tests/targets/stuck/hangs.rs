// Two threads that each hold the mutex that the other wants.
use std::sync::{Barrier, Mutex};

fn transfer(from: &Mutex<u32>, to: &Mutex<u32>, both: &Barrier) {
    let own = from.lock().unwrap();
    both.wait();
    let mut other = to.lock().unwrap(); // transfer
    *other += *own;
}

fn main() {
    let (a, b, both) = (Mutex::new(1), Mutex::new(2), Barrier::new(2));
    std::thread::scope(|scope| {
        let one = scope.spawn(|| transfer(&a, &b, &both));
        scope.spawn(|| transfer(&b, &a, &both));
        one.join().unwrap(); // join
    });
}
