//! Rebuilds when a file is added to what the binary carries, which `include_dir!` cannot notice.

fn main() {
    for folder in ["web", "sdk", "templates", "wit"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
