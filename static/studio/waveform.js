// Draws sound as a row of bars.

const BAR_PITCH = 4; // CSS pixels

/**
 * Keeps a canvas showing what `read` gives: `peaks` from 0 to `full`, spread over `span` of them, and those from
 * `solid[0]` to `solid[1]` in full colour. What has not come yet is a dotted line. Returns the function that draws.
 */
export function waveform(canvas, read) {
  const draw = () => paint(canvas, read());
  new ResizeObserver(draw).observe(canvas);
  // A canvas does not follow a change between light and dark by itself.
  new MutationObserver(draw).observe(document.body, { attributeFilter: ["class"] });
  return draw;
}

function paint(canvas, { peaks, full, span, solid }) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { strokeStyle: getComputedStyle(canvas).color, lineWidth: 2.5, lineCap: "round" });

  const bars = Math.floor(width / BAR_PITCH);
  for (let bar = 0; bar < bars; bar++) {
    const first = Math.floor((bar * span) / bars);
    const last = Math.min(peaks.length, Math.max(first + 1, Math.floor(((bar + 1) * span) / bars)));
    let peak = 0;
    for (let i = first; i < last; i++) peak = Math.max(peak, peaks[i]);
    const reach = 0.1 + 0.45 * height * (peak / full) ** 0.7; // the power lifts quiet sounds into view
    const x = ((bar + 0.5) * width) / bars;
    pen.globalAlpha = first >= peaks.length ? 0.25 : last > solid[0] && first < solid[1] ? 1 : 0.4;
    pen.beginPath();
    pen.moveTo(x, height / 2 - reach);
    pen.lineTo(x, height / 2 + reach);
    pen.stroke();
  }
}
