// The end of a running command's output, for a person to watch.

const KEPT_BYTES = 16 << 10;
const INTERVAL_MS = 100;

/** Calls `show` at a bounded rate, so that a flood of output costs little. */
export function follow(show: (output: string) => void) {
  let tail = Buffer.alloc(0);
  let timer: NodeJS.Timeout | undefined;
  return {
    push(bytes: Buffer): void {
      tail = Buffer.concat([tail, bytes]).subarray(-KEPT_BYTES);
      timer ??= setTimeout(() => {
        timer = undefined;
        show(tail.toString());
      }, INTERVAL_MS);
    },
    stop: () => clearTimeout(timer),
  };
}
