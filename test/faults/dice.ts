import fc from "fast-check";

/** Whole numbers below a bound, the same ones for the same seed. */
export function dice(seed: number) {
  const rolls = fc.sample(fc.noBias(fc.nat()), { seed, numRuns: 50_000 });
  let next = 0;
  return (bound: number) => rolls[next++ % rolls.length] % bound;
}
