//! Runs one slice of one workload and prints its calls, for counting instructions under callgrind.

use stormgate_benches::workloads::{self, Workload};

fn main() {
    let usage = "usage: slice <workload, or a capacity to fill with u64 keys> <contestant>";
    let [work, contestant] = [1, 2].map(|index| std::env::args().nth(index).expect(usage));
    let workload = match work.parse() {
        Ok(keys) => Workload::integers("", keys, keys),
        Err(_) => workloads::all().into_iter().find(|workload| workload.name == work).expect(usage),
    };
    workload.enter(
        |name| name == contestant,
        |mut entries| (entries.first_mut().expect(usage).slice)(),
    );
    println!("{}", workload.calls());
}
