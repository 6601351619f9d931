//! The benchmarks that need Rust. Each prints rows of a Markdown table, with its floor measured in turn with it.

mod calls;
mod imports;
mod served;

use anyhow::{Context, Result};
use std::path::PathBuf;
use std::time::{Duration, Instant};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const ROUNDS: usize = 15;

fn from_env(variable: &str) -> Result<PathBuf> {
    Ok(std::env::var_os(variable).with_context(|| format!("{variable} is not set; use bench/run"))?.into())
}

fn built(plugin: &str) -> Result<PathBuf> {
    Ok(from_env("CATTERY_BUILT")?.join(format!("{plugin}.wasm")))
}

/// A folder for a host, on the disk that the build is on, with these plugins in it.
fn home(plugins: &[&str], config: &str) -> Result<tempfile::TempDir> {
    let home = tempfile::tempdir_in(from_env("CATTERY_BUILT")?)?;
    std::fs::create_dir(home.path().join("plugins"))?;
    std::fs::write(home.path().join("cattery.toml"), config)?;
    for plugin in plugins {
        std::fs::copy(built(plugin)?, home.path().join(format!("plugins/{plugin}.wasm")))?;
    }
    Ok(home)
}

/// The mean time of `times` runs.
async fn time(times: u32, mut work: impl AsyncFnMut() -> Result<()>) -> Result<Duration> {
    let began = Instant::now();
    for _ in 0..times {
        work().await?;
    }
    Ok(began.elapsed() / times)
}

/// Takes turns between the two, so that both see the same machine, and prints their medians.
async fn compare(
    work: &str,
    floor: &str,
    mut ours: impl AsyncFnMut() -> Result<Duration>,
    mut theirs: impl AsyncFnMut() -> Result<Duration>,
) -> Result<()> {
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        rounds[0].push(ours().await?);
        rounds[1].push(theirs().await?);
    }
    let [ours, theirs] = rounds.map(|mut times| {
        times.sort();
        times[ROUNDS / 2]
    });
    let ratio = ours.div_duration_f64(theirs);
    let verdict = if ratio < 1.0 { format!("{:.1}x as fast", 1.0 / ratio) } else { format!("{ratio:.2}x its time") };
    println!("| {work} | {ours:.1?} | {floor} {theirs:.1?} | {verdict} |");
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let names: Vec<_> = std::env::args().skip(1).collect();
    let wanted = |name| names.is_empty() || names.iter().any(|wanted| wanted == name);
    if wanted("calls") {
        calls::run().await?;
    }
    if wanted("imports") {
        imports::run().await?;
    }
    if wanted("served") {
        served::run().await?;
    }
    Ok(())
}
