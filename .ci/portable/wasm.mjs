// Runs src/lib.rs on a clock that reads 0 until it is set, and then jumps 56 years.
import assert from "node:assert/strict";
import { getRandomValues } from "node:crypto";
import { readFileSync } from "node:fs";

const SECOND = 1_000_000_000n;
const SET = 56n * 365n * 86_400n * SECOND;
const times = [0n, 0n, SET, SET + 30n * SECOND];
const granted = [];
const host = {
  host_nanos: () => times[granted.length],
  host_random: () => getRandomValues(new BigUint64Array(1))[0],
  host_report: (count) => granted.push(count),
};
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), { host });
instance.exports.storm(times.length);
assert.deepEqual(granted, [20, 0, 20, 5]);
console.log("wasm32 granted", granted);
