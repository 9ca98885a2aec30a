//! The built-in workflows are compiled in, and cargo would not notice a new file among them.

fn main() {
    println!("cargo::rerun-if-changed=workflows");
}
