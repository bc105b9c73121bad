//! Times the broker's three steps for one message. Throughput is counted in steps.

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use recado_benches::Relay;

fn send_lease_read(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("send, lease, read");
    group.throughput(Throughput::Elements(Relay::STEPS.into()));
    for count in [10, 1000] {
        Relay::with(count, |relay| {
            let id = BenchmarkId::new("sessions", count);
            group.bench_function(id, |bencher| bencher.iter(|| relay.pass()));
        });
    }
    group.finish();
}

criterion_group!(benches, send_lease_read);
criterion_main!(benches);
