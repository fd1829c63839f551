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
