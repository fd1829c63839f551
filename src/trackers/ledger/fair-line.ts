/** Shares the calls that one worker makes to one tracker among repositories, and then among definitions. */

/** A small forge stores one issue at a time, and with many requests at once it answers none in time. */
const CALLS_AT_ONCE = 4;
/** While calls are slow, a repository that has no call under way may make one on top, up to this many in all. */
const MOST_CALLS = 8;
const SLOW_MS = 1000;
/** How many calls of one definition keep waiting for a slow repository, so that it is never left idle. */
export const KEPT_WAITING = 4;

export interface Caller {
  repo: string;
  lineage: string;
  /** Whether it can be turned away, to come back later. */
  mayLeave: boolean;
}

interface Turn extends Caller {
  slow: boolean;
  answer(end: (() => void) | null): void;
}

export class FairLine {
  private readonly underWay = new Set<Turn>();
  private readonly waiting = new Set<Turn>();

  isFull(): boolean {
    return this.underWay.size >= CALLS_AT_ONCE;
  }

  waitingFor(repo: string): number {
    return count(this.waiting, (turn) => turn.repo === repo);
  }

  /** Waits for a turn, and gives the function that ends it. Null if the caller is turned away. */
  enter(caller: Caller): Promise<(() => void) | null> {
    return new Promise((answer) => {
      this.waiting.add({ ...caller, slow: false, answer });
      this.advance();
    });
  }

  private advance(): void {
    for (let turn = this.next(); turn; turn = this.next()) this.begin(turn);
    const slowRepos = [...this.underWay]
      .map(({ repo }) => repo)
      .filter((repo) => this.callsTo(repo).every(({ slow }) => slow));
    const kept: Turn[] = [];
    for (const turn of this.waiting) {
      if (!slowRepos.includes(turn.repo)) continue;
      const ahead = count(kept, ({ repo, lineage }) => repo === turn.repo && lineage === turn.lineage);
      if (turn.mayLeave && ahead >= KEPT_WAITING) {
        this.waiting.delete(turn);
        turn.answer(null);
      } else kept.push(turn);
    }
  }

  /** The first of those whose repository, and then whose definition, has the fewest calls under way. */
  private next(): Turn | undefined {
    const hasRoomOnTop = this.underWay.size < MOST_CALLS && count(this.underWay, ({ slow }) => !slow) < CALLS_AT_ONCE;
    if (this.isFull() && !hasRoomOnTop) return undefined;
    let best: { turn: Turn; load: number } | undefined;
    for (const turn of this.waiting) {
      const ofDefinition = count(this.underWay, ({ lineage }) => lineage === turn.lineage);
      const load = this.callsTo(turn.repo).length * (MOST_CALLS + 1) + ofDefinition;
      if (!best || load < best.load) best = { turn, load };
      if (load === 0) break;
    }
    return best && (!this.isFull() || this.callsTo(best.turn.repo).length === 0) ? best.turn : undefined;
  }

  private begin(turn: Turn): void {
    this.waiting.delete(turn);
    this.underWay.add(turn);
    const timer = setTimeout(() => {
      turn.slow = true;
      this.advance();
    }, SLOW_MS);
    turn.answer(() => {
      clearTimeout(timer);
      this.underWay.delete(turn);
      this.advance();
    });
  }

  private callsTo(repo: string): Turn[] {
    return [...this.underWay].filter((turn) => turn.repo === repo);
  }
}

function count(turns: Iterable<Turn>, matches: (turn: Turn) => boolean): number {
  return [...turns].filter(matches).length;
}
