// SVG charts.

const PLOT_LEFT = 38, PLOT_RIGHT_MARGIN = 14;
const TIME_TICK_STEPS_S = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600];

// Returns the function that maps [domainStart, domainEnd] onto [rangeStart, rangeEnd].
function createLinearScale(domainStart, domainEnd, rangeStart, rangeEnd) {
  return (value) => rangeStart + ((value - domainStart) / (domainEnd - domainStart || 1)) * (rangeEnd - rangeStart);
}

const computeTicks = ([low, high]) => [0, 1, 2, 3, 4].map((index) => low + (index * (high - low)) / 4);
const formatTick = (value) => String(+value.toFixed(2));
const drawCenteredText = (x, y, text) => createSvg("text", { x, y, "text-anchor": "middle" }, text);

function drawGridLines(ticks, scaleY, width) {
  return ticks.map((tick) => [
    createSvg("line", { x1: PLOT_LEFT, x2: width - PLOT_RIGHT_MARGIN, y1: scaleY(tick), y2: scaleY(tick), stroke: "var(--border)" }),
    createSvg("text", { x: PLOT_LEFT - 8, y: scaleY(tick) + 4, "text-anchor": "end" }, formatTick(tick)),
  ]);
}

// Calls `drawChart(width)` again on each resize, so that labels keep their size on a narrow screen.
// The returned element has a `redraw` method.
function renderResponsiveChart(drawChart) {
  let width = Math.min(innerWidth, 1040) - 82;
  const container = createHtml("div", { class: "chart" }, drawChart(width));
  container.redraw = () => container.replaceChildren(drawChart(width));
  new ResizeObserver(() => {
    if (container.clientWidth && container.clientWidth !== width) {
      width = container.clientWidth;
      container.redraw();
    }
  }).observe(container);
  return container;
}

function renderLegend(entries) {
  return createHtml("div", { class: "legend" }, entries.map(({ name, color, className = "line" }) =>
    createHtml("span", {}, createHtml("i", { class: className, style: `background:${color}` }), name)));
}

// Each of `seriesList` is {name, color, strokeWidth, points: [[timeS, value]]}. A point covers one second.
// Each of `overlays` is {name, color, className: "band" | "cut", intervals: [[startS, endS]]}.
function renderTimeChart(seriesList, valueRange, height, overlays = [], endTimeS = null) {
  const startS = Math.min(...seriesList.map((series) => series.points[0][0]));
  const endS = endTimeS ?? Math.max(...seriesList.map((series) => series.points.at(-1)[0])) + 1;
  const isTall = height > 150;

  function drawChart(width) {
    const scaleX = createLinearScale(startS, endS, PLOT_LEFT, width - PLOT_RIGHT_MARGIN);
    const scaleY = createLinearScale(...valueRange, height - 24, 6);
    const getClampedX = (timeS) => scaleX(Math.max(startS, Math.min(timeS, endS)));
    const getCenterX = (timeS) => scaleX((timeS + Math.min(timeS + 1, endS)) / 2);
    const stepS = TIME_TICK_STEPS_S.find((step) => (endS - startS) / step <= width / 75) || 14400;
    const timeTicks = [];
    for (let timeS = Math.ceil(startS / stepS) * stepS; timeS <= endS; timeS += stepS) timeTicks.push(timeS);

    const drawOverlay = ({ name, color, className, intervals }) => intervals.map(([fromS, toS]) => {
      const x = getClampedX(fromS);
      return createSvg("rect", { class: className, x, width: Math.max(getClampedX(toS) - x, 1.5), y: 6, height: height - 30, fill: color },
        createSvg("title", {}, `${name}: ${formatTimestamp(fromS)}`));
    });
    const drawSeries = ({ name, color, strokeWidth = 2, points }) => [
      createSvg("polyline", {
        points: points.map(([timeS, value]) => `${getCenterX(timeS).toFixed(1)},${scaleY(value).toFixed(1)}`).join(" "),
        fill: "none", stroke: color, "stroke-width": strokeWidth, "stroke-linejoin": "round",
      }),
      points.length <= width / 16 && points.map(([timeS, value]) =>
        createSvg("circle", { cx: getCenterX(timeS), cy: scaleY(value), r: 3, fill: color },
          createSvg("title", {}, `${name} at ${formatTimestamp(timeS)}: ${formatScore(value)}`))),
    ];
    return createSvg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": seriesList.map((series) => series.name).join(", ") },
      overlays.map(drawOverlay),
      drawGridLines(computeTicks(valueRange).filter((_, index) => isTall || index % 2 === 0), scaleY, width),
      timeTicks.map((timeS) => drawCenteredText(scaleX(timeS), height - 4, formatTimecode(timeS))),
      seriesList.map(drawSeries));
  }

  const listedOverlays = overlays.filter((overlay) => overlay.intervals.length && isTall);
  return [renderLegend([...seriesList, ...listedOverlays]), renderResponsiveChart(drawChart)];
}

