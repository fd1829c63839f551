/** A file's text. The build takes the import's `type: "text"`, and vitest its `?raw`. */
declare module "*?raw" {
  const text: string;
  export default text;
}
