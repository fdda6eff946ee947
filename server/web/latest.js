// Keeps a slow task in step with fast changes.

const REST = 150; // milliseconds

/**
 * Returns the function to call at each change. One task runs at a time, so none can overtake
 * another. While changes keep coming it is left to finish, since aborting at each would show
 * nothing during a drag. Once they rest, a task that is out of date is aborted.
 * @template T
 * @param {(signal: AbortSignal) => Promise<T>} task
 * @param {{done: (value: T) => void, failed: (error: unknown) => void, busy: (busy: boolean) => void}} on
 */
export function keepUp(task, on) {
  /** @type {AbortController | null} */
  let running = null;
  let outdated = false;
  let timer = 0;

  async function start() {
    clearTimeout(timer);
    running?.abort();
    const { signal } = (running = new AbortController());
    outdated = false;
    try {
      const value = await task(signal);
      if (!signal.aborted) on.done(value);
    } catch (error) {
      if (!signal.aborted && !outdated) on.failed(error);
    }
    if (signal.aborted) return;
    running = null;
    if (outdated) start();
    else on.busy(false);
  }

  return () => {
    if (!running) {
      on.busy(true);
      start();
      return;
    }
    outdated = true;
    clearTimeout(timer);
    timer = setTimeout(start, REST);
  };
}
