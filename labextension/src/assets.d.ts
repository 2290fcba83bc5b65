declare module "*.txt" {
  const text: string;
  export default text;
}

declare module "*.svg" {
  const text: string;
  export default text;
}

declare module "*/explorer.js" {
  export interface Transport {
    send(message: object): void;
    onMessage(handler: (message: object) => void): () => void;
  }

  /** Draws the device explorer in `element`, and returns the function that removes it. */
  export function mount(element: HTMLElement, transport: Transport): () => void;
}
