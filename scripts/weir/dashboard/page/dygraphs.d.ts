// As much of dygraphs as charts.js uses.

declare class Dygraph {
  static PLUGINS: unknown[];
  static Plugins: { Legend: unknown };
  constructor(element: HTMLElement, rows: number[][], options: object);
  updateOptions(options: object): void;
  resize(): void;
}