function drawSparkline(video) {
  if (!video.timeline.length) return "";
  const qualities = video.timeline.map((point) => point[TIMELINE_INDEX.quality]);
  if (qualities.length === 1) qualities.push(qualities[0]);
  const scaleX = createLinearScale(0, qualities.length - 1, 0, 90), scaleY = createLinearScale(...video.scale, 22, 0);
  const points = qualities.map((quality, index) => `${scaleX(index)},${scaleY(quality)}`).join(" ");
  return createSvg("svg", { viewBox: "0 0 90 22", class: video.word },
    createSvg("polyline", { points, fill: "none", stroke: "currentColor", "stroke-width": 1.6 }));
}

function drawGauge(video, width) {
  const scaleX = createLinearScale(...video.scale, 0, width), bandWidth = width / RATING_WORDS.length;
  return createSvg("svg", { viewBox: `0 0 ${width} 46` },
    RATING_WORDS.map((word, index) => [
      createSvg("rect", { x: index * bandWidth + 1, y: 14, width: bandWidth - 2, height: 8, rx: 4, fill: `var(--${word})`, opacity: 0.3 }),
      drawCenteredText((index + 0.5) * bandWidth, 42, word),
    ]),
    video.mos_low != null && createSvg("line", {
      x1: scaleX(video.mos_low), x2: scaleX(video.mos_high), y1: 18, y2: 18, stroke: "var(--text)", "stroke-width": 3, "stroke-linecap": "round",
    }),
    createSvg("circle", { cx: scaleX(video.mos), cy: 18, r: 7, fill: "var(--text)", stroke: "var(--card)", "stroke-width": 2 }));
}

// Scores are displayed with two decimals. A bin counts the displayed values in [low, high], inclusive.
function computeBins(values, scale, binCount) {
  const getEdge = (index) => +createLinearScale(0, binCount, ...scale)(index).toFixed(2);
  const bins = Array.from({ length: binCount }, (_, index) =>
    ({ low: getEdge(index), high: +(getEdge(index + 1) - (index < binCount - 1 ? 0.01 : 0)).toFixed(2), count: 0 }));
  for (const value of values) {
    const displayedValue = +formatScore(value);
    (bins.find((bin) => displayedValue <= bin.high) ?? bins.at(-1)).count++;
  }
  return bins;
}

// Bins outside [minMos, maxMos] are dimmed. A click calls `selectBin(bin, isShiftPressed)`.
function drawHistogram(width, values, scale, [minMos, maxMos], selectBin) {
  const bins = computeBins(values, scale, width < 500 ? 20 : 40);
  const maxCount = Math.max(...bins.map((bin) => bin.count), 1);
  const scaleX = createLinearScale(...scale, 8, width - 8), binWidth = (width - 16) / bins.length;
  const drawBar = (bin) => {
    const height = bin.count && Math.max((130 * bin.count) / maxCount, 2);
    const opacity = bin.high >= minMos && bin.low <= maxMos ? 1 : 0.25;
    const fill = `var(--${getRatingWord((bin.low + bin.high) / 2, scale)})`;
    return createSvg("g", { class: "bar", opacity, click: (event) => selectBin(bin, event.shiftKey) },
      createSvg("title", {}, `${bin.count} from ${formatScore(bin.low)} to ${formatScore(bin.high)}`),
      createSvg("rect", { x: scaleX(bin.low), width: binWidth, y: 0, height: 136, fill: "transparent" }),
      createSvg("rect", { x: scaleX(bin.low) + 1, width: binWidth - 2, y: 136 - height, height, rx: 2, fill }));
  };
  return createSvg("svg", { viewBox: `0 0 ${width} 160`, role: "img", "aria-label": "Distribution of scores" },
    bins.map(drawBar),
    createSvg("line", { x1: 8, x2: width - 8, y1: 136, y2: 136, stroke: "var(--border)" }),
    computeTicks(scale).map((tick) => drawCenteredText(scaleX(tick), 156, formatTick(tick))));
}
