import { useEffect, useState } from "preact/hooks";

import { messageOf } from "../wording";

/** Load something when the component appears, and again on `reload`. `load` may `report` early values. */
export function useLoaded<T>(load: (report: (value: T) => void, signal: AbortSignal) => Promise<T>) {
  const [state, setState] = useState<{ value?: T; error?: string }>({});
  const [round, setRound] = useState(0);
  useEffect(() => {
    const control = new AbortController();
    const set = (next: typeof state) => control.signal.aborted || setState(next);
    const report = (value: T) => set({ value });
    setState(({ value }) => ({ value }));
    load(report, control.signal).then(report, (error) => set({ error: messageOf(error) }));
    return () => control.abort();
  }, [round]);
  return { ...state, reload: () => setRound((last) => last + 1) };
}

/** Run what a person asked for, and know whether it is under way or has failed. */
export function useAction() {
  const [state, setState] = useState<{ busy: boolean; error?: string }>({ busy: false });
  async function run(action: () => Promise<unknown>) {
    setState({ busy: true });
    try {
      await action();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: messageOf(error) });
    }
  }
  return { ...state, run };
}
