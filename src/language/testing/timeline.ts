/** A simulated clock, and a queue of what is to happen by it. */
import { yieldToEventLoop } from "../../common/event-loop.ts";

interface Job {
  at: number;
  /** Breaks ties in time. Jobs that are equal in that too run in the order in which they were added. */
  order: number;
  /** When the cause that led to it arrived. */
  since: number;
  run(): Promise<void> | void;
}

export class Timeline {
  now = 0;
  readonly #jobs: Job[] = [];

  /** Has `run` called once the clock is at `at`. The result takes that back. */
  later(at: number, run: Job["run"], since = this.now, order = 0): () => void {
    const job = { at, order, since, run };
    this.#jobs.splice(this.#placeAfter(job), 0, job);
    return () => {
      const index = this.#jobs.lastIndexOf(job, this.#placeAfter(job));
      if (index >= 0) this.#jobs.splice(index, 1);
    };
  }

  /** A binary search, since each open wait has a job. */
  #placeAfter({ at, order }: Job): number {
    let [low, high] = [0, this.#jobs.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      const other = this.#jobs[middle] as Job;
      if (other.at < at || (other.at === at && other.order <= order)) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  /** Runs the jobs that are due by `to`, in order. The clock never goes back. */
  async advance(to: number): Promise<void> {
    await yieldToEventLoop();
    for (let job = this.#jobs[0]; job && job.at <= to; job = this.#jobs[0]) {
      this.#jobs.shift();
      this.now = Math.max(this.now, job.at);
      await job.run();
      await yieldToEventLoop();
    }
    this.now = Math.max(this.now, to);
  }

  /** Everything that arrived before this time has been dealt with. */
  completeUntil(): number {
    return this.#jobs.reduce((earliest, job) => Math.min(earliest, job.since), this.now);
  }
}
