/** A calendar in wall time. It knows nothing of zones or days off. */
export interface Pattern {
  /** The first match after `wall`, or null when there is none. */
  next(wall: number): number | null;
  /** No match is later than this. */
  last: number | null;
  /** A simple superset of the matches, from which the alarm is made. */
  outline: Outline;
}

/** Every combination of these times of day, on any of these days. */
export interface Outline {
  hours: number[];
  minutes: number[];
  seconds: number[];
  days: Days[];
}

/** The days that are one of the weekdays (0 is Sunday) and pass the test. */
export interface Days {
  weekdays: number[];
  test(month: number, day: number, daysInMonth: number): boolean;
}

/** 0, 1, … `length` − 1 */
export function upTo(length: number): number[] {
  return Array.from({ length }, (_, index) => index);
}

export function greatestCommonDivisor(a: number, b: number): number {
  return b === 0 ? a : greatestCommonDivisor(b, a % b);
}

/** The remainder that is never negative. */
export function modulo(value: number, divisor: number): number {
  return ((value % divisor) + divisor) % divisor;
}
