/**
 * For the hundreds of short processes that the tests run. Each would spend a third of its CPU time on optimising code
 * that it hardly runs, and on collecting a small heap.
 */
export const SERVICE_FLAGS = ["--liftoff-only", "--min-semi-space-size=16"];
export const COMMAND_FLAGS = [...SERVICE_FLAGS, "--no-opt"];
