/** Gives up on work that cannot be cancelled, such as a query to a server that has stopped answering. */
export function within<Result>(ms: number, work: PromiseLike<Result>): Promise<Result> {
  let timer: NodeJS.Timeout;
  const late = new Promise<never>((_resolve, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer within ${ms / 1000} s`)), ms);
  });
  return Promise.race([work, late]).finally(() => clearTimeout(timer));
}

/**
 * Aborts with any of `stops`, or after `ms` with `reason`. On Node 20 `AbortSignal.timeout` will not do: inside
 * `AbortSignal.any` it is collected as garbage, and never fires.
 */
export function expiring(ms: number, reason: Error, ...stops: (AbortSignal | undefined)[]): AbortSignal {
  const late = new AbortController();
  setTimeout(() => late.abort(reason), ms).unref();
  return AbortSignal.any([late.signal, ...stops.filter((stop) => stop !== undefined)]);
}

/** Callers that come while a call is under way get its result, so that they cannot pile up work. */
export function shared<Result>(call: () => Promise<Result>): () => Promise<Result> {
  let underWay: Promise<Result> | undefined;
  return () => {
    underWay ??= call().finally(() => {
      underWay = undefined;
    });
    return underWay;
  };
}

/** Like `Promise.all`, but a failure is thrown only when all work has ended. */
export async function allEnded<Result>(work: Promise<Result>[]): Promise<Result[]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}
