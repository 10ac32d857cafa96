async function (theme) {
  // Sets the theme, and returns a line for each thing that is out of view or has a contrast below 4.5.
  document.documentElement.dataset.theme = theme;
  await new Promise(requestAnimationFrame);
  const faults = new Set();
  const describe = (e) => `${e.localName}.${e.className} "${e.textContent.slice(0, 24)}"`;

  const page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.add(`the page is ${page.scrollWidth} pixels wide`);
  for (const e of document.querySelectorAll(".card, .table, .concerns, .log, dialog")) {
    if (e.scrollWidth > e.clientWidth) faults.add(`${describe(e)} needs ${e.scrollWidth} pixels, and has ${e.clientWidth}`);
  }

  // A canvas reads any CSS colour, and lays one over another as the page does.
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const paint = (colour, alpha = 1) => {
    Object.assign(canvas, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
  };
  const luminance = () => {
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((n) => n / 255).map((n) => (n <= 0.04045 ? n / 12.92 : ((n + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  for (const e of document.body.querySelectorAll("*")) {
    const hasText = [...e.childNodes].some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
    if (!hasText || !e.checkVisibility() || e.closest(":disabled, .pager a:not([href]), title")) continue;
    const styles = [];
    for (let layer = e; layer; layer = layer.parentElement) styles.unshift(getComputedStyle(layer));
    for (const style of styles) paint(style.backgroundColor);
    const behind = luminance();
    const own = styles.at(-1);
    paint(e instanceof SVGElement ? own.fill : own.color, styles.reduce((product, style) => product * style.opacity, 1));
    const contrast = Math.max(luminance() / behind, behind / luminance());
    if (contrast < 4.5) faults.add(`${describe(e)} has a contrast of ${contrast.toFixed(2)}`);
  }
  return [...faults].join("\n");
}
