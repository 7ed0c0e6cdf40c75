//! Every workload under criterion. One iteration is one slice, so read the throughput line.

use std::time::Duration;

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use stormgate_benches::workloads;

fn takes(criterion: &mut Criterion) {
    for workload in workloads::all() {
        let mut group = criterion.benchmark_group(workload.name);
        group
            .throughput(Throughput::Elements(workload.calls() as u64))
            .sampling_mode(SamplingMode::Flat);
        workload.enter(
            |_| true,
            |entries| {
                for mut entry in entries {
                    group.bench_function(entry.name, |bencher| {
                        bencher.iter_custom(|slices| (0..slices).map(|_| (entry.slice)()).sum());
                    });
                }
            },
        );
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(20)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1));
    targets = takes
}
criterion_main!(benches);
