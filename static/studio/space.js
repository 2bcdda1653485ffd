// In a Space's frame, the Hub's page knows who is signed in, and so whose ZeroGPU quota a request should use.

const HUB = "https://huggingface.co";
const PATIENCE_MS = 2000;

/** The headers that say so. Without them, the quota is that of the visitor's address. */
export function quotaHeaders() {
  // Gradio's script sets this once the page around the frame has offered them.
  if (!window.supports_zerogpu_headers) return {};
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = ({ data }) => resolve(data);
    setTimeout(resolve, PATIENCE_MS, {});
    parent.postMessage("zerogpu-headers", HUB, [port2]);
  });
}
