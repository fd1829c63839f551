/** Remembers results by their text. It forgets all of them when full, so that texts from events cannot fill memory. */
export function memoize<Result>(most: number, compute: (text: string) => Result): (text: string) => Result {
  const results = new Map<string, Result>();
  return (text) => {
    let result = results.get(text);
    if (result === undefined) {
      result = compute(text);
      if (results.size >= most) results.clear();
      results.set(text, result);
    }
    return result;
  };
}

/** Remembers a result for each object, as long as that lives. */
export function memoizeWeakly<Key extends object, Result>(compute: (key: Key) => Result): (key: Key) => Result {
  const results = new WeakMap<Key, Result>();
  return (key) => {
    const result = results.get(key) ?? compute(key);
    results.set(key, result);
    return result;
  };
}

/** Computes a value when it is first asked for, and then remembers it. */
export function lazily<Result>(compute: () => Result): () => Result {
  let result: Result | undefined;
  return () => (result ??= compute());
}
