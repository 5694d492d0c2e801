// Served as it is by toolcell, and through sdk.js by the TypeScript SDK.

/** Adds two numbers. */
export function add(a: number, b: number): number {
  return a + b;
}

/** Counts primes, by trial division. */
export function primes(below: number): number {
  let count = 0;
  for (let number = 2; number < below; number++) {
    let divisor = 2;
    while (divisor * divisor <= number && number % divisor) divisor++;
    if (divisor * divisor > number) count++;
  }
  return count;
}
