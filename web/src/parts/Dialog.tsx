import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

import { IconButton } from "./Icon";

export function Dialog(props: { title: string; close: () => void; children: ComponentChildren }) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current!;
    element.showModal();
    return () => element.close(); // gives the focus back
  }, []);
  return (
    <dialog ref={dialog} aria-label={props.title} onCancel={props.close}>
      <h2>{props.title}</h2>
      {props.children}
      <IconButton icon="cross" label="Close" onClick={props.close} />
    </dialog>
  );
}
