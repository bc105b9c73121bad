//! Times the scan for secrets, on a message of 300 bytes and on a text file.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use recado_text::secrets::{self, FileScanner};

const PROSE: &str = "The migration in db/0042_orders.sql fails on the staging copy, because the index \
    on customer_id is built before the backfill. Please move it after the update, run `npm test`, and \
    tell me whether https://ci.test/runs/8812 goes green. The last good commit was 4f1c9a7e2b, from \
    Tuesday. Thanks a lot.";

fn message(criterion: &mut Criterion) {
    let ending_in = |end: &str| format!("{} {end}", &PROSE[..299 - end.len()]);
    let texts = [
        ("plain", ending_in("Bye.")),
        ("with a placeholder", ending_in("postgres://user:password@db")),
        ("with a token", ending_in(&format!("ghp_{}", "k3J9dQ2mZ7xW".repeat(3)))),
    ];
    let mut group = criterion.benchmark_group("300 bytes");
    for (name, text) in texts {
        group.bench_function(name, |bencher| bencher.iter(|| secrets::find(black_box(&text))));
    }
    group.finish();
}

fn file(criterion: &mut Criterion) {
    let (text, mut scanner) =
        (include_str!("../../Cargo.lock").repeat(100), FileScanner::default());
    let mut group = criterion.benchmark_group("file");
    group.throughput(Throughput::Bytes(text.len() as u64));
    group.bench_function("Cargo.lock, 100 times", |bencher| {
        bencher.iter(|| assert!(matches!(scanner.scan(text.as_bytes()), Ok(None))))
    });
    group.finish();
}

criterion_group!(benches, message, file);
criterion_main!(benches);
