// Prints two lines, with println! or through a BufWriter, and dies of SIGKILL.
extern "C" {
    fn raise(signal: i32) -> i32;
}

fn main() {
    #[cfg(buffered)]
    let mut out = std::io::BufWriter::new(std::io::stdout());
    for i in 1..3 {
        #[cfg(buffered)]
        std::io::Write::write_fmt(&mut out, format_args!("line {}\n", i)).unwrap();
        #[cfg(not(buffered))]
        println!("line {}", i);
    }
    unsafe { raise(9) };
}
